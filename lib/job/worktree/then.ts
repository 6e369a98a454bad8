// `--then` runs in the worktree too. What it commits there stays only if it ends well.

import { messageOf } from "../../base/errors.ts";
import { warn } from "../../base/output.ts";
import { findBase, knownBase } from "../../worktree/base.ts";
import { beginAgain } from "../../worktree/work.ts";
import { setRef } from "../../worktree/worktree.ts";
import type { RunningJob } from "../attempts/supervise.ts";
import { setAsideIn } from "./set_aside.ts";
import { noteUnlanded } from "./state.ts";

function warnOf({ options }: RunningJob, error: unknown): void {
  warn(`job ${options.label}: ${messageOf(error)}`);
}

/** Never throws. */
export async function beginThen(job: RunningJob): Promise<void> {
  if (job.worktree) await beginAgain(job.worktree).catch((error) => warnOf(job, error));
}

/** Never throws. Gives the branch on which its work was set aside, if it was. */
export async function endThen(job: RunningJob, succeeded: boolean): Promise<string | undefined> {
  const { settings, options, worktree } = job;
  if (!worktree) return undefined;
  try {
    if (!succeeded) return await setAsideIn(job, worktree, "its --then did not end well");
    await setRef(worktree, "start");
    const base = await findBase(worktree.checkout, options.base);
    await noteUnlanded(settings, worktree, await knownBase(worktree.checkout, base));
  } catch (error) {
    warnOf(job, error);
  }
}
