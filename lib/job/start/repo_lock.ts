// Lets one run at a time work in a repository that --repo names.

import { now } from "../../base/clock.ts";
import { isLocked } from "../../base/lock.ts";
import { fingerprint } from "../../base/text.ts";
import { willRestart } from "../../db/run_facts.ts";
import { isRunAlive, jobOf, unfinishedRuns } from "../../db/runs.ts";
import { type Blocker, REPO_BUSY, type UnfinishedRun } from "../../db/schema.ts";
import { workTreeOf } from "../../git/leftovers.ts";
import { waitUntilReaped } from "../../process/reaper.ts";
import { runContext } from "../../run/context.ts";
import { standingRuns } from "../../run/standing.ts";
import type { FiredJob } from "../state.ts";

/** The path of the lock that this firing needs for its repository, if it needs one. */
export async function repoLockOf({ settings, options }: FiredJob): Promise<string | undefined> {
  if (!options.repo) return undefined;
  const root = workTreeOf(options.repo) ?? options.repo;
  // A job that another job starts in the same repository works under that one's lock.
  const outerRepo = runContext()?.repo;
  if (outerRepo && workTreeOf(outerRepo) === root) return undefined;
  return settings.paths.lock(`repo-${await fingerprint(root)}`);
}

function sharesRepo({ options }: FiredJob, run: UnfinishedRun): boolean {
  const { repo } = run.live.repository;
  if (repo === undefined || options.repo === undefined) return false;
  return workTreeOf(repo) === workTreeOf(options.repo);
}

/** Another job's run that has unfinished work in this firing's repository. */
function otherRunInRepo(firing: FiredJob): UnfinishedRun | undefined {
  const { settings, options } = firing;
  return standingRuns(settings).find((run) => {
    if (run.job === options.label || !sharesRepo(firing, run)) return false;
    // A run that has come to its --then has let go of the repository.
    if (run.began_at === undefined || run.live.outcome) return false;
    return run.state !== "parked" || willRestart(run, jobOf(settings, run), now());
  });
}

/** A parked run has no process to hold the lock, but keeps its repository all the same. */
export async function isRepoTaken(firing: FiredJob): Promise<boolean> {
  const lock = await repoLockOf(firing);
  if (!lock) return false;
  return otherRunInRepo(firing)?.state === "parked" || isLocked(lock);
}

export function repoBusy(firing: FiredJob): Blocker {
  const other = otherRunInRepo(firing);
  return { reason: REPO_BUSY, why: other && `job ${other.job}`, passes: true };
}

/** When a guard is killed, its lock is free at once, but its command runs on for a few seconds. */
export async function waitForKilledRuns(firing: FiredJob): Promise<void> {
  for (const run of unfinishedRuns(firing.settings)) {
    const { group } = run.live.process;
    const wasKilled = run.state !== "parked" && !isRunAlive(firing.settings, run);
    if (wasKilled && group && sharesRepo(firing, run)) await waitUntilReaped(-group);
  }
}
