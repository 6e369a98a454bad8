// In a job with --worktree, each attempt's work is gathered on the job's branch, or set aside.

import { messageOf } from "../../base/errors.ts";
import { openCalls } from "../../db/run_facts.ts";
import { findRun } from "../../db/runs.ts";
import { IN_CHECKOUT } from "../../db/schema.ts";
import { workTreeOf } from "../../git/leftovers.ts";
import { gather } from "../../worktree/work.ts";
import type { Worktree } from "../../worktree/worktree.ts";
import type { Attempt } from "../attempts/attempt.ts";
import type { RunningJob } from "../attempts/supervise.ts";
import { setAsideIn } from "./set_aside.ts";

/** Whether the worktree holds a parked run's work, and no call has continued that run. */
export function isOverOthersWork({ settings, parked }: RunningJob): boolean {
  return parked?.only === "in-worktree" && findRun(settings, parked.id) !== undefined;
}

/** Whether the run is about to be parked. Its work then stays where it is. */
export function willPark({ run }: RunningJob, { result }: Attempt): boolean {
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
  /** Why its work is not whole, though the attempt is ok. It follows the attempt's name. */
  unfinished?: string;
}

/** Gives the attempt, which has failed after all if its work cannot be gathered. */
async function gathered(
  { log }: RunningJob,
  worktree: Worktree,
  attempt: Attempt,
  title: string,
): Promise<Attempt> {
  try {
    const kept = await gather(worktree, title, attempt.checkedTree);
    if (kept) log.note(`what the check wrote is not ignored, and was set aside on ${kept}`);
    return attempt;
  } catch (error) {
    return {
      ...attempt,
      result: "failed",
      cause: messageOf(error),
      exit: { code: 1, signal: null },
    };
  }
}

/** Gives the attempt as it stands once its work is dealt with. Throws if the run cannot go on. */
export async function endAttempt(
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
  const isWhole = attempt.result === "ok" && !unfinished;
  const ended = isWhole ? await gathered(job, worktree, attempt, title) : attempt;
  const what = job.options.tasks ? `the task "${title}"` : "it";
  const how = ended.result === "ok" ? unfinished : `did not end well (${ended.cause})`;
  const why = how && `${what} ${how}`;
  const branch = why && await setAsideIn(job, worktree, why);
  return branch ? { ...ended, kept: branch } : ended;
}
