// Ends a run once its work is over: its outcome, the failure policy, and the alerts of both.

import { raise, raiseTogether } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import type { Conversation } from "../claude/continuation.ts";
import { database } from "../db/database.ts";
import { secondsWaited } from "../db/run_facts.ts";
import { findRun } from "../db/runs.ts";
import type { EndedRun, Job, Outcome } from "../db/schema.ts";
import { advance } from "../run/machine.ts";
import { StoredRun } from "../run/stored_run.ts";
import { leftoverList, policyAlert } from "./alerts/alerts.ts";
import { raiseResult } from "./alerts/notify.ts";
import { noteIfUntried, untriedFailure, warnOfCalls } from "./alerts/warnings.ts";
import type { RunningJob, Tally } from "./attempts/supervise.ts";
import { afterWait } from "./cadence.ts";
import { repoBefore } from "./half_applied.ts";
import { afterRun } from "./policy.ts";
import { askAboutHold } from "./questions/holds.ts";
import type { Work } from "./tasks/run_tasks.ts";

/** The conversation to look into: the last one or, if a task list did not end well, the last bad one. */
function conversationOf({ records }: Tally, { result, tasks }: Work): Conversation | undefined {
  const withConversation = records.filter(({ conversation }) => conversation);
  const failed = result !== "ok" && tasks
    ? withConversation.findLast(({ kind }) => kind !== "ok")
    : undefined;
  return (failed ?? withConversation.at(-1))?.conversation;
}

function secondsWorked({ run, tally }: RunningJob, realSeconds: number): number {
  const stored = run.read();
  const byStopwatch = Math.round((realSeconds - tally.waited) * 100) / 100;
  // The stopwatch is exact, but knows nothing of a simulated clock or of a run that was continued.
  const byClock = now() - stored.at - secondsWaited(stored, now()) - 1;
  return Math.max(0, byStopwatch, byClock);
}

export function outcomeOf(job: RunningJob, work: Work, realSeconds: number): Outcome {
  return {
    state: work.result,
    reason: work.cause,
    exit: work.exit.code,
    tasks: work.tasks,
    circuit: work.circuit,
    seconds: secondsWorked(job, realSeconds),
    conversation: conversationOf(job.tally, work),
  };
}

/** Gives the job as the failure policy leaves it after this run, and raises the run's alerts. */
function applyPolicy(running: RunningJob, before: Job, run: EndedRun, work: Work): Job {
  const { settings, options, tally, runs } = running;
  if (options.repo) repoBefore(settings, options.label).remove();
  // A failed login has an alert of its own, and backing off would not mend it.
  const blameless = work.blameless || tally.records.at(-1)?.login_is_jobs;
  const hold = running.run.read().live?.hold ?? work.hold;
  const facts = { ...work, blameless, hold, runs, policy: options, now: now() };
  const after = afterRun(before, run, facts);
  return raiseTogether(settings, () => {
    const job = warnOfCalls(running, after.job, work);
    const isUntried = untriedFailure(running, before, work) !== undefined;
    const subject = { job, before, run, leftovers: work.leftovers, isUntried };
    for (const news of after.news) raise(settings, policyAlert(news, subject));
    return job;
  });
}

/** Ends the run, its job's policy and its alerts in one transaction. Says whether --then follows. */
export async function finishRun(
  running: RunningJob,
  work: Work,
  outcome: Outcome,
): Promise<boolean> {
  const { settings, options, run, parked } = running;
  const { result: { job, goesOn } } = database(settings).write(() => {
    const stored = run.read();
    // What the run will be. It may be parked instead of ending, or have been stopped already.
    const ended = advance(stored, { type: "ended", outcome }, now()).run;
    const job = running.save((was) => {
      const job = stored.waited === undefined ? was : afterWait(was, now());
      if (ended.live || ended.state === "stopped") return job;
      return applyPolicy(running, job, ended, work);
    });
    // A restart that has found nothing to continue has left that work undone, and says so below.
    const isInVain = parked?.only === "restarted" && findRun(settings, parked.id) !== undefined;
    const isGood = ended.state === "ok" && !isInVain;
    const goesOn = Boolean(options.then) && isGood && work.progressed && !job.hold;
    if (goesOn && job.then_owed) running.save((was) => ({ ...was, then_owed: undefined }));
    // No call has continued the parked run. It ends first, so that ours is the job's latest.
    if (parked && ended.state !== "parked") {
      const restarted = parked.only === "restarted";
      const held = job.hold !== undefined;
      new StoredRun(settings, parked.id).send({ type: "superseded", restarted, held });
      noteIfUntried(running, parked.id);
    }
    run.send({ type: "ended", outcome, goesOn, signalled: running.stop.aborted });
    if (isGood) raiseResult(running, job, work);
    return { job, goesOn };
  });
  // The alerts are sent even if that write failed, so only the job's new state is tried again.
  if (!run.isSaved) run.store(() => running.save(({ paused }) => ({ ...job, paused })));
  if (job.hold) await askAboutHold(settings, job, leftoverList(work.leftovers));
  return goesOn;
}
