// One run of a job: do the work, record the outcome, and go on to `--then`.

import { raiseOnce } from "../alert/outbox.ts";
import { now, stopwatch } from "../base/clock.ts";
import { UsageError } from "../base/errors.ts";
import type { Lock } from "../base/lock.ts";
import { forgetAlerted } from "../db/alerted.ts";
import { database } from "../db/database.ts";
import { movePayments } from "../db/payments.ts";
import { callsUpTo, lastCallRow } from "../db/runs.ts";
import { jobKey, type Outcome } from "../db/schema.ts";
import { markReflog } from "../git/commits.ts";
import { describeExit } from "../process/child.ts";
import { catchStop, commitTo, type Exit } from "../process/signals.ts";
import { refreshReading } from "../quota/readings.ts";
import { thenAlert } from "../run/alerts.ts";
import { RunLog } from "../run/log.ts";
import { pruneLogs } from "../run/old_logs.ts";
import type { OwnRun } from "../run/stored_run.ts";
import { saveBeforeExit, waitUntilWritable } from "../run/unsaved.ts";
import { runWithRetry } from "./attempts/attempt.ts";
import { repeatableInput } from "./attempts/input.ts";
import { contextOf, type RunningJob, supervise } from "./attempts/supervise.ts";
import { changesOf } from "./changes.ts";
import { prepare } from "./environment.ts";
import { finishRun, outcomeOf } from "./finish.ts";
import { afterStart, quotaPolicyFor } from "./policy.ts";
import { tendAskFile } from "./questions/questions.ts";
import { type Recovered, takePlaceOfParked } from "./start/recovery.ts";
import { type FiredJob, lineOf } from "./state.ts";
import { runTasks, type Work } from "./tasks/run_tasks.ts";
import { wantedLogs } from "./wanted_logs.ts";
import { endAttempt } from "./worktree/attempts.ts";
import { markBranch, workInWorktree } from "./worktree/run.ts";
import { beginThen, endThen } from "./worktree/then.ts";

interface Admission {
  run: OwnRun;
  recovered: Recovered;
  repoLock?: Lock;
}

/** Records that the run begins. After a wait it must be saved first, or a restart would repeat it. */
async function begin(
  firing: FiredJob,
  { run, recovered }: Admission,
  begun: { log?: string; reflogMark?: string },
): Promise<void> {
  const { settings, options, account } = firing;
  const followsWait = run.hasRow || recovered.stored.parked.length > 0;
  database(settings).write(() => {
    run.send({ type: "admitted", ...begun, account: account.id }, () => {
      firing.save((job) => ({ ...afterStart(job, options, now()), line: lineOf(options) }));
      // A restart belongs to the firing that was parked, and gets no new --overflow money.
      if (recovered.restarted) movePayments(settings, recovered.restarted.id, run.id);
      forgetAlerted(settings, jobKey(options.label, "hung"));
    });
    if (run.isSaved) takePlaceOfParked(settings, run, recovered);
  });
  if (run.isSaved || !followsWait) return;
  await waitUntilWritable(settings, run);
  takePlaceOfParked(settings, run, recovered);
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

/** The calls of a parked run that this one has continued count too, as for a tool that was denied. */
function addEarlierCalls({ settings, run, tally }: RunningJob, lastRowBefore: number): void {
  tally.records = callsUpTo(settings, run.id, lastRowBefore).concat(tally.records);
}

export async function runJob(
  firing: FiredJob,
  admission: Admission,
): Promise<Exit> {
  const { settings, options, files, account } = firing;
  const { run, recovered } = admission;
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
    input: repeatableInput(options, recovered.toContinue !== undefined),
    log,
    stop: stop.signal,
    runs: recovered.stored.runs,
    parked: recovered.toContinue,
    tally: { attempts: 0, records: [], swallowed: [], undone: [], waited: 0 },
  };
  await tendAskFile(settings, options.askFile);
  const lastRowBefore = recovered.stored.parked.length > 0 ? lastCallRow(settings) : 0;
  const work = await doWork(job);
  commitTo(() => work.exit);
  if (lastRowBefore > 0) addEarlierCalls(job, lastRowBefore);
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
      const alert = thenAlert(options.label, {
        cause: describeExit(finished),
        log: log.path,
        kept: kept ? [kept] : [],
        wasCutShort: job.stop.aborted,
      });
      raiseOnce(settings, key, alert);
    }
    run.send({ type: "ended", outcome: { ...outcome, ...changes } });
  });
}
