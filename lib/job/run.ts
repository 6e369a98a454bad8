// One run of a job: do the work, record the outcome, and go on to `--then`.

import { raise, raiseOnce, raiseTogether } from "../alert/outbox.ts";
import { now, stopwatch } from "../base/clock.ts";
import { UsageError } from "../base/errors.ts";
import type { Lock } from "../base/lock.ts";
import type { Conversation } from "../claude/continuation.ts";
import type { Settings } from "../config/settings.ts";
import { alertedKeys, forgetAlerted } from "../db/alerted.ts";
import { database } from "../db/database.ts";
import { lastWorkingRuns } from "../db/idle.ts";
import { lastRunWith } from "../db/jobs.ts";
import { movePayments } from "../db/payments.ts";
import { secondsWaited } from "../db/run_facts.ts";
import { type EndedRun, type Job, jobKey, type Outcome } from "../db/schema.ts";
import { markReflog } from "../git/commits.ts";
import { describeExit } from "../process/child.ts";
import { catchStop, commitTo, type Exit } from "../process/signals.ts";
import { refreshReading } from "../quota/readings.ts";
import { keptLines, thenAlert } from "../run/alerts.ts";
import { RunLog } from "../run/log.ts";
import { advance } from "../run/machine.ts";
import { MOST_ALERTED_LOGS, pruneLogs } from "../run/old_logs.ts";
import { type OwnRun, StoredRun } from "../run/stored_run.ts";
import { saveBeforeExit, waitUntilWritable } from "../run/unsaved.ts";
import { leftoverList, policyAlert } from "./alerts.ts";
import { runWithRetry } from "./attempt.ts";
import { afterWait } from "./cadence.ts";
import { changesOf } from "./changes.ts";
import { prepare } from "./environment.ts";
import { repoBefore } from "./half_applied.ts";
import { raiseResult } from "./notify.ts";
import { afterRun, afterStart, quotaPolicyFor } from "./policy.ts";
import { askAboutHold, tendAskFile } from "./questions/questions.ts";
import { type Recovered, takePlaceOfParked } from "./recovery.ts";
import { type Firing, lineOf } from "./state.ts";
import { contextOf, type RunningJob, supervise, type Tally } from "./supervise.ts";
import { runTasks, type Work } from "./tasks/run_tasks.ts";
import { untriedFailure, warnOfCalls } from "./warnings.ts";
import { endAttempt } from "./worktree/attempts.ts";
import { markBranch, workInWorktree } from "./worktree/run.ts";
import { beginThen, endThen } from "./worktree/then.ts";

const WORKING_LOGS = 5;

interface Admission {
  run: OwnRun;
  before: Recovered;
  repoLock?: Lock;
}

async function begin(
  firing: Firing,
  { run, before }: Admission,
  begun: { log?: string; reflogMark?: string },
): Promise<void> {
  const { settings, options, account } = firing;
  const followsWait = run.hasRow || before.stored.parked.length > 0;
  database(settings).write(() => {
    run.send({ type: "admitted", ...begun, account: account.id }, () => {
      firing.save((job) => ({ ...afterStart(job, options, now()), line: lineOf(options) }));
      // A restart belongs to the firing that was parked, and gets no new --overflow money.
      if (before.restarted) movePayments(settings, before.restarted.id, run.id);
      forgetAlerted(settings, jobKey(options.label, "hung"));
    });
    if (run.isSaved) takePlaceOfParked(settings, run, before);
  });
  if (run.isSaved || !followsWait) return;
  await waitUntilWritable(settings, run);
  takePlaceOfParked(settings, run, before);
}

async function runAttempts(job: RunningJob): Promise<Work> {
  const { tasks, label } = job.options;
  if (tasks) return await runTasks(job, tasks);
  const ran = await runWithRetry(job);
  const saysNotDone = ran.lastWords?.say === "not-done";
  const unfinished = saysNotDone ? "was not done, by its agent's last words" : undefined;
  const attempt = await endAttempt(job, ran, { title: `Work of job ${label}`, unfinished });
  return { ...attempt, progressed: attempt.result === "ok" };
}

async function doWork(job: RunningJob): Promise<Work> {
  try {
    if (!job.worktree) return await runAttempts(job);
    return await workInWorktree(job, job.worktree, () => runAttempts(job));
  } catch (error) {
    // A command line that cannot be used has an alert of its own, and the run counts as skipped.
    if (error instanceof UsageError) {
      job.run.send({ type: "blocked", blocker: { reason: "broken" } });
    }
    throw error;
  }
}

export async function runJob(
  firing: Firing,
  admission: Admission,
): Promise<Exit> {
  const { settings, options, files, account } = firing;
  const { run, before } = admission;
  using repoLock = new DisposableStack();
  repoLock.use(admission.repoLock);
  const launch = await prepare(settings, options);
  const reflogMark = firing.worktree
    ? await markBranch(firing.worktree)
    : await markReflog(options.repo ?? options.folder);
  using stop = catchStop();
  using log = new RunLog(files.logs, run.id);
  await begin(firing, admission, { log: log.path, reflogMark });
  // Old logs go before the work starts, so that a job that is always killed cannot fill the disk.
  pruneLogs(files.logs, log.path, wantedLogs(settings, options.label, files.logs));

  const elapsed = stopwatch();
  const job: RunningJob = {
    ...firing,
    run,
    launch,
    log,
    stop: stop.signal,
    runs: before.stored.runs,
    parked: before.parked,
    tally: { attempts: 0, records: [], swallowed: [], undone: [], waited: 0 },
  };
  await tendAskFile(settings, options.askFile);
  const work = await doWork(job);
  commitTo(() => work.exit);
  await tendAskFile(settings, options.askFile);
  log.sync();
  const outcome = { ...outcomeOf(job, work, elapsed()), ...await changesOf(job, reflogMark) };
  const goesOn = await finishRun(job, work, outcome);

  // --then may start another job in this repository.
  repoLock.dispose();
  if (goesOn && options.then) await runThen(job, options.then, outcome);
  if (quotaPolicyFor(options, []) && !stop.signal.aborted) await refreshReading(settings, account);
  await saveBeforeExit(settings, run);
  return work.exit;
}

/** The logs that alerts point to, that of the last failure, and those that idle runs would push out. */
function wantedLogs(settings: Settings, label: string, folder: string): string[] {
  const keys = alertedKeys(settings, `log ${folder}/`);
  forgetAlerted(settings, ...keys.slice(0, -MOST_ALERTED_LOGS));
  const failed = lastRunWith(settings, label, ["failed", "vanished"])?.log ?? [];
  const working = lastWorkingRuns(settings, label, WORKING_LOGS).flatMap(({ log }) => log ?? []);
  const alerted = keys.slice(-MOST_ALERTED_LOGS).map((key) => key.slice("log ".length));
  return alerted.concat(failed, working);
}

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

function outcomeOf(job: RunningJob, work: Work, realSeconds: number): Outcome {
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
async function finishRun(running: RunningJob, work: Work, outcome: Outcome): Promise<boolean> {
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
    const goesOn = Boolean(options.then) && ended.state === "ok" && work.progressed && !job.hold;
    if (goesOn && job.then_owed) running.save((was) => ({ ...was, then_owed: undefined }));
    // No call has continued the parked run. It ends first, so that ours is the job's latest.
    if (parked && ended.state !== "parked") {
      const restarted = parked.only === "restarted";
      const held = job.hold !== undefined;
      new StoredRun(settings, parked.id).send({ type: "superseded", restarted, held });
    }
    run.send({ type: "ended", outcome, goesOn, signalled: running.stop.aborted });
    if (ended.state === "ok") raiseResult(running, job, work);
    return { job, goesOn };
  });
  // Its alerts leave in any case, so only the job's new state is tried again.
  if (!run.isSaved) run.store(() => running.save(({ paused }) => ({ ...job, paused })));
  if (job.hold) await askAboutHold(settings, job, leftoverList(work.leftovers));
  return goesOn;
}

async function runThen(job: RunningJob, then: string, outcome: Outcome): Promise<void> {
  const { settings, options, run, log } = job;
  log.note("--then");
  const context = { ...contextOf(job), parked: undefined, sideBySide: true };
  const command = ["/bin/sh", "-c", then];
  await beginThen(job);
  const { finished } = await supervise(job, command, { env: {}, context, isThen: true });
  const succeeded = finished.code === 0 && !finished.endedBy;
  const kept = await endThen(job, succeeded);
  log.sync();
  const changes = await changesOf(job);
  const key = jobKey(options.label, "then");
  database(settings).write(() => {
    // It has been ended by `stop`, and the person who did that needs no alert.
    if (!run.read().live) return;
    if (succeeded) {
      forgetAlerted(settings, key);
    } else {
      const alert = thenAlert(options.label, describeExit(finished), log.path);
      const lines = [...alert.lines, ...keptLines({ kept: kept ? [kept] : [] })];
      raiseOnce(settings, key, { ...alert, lines });
    }
    run.send({ type: "ended", outcome: { ...outcome, ...changes } });
  });
}
