// What the watchdog does for a job's worktree, since the job itself may not run again for long.

import { tryLock } from "../../base/lock.ts";
import type { Settings } from "../../config/settings.ts";
import { allJobs } from "../../db/jobs.ts";
import type { Job } from "../../db/schema.ts";
import { fetchBase, findBase, knownBase } from "../../worktree/base.ts";
import { removeOldKept } from "../../worktree/kept.ts";
import { noteUnlanded, setAsideAbandoned, storedWorktree, worktreeLock } from "./state.ts";

/** The next tick must not be kept waiting. */
const FETCH_SECONDS = 20;

async function tend(settings: Settings, job: Job): Promise<void> {
  const worktree = await storedWorktree(job);
  if (!worktree) return;
  await setAsideAbandoned(settings, worktree);
  await removeOldKept(worktree);
  const base = await findBase(worktree.checkout, job.worktree?.base);
  // The work may have been merged elsewhere, as a pull request is.
  if (job.worktree?.to_review !== undefined) {
    await fetchBase(worktree.checkout, base, FETCH_SECONDS).catch(() => {});
  }
  using lock = tryLock(worktreeLock(settings, worktree));
  if (lock) await noteUnlanded(settings, worktree, await knownBase(worktree.checkout, base));
}

/** Never throws. If a repository cannot be used, its job's next run alerts of that. */
export async function tendWorktrees(settings: Settings): Promise<void> {
  for (const job of allJobs(settings)) await tend(settings, job).catch(() => {});
}
