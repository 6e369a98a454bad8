// One run of a job: do the work, record the outcome, and go on to `--then`.

import { raise, raiseOnce, raiseTogether } from "../alert/outbox.ts";
import { now, stopwatch } from "../base/clock.ts";
import { UsageError } from "../base/errors.ts";
import type { Lock } from "../base/lock.ts";
import { redactWords } from "../base/redact.ts";
import { keepStart } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import { alertedKeys, forgetAlerted } from "../db/alerted.ts";
import { database, useSpareDatabase } from "../db/database.ts";
import { lastRunWith, updateJob } from "../db/jobs.ts";
import { movePayments } from "../db/payments.ts";
import { type Job, jobKey, type Outcome, type Run, RUNS } from "../db/schema.ts";
import { commitsSince, markReflog } from "../git/commits.ts";
import { describeExit } from "../process/child.ts";
import { catchStop, commitTo, type Exit } from "../process/signals.ts";
import { refreshReading } from "../quota/readings.ts";
import { thenAlert } from "../run/alerts.ts";
import { MOST_ALERTED_LOGS, pruneLogs, RunLog } from "../run/log.ts";
import { advance, secondsWaited } from "../run/machine.ts";
import { StoredRun } from "../run/stored_run.ts";
import { leftoverList, policyAlert } from "./alerts.ts";
import { runWithRetry } from "./attempt.ts";
import { prepare } from "./environment.ts";
import type { JobOptions } from "./options.ts";
import { afterRun, afterStart, quotaPolicyFor } from "./policy.ts";
import { askAboutHold } from "./questions/questions.ts";
import { type Recovered, repoBefore, takePlaceOfParked } from "./recovery.ts";
import type { Firing } from "./state.ts";
import { contextOf, type RunningJob, supervise } from "./supervise.ts";
import { runTasks, type Work } from "./tasks/run_tasks.ts";
import { warnOfCalls } from "./warnings.ts";

const WORDS_KEPT = 60;

/** The job's command line, as far as it may be stored. */
export function lineOf({ folder, words }: JobOptions): Job["line"] {
  const kept = redactWords(words).slice(0, WORDS_KEPT).map((word) => keepStart(word, 4000));
  return { folder, words: kept, exact: words.every((word, index) => word === kept[index]) };
}

interface Admission {
  run: StoredRun;
  before: Recovered;
  repoLock?: Lock;
}

/** Says whether the run's calls will find it in the database. */
function begin(
  firing: Firing,
  { run, before }: Admission,
  begun: { log?: string; reflogMark?: string },
): boolean {
  const { settings, options, account } = firing;
  return database(settings).write(() => {
    firing.save((job) => ({ ...afterStart(job, options, now()), line: lineOf(options) }));
    run.send({ type: "admitted", ...begun, account: account.id });
    // One firing pays only once, even if its script begins anew.
    if (before.restarted) movePayments(settings, before.restarted.id, run.id);
    takePlaceOfParked(settings, run, before);
    forgetAlerted(settings, jobKey(options.label, "hung"));
  }).saved;
}

export async function runJob(
  firing: Firing,
  admission: Admission,
): Promise<{ exit: Exit; run?: Run }> {
  const { settings, options, files, account } = firing;
  const { run, before } = admission;
  using held = new DisposableStack();
  held.use(admission.repoLock);
  const launch = await prepare(settings, options);
  const reflogMark = await markReflog(options.repo ?? options.folder);
  using stop = catchStop();
  using log = new RunLog(files.logs, run.id);
  const isStored = begin(firing, admission, { log: log.path, reflogMark });
  // Before the work, so that a run that is killed has done it too.
  pruneLogs(files.logs, log.path, wantedLogs(settings, options.label, files.logs));
  using spare = isStored ? undefined : useSpareDatabase(settings);
  if (spare) {
    updateJob(settings, options.label, () => before.stored.job);

    RUNS.save(database(settings), run.read()!);
  }
  const elapsed = stopwatch();
  const job: RunningJob = {
    ...{ ...firing, run, launch, log, stop: stop.signal },
    ...{ runs: before.stored.runs, parked: before.parked },
    tally: { attempts: 0, records: [], swallowed: [], undone: [], waited: 0 },
  };
  const working = options.tasks
    ? runTasks(job, options.tasks)
    : runWithRetry(job).then((attempt): Work => ({
      ...attempt,
      progressed: attempt.result === "ok",
    }));
  const work = await working.catch((error) => {
    // A command line that cannot be used has an alert of its own.
    if (error instanceof UsageError) run.send({ type: "blocked", blocker: { reason: "broken" } });
    throw error;
  });
  commitTo(() => work.exit);
  log.sync();
  const { outcome, goesOn } = await finishRun(job, work, { seconds: elapsed(), reflogMark });
  // What follows may start another job in this repository.
  held.dispose();
  if (goesOn) await runThen(job, outcome);
  if (quotaPolicyFor(options, []) && !stop.signal.aborted) await refreshReading(settings, account);
  return { exit: work.exit, run: run.read() };
}

/** The logs that alerts point to, and that of the last failure. */
function wantedLogs(settings: Settings, label: string, folder: string): string[] {
  const keys = alertedKeys(settings, `log ${folder}/`);
  forgetAlerted(settings, ...keys.slice(0, -MOST_ALERTED_LOGS));
  const failed = lastRunWith(settings, label, ["failed", "vanished"])?.log ?? [];
  return keys.slice(-MOST_ALERTED_LOGS).map((key) => key.slice("log ".length)).concat(failed);
}

function outcomeOf({ run, tally }: RunningJob, work: Work, realSeconds: number): Outcome {
  const { result, cause, tasks, circuit, exit } = work;
  const stored = run.read()!;
  const failed = tally.records.findLast(({ kind, conversation }) => conversation && kind !== "ok");
  const last = tally.records.findLast(({ conversation }) => conversation);
  // The real clock has the fractions, and a simulated one may have gone much further.
  const byClock = now() - stored.at - secondsWaited(stored, now()) - 1;
  return {
    ...{ state: result, reason: cause, exit: exit.code, tasks, circuit },
    seconds: Math.max(0, Math.round((realSeconds - tally.waited) * 100) / 100, byClock),
    conversation: (result !== "ok" && tasks && failed || last)?.conversation,
  };
}

/** Ends the run, applies the failure policy and raises the alerts, in one transaction. */
async function finishRun(
  running: RunningJob,
  work: Work,
  { seconds, reflogMark }: { seconds: number; reflogMark?: string },
): Promise<{ outcome: Outcome; goesOn: boolean }> {
  const { settings, options, run, tally, parked, runs } = running;
  const { live, waits } = run.read()!;
  const mark = live?.reflog_mark ?? reflogMark;
  const commits = await commitsSince(options.repo ?? options.folder, mark, waits);
  const outcome = { ...outcomeOf(running, work, seconds), commits };
  const { result: [job, goesOn] } = database(settings).write(() => {
    const stored = run.read()!;
    const { state } = advance(stored, { type: "ended", outcome }, now()).run;
    const ended = { ...stored, ...outcome };
    const job = running.save((was) => {
      // A scheduler does not fire while a run waits, and that is no gap in the schedule.
      const job = {
        ...was,
        fired_at: stored.waited === undefined ? was.fired_at : was.fired_at && now(),
      };
      if (state === "parked" || state === "stopped") return job;
      if (options.repo) repoBefore(settings, options.label).remove();
      // A failed login's own alert says all that there is to say, and no streak would mend it.
      const blameless = work.blameless || tally.records.at(-1)?.login_is_jobs;
      const facts = { ...work, blameless, hold: stored.live?.hold, runs };
      const after = afterRun(job, ended, { ...facts, policy: options, now: now() });
      return raiseTogether(settings, () => {
        const warned = warnOfCalls(running, after.job, work);
        const told = { job: warned, before: job, run: ended, leftovers: work.leftovers };
        for (const news of after.news) raise(settings, policyAlert(news, told));
        return warned;
      });
    });
    const goesOn = Boolean(options.then) && state === "ok" && work.progressed && !job.hold;
    run.send({ type: "ended", outcome, goesOn });
    if (parked && state !== "parked") {
      const [restarted, held] = [parked.only === "restarted", job.hold !== undefined];
      new StoredRun(settings, parked.id).send({ type: "superseded", restarted, held });
    }
    return [job, goesOn] as const;
  });
  if (job.hold) await askAboutHold(settings, job, leftoverList(work.leftovers));
  return { outcome, goesOn };
}

async function runThen(job: RunningJob, outcome: Outcome): Promise<void> {
  const { settings, options, run, log } = job;
  log.note("--then");
  const context = { ...contextOf(job), parked: undefined, sideBySide: true };
  const command = ["/bin/sh", "-c", options.then!];
  const { finished } = await supervise(job, command, { env: {}, context, isThen: true });
  log.sync();
  const { live, waits } = run.read()!;
  const commits = await commitsSince(options.repo ?? options.folder, live?.reflog_mark, waits);
  const key = jobKey(options.label, "then");
  database(settings).write(() => {
    // A person who has stopped it needs no alert.
    if (!run.read()?.live) return;
    if (finished.code === 0 && !finished.endedBy) forgetAlerted(settings, key);
    else raiseOnce(settings, key, thenAlert(options.label, describeExit(finished), log.path));
    run.send({ type: "ended", outcome: { ...outcome, commits } });
  });
}
