// In a job with --worktree, each attempt's work is gathered on the job's branch, or set aside.

import { messageOf } from "../../base/errors.ts";
import { warn } from "../../base/output.ts";
import { findRun } from "../../db/runs.ts";
import { IN_CHECKOUT } from "../../db/schema.ts";
import { workTreeOf } from "../../git/leftovers.ts";
import { openCalls } from "../../db/run_facts.ts";
import { beginAgain, gather, setAside } from "../../worktree/work.ts";
import type { Worktree } from "../../worktree/worktree.ts";
import type { AttemptResult } from "../result.ts";
import type { RunningJob } from "../supervise.ts";
import type { Exit } from "../../process/signals.ts";

type Judged = AttemptResult & { exit: Exit; kept?: string };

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

/** Whether the worktree holds a parked run's work, and no call has continued that run. */
export function isOverOthersWork({ settings, parked }: RunningJob): boolean {
  return parked?.only === "in-worktree" && findRun(settings, parked.id) !== undefined;
}

/** Whether the run is about to be parked. Its work then stays where it is. */
export function willPark({ run }: RunningJob, { result }: AttemptResult): boolean {
  const stored = run.read();
  return result === "deferred" && openCalls(stored, "left").length > 0 && !stored.live?.hold;
}

/** A call that went around the guard could not be refused, but its transcript says where it was. */
function hasCalledInCheckout({ tally }: RunningJob, { checkout }: Worktree): boolean {
  return tally.records.some(({ blocker, conversation }) =>
    blocker?.reason === IN_CHECKOUT ||
    (conversation !== undefined && workTreeOf(conversation.folder) === checkout)
  );
}

export interface Ending {
  /** What a commit of its loose changes is called. */
  title: string;
  /** Why its work is not whole, though the attempt is ok. */
  unfinished?: string;
}

/** Gives the attempt as it stands once its work is dealt with. Throws if the run cannot go on. */
export async function endAttempt<Attempt extends Judged>(
  job: RunningJob,
  attempt: Attempt,
  { title, unfinished }: Ending,
): Promise<Attempt> {
  const { worktree } = job;
  if (!worktree || willPark(job, attempt)) return attempt;
  if (hasCalledInCheckout(job, worktree)) {
    throw new Error("it called claude in your checkout, and not in its worktree; take out its cd");
  }
  if (isOverOthersWork(job)) {
    return { ...attempt, result: "deferred", cause: "it did not continue its parked run" };
  }
  let ended = attempt;
  if (attempt.result === "ok" && !unfinished) {
    try {
      await gather(worktree, title);
      return attempt;
    } catch (error) {
      const exit = { code: 1, signal: null };
      ended = { ...attempt, result: "failed", cause: messageOf(error), exit };
    }
  }
  const why = ended.result === "ok" ? unfinished : `it did not end well (${ended.cause})`;
  return { ...ended, kept: await setAsideIn(job, worktree, why ?? "") };
}
