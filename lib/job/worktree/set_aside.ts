// Setting work aside in the course of a run.

import { warn } from "../../base/output.ts";
import { beginAgain, setAside, snapshot } from "../../worktree/work.ts";
import type { Worktree } from "../../worktree/worktree.ts";
import type { RunningJob } from "../attempts/supervise.ts";

/** Sets aside what is in the worktree, and notes the branch on the run and in its log. */
export async function setAsideIn(
  { run, log }: RunningJob,
  worktree: Worktree,
  why: string,
): Promise<string | undefined> {
  const branch = await setAside(worktree, why);
  if (!branch) return undefined;
  run.send({ type: "set-aside", branch });
  const note = `work was set aside on the branch ${branch}, since ${why}`;
  log.note(note);
  warn(`job ${worktree.label}: ${note}`);
  return branch;
}

/** Before each attempt but a run's first. */
export async function beginAttempt(job: RunningJob): Promise<void> {
  if (!job.worktree) return;
  await setAsideIn(job, job.worktree, "the attempt before had left it");
  await beginAgain(job.worktree);
}

/** The work as it is before its check. If git cannot read that, gathering it will fail and say why. */
export async function treeBeforeCheck({ worktree }: RunningJob): Promise<string | undefined> {
  return worktree && await snapshot(worktree).catch(() => undefined);
}
