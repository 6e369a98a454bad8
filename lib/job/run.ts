// One run: do the work, record the outcome, tell, and go on to `--then`.

import { raise } from "../alert/outbox.ts";
import { appendHistory } from "../history/append.ts";
import { describeExit } from "../process/child.ts";
import { now, stopwatch } from "../base/clock.ts";
import { discard } from "../base/files.ts";
import { waitUntilReaped } from "../process/reaper.ts";
import { catchStop, type Exit } from "../process/signals.ts";
import { leftoverList, resumeCommand, runAlert, thenAlert } from "./alerts.ts";
import { ask, holdQuestion } from "./tasks/ask.ts";
import { ourFiles, runWithRetry } from "./attempt.ts";
import { runLogged } from "./command.ts";
import type { RunContext } from "./run_context.ts";
import { prepare } from "./environment.ts";
import type { Firing } from "./firing.ts";
import { pruneLogs, RunLog } from "./log.ts";
import { afterRun, type Outcome } from "./ladder/outcome.ts";
import { afterStart } from "./ladder/policy.ts";
import { leftoversSince, snapshotStore } from "./repo.ts";
import type { Job } from "./state.ts";
import { runTasks, type Work } from "./tasks/run_tasks.ts";

export interface Ran {
  job: Job;
  result: Outcome["result"];
  exit: Exit;
  stopped: boolean;
}

export async function runJob(firing: Firing): Promise<Ran> {
  const { settings, options, files } = firing;
  const launch = await prepare(settings, options);
  const id = crypto.randomUUID();
  using stop = catchStop();
  using log = new RunLog(files.logs, id);
  const run: RunContext = { ...firing, id, launch, log, stop: stop.signal };
  const [at, elapsed] = [now(), stopwatch()];
  const running = { at, pid: Deno.pid, log: log.path, waiting: false, told_hung: false };
  await firing.save((job) => ({ ...afterStart(job, options, at), running }));

  try {
    const { exit, circuit, ...work } = await doWork(run);
    log.sync();
    const job = await conclude(firing, {
      ...work,
      at,
      seconds: elapsed(),
      exit: exit.code,
      log: log.path,
      cutShort: circuit ? { circuit, account: firing.account.id } : undefined,
    });
    if (options.then && work.result === "ok" && work.progressed && !job.hold) {
      await runThen(firing, run, options.then);
    }
    return { job, result: work.result, exit, stopped: stop.signal.aborted };
  } finally {
    await firing.save((job) => ({ ...job, running: undefined }));
    discard(files.snapshot);
    pruneLogs(files.logs, log.path);
  }
}

async function doWork(run: RunContext): Promise<Work> {
  if (run.options.tasks) return await runTasks(run, run.options.tasks);
  const { transient: _, output: __, ...attempt } = await runWithRetry(run);
  return { ...attempt, progressed: attempt.result === "ok" };
}

/** Records an outcome and raises its alerts. */
async function conclude(firing: Firing, outcome: Outcome): Promise<Job> {
  const { settings, options } = firing;
  const { at, result, cause, exit, seconds, cost } = outcome;
  const job = await firing.save(async (before) => {
    const { job, reports } = afterRun(before, outcome, { policy: options, now: now() });
    for (const report of reports) await raise(settings, runAlert(report, { job, before, outcome }));
    const running = result === "vanished" ? undefined : job.running;
    return { ...job, running: running && { ...running, concluded: true } };
  });
  const facts = { job: job.label, result, reason: cause, exit, seconds, cost };
  appendHistory(settings, { type: "run", at, ...facts });
  if (job.hold) {
    const question = holdQuestion(job.label, job.hold.reason, resumeCommand(job.label));
    const details = leftoverList(outcome.leftovers ?? []);
    await ask(settings, options.askFile, { ...question, details });
  }
  return job;
}

async function runThen(firing: Firing, run: RunContext, command: string): Promise<void> {
  run.log.note("--then");
  const finished = await runLogged(run, ["/bin/sh", "-c", command], {});
  run.log.sync();
  const failed = finished.code !== 0 || finished.endedBy !== undefined;
  await concludeThen(firing, failed ? describeExit(finished) : undefined, run.log.path);
}

function concludeThen(firing: Firing, failure?: string, log?: string): Promise<Job> {
  return firing.save(async (job) => {
    if (failure && !job.then_failing) {
      await raise(firing.settings, thenAlert(job.label, failure, log));
    }
    return { ...job, then_failing: failure !== undefined, running: undefined };
  });
}

/** Accounts for a run whose guard died before it could. */
export async function reportVanished(
  firing: Firing,
  { at, log, group, concluded }: NonNullable<Job["running"]>,
): Promise<Job> {
  const { settings, options, files } = firing;
  const cause = "it vanished";
  if (group) await waitUntilReaped(group);
  if (concluded) return await concludeThen(firing, options.then && cause, log);
  const before = snapshotStore(files.snapshot).read();
  const leftovers = before.root ? await leftoversSince(before, ourFiles(settings, options)) : [];
  const job = await conclude(firing, { at, result: "vanished", cause, seconds: 0, log, leftovers });
  discard(files.snapshot);
  return job;
}
