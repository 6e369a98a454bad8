// One run: do the work, record the outcome, and go on to `--then`.

import { now, stopwatch } from "../../base/clock.ts";
import { discard } from "../../base/files.ts";
import { describeExit } from "../../process/child.ts";
import { catchStop, commitTo, type Exit } from "../../process/signals.ts";
import { refreshReading } from "../../quota/watch.ts";
import { lineOf } from "../definition/line.ts";
import { claimOf } from "../firing/admit.ts";
import type { Firing } from "../firing/context.ts";
import type { Outcome } from "../ladder/outcome.ts";
import { afterStart } from "../ladder/policy.ts";
import { RunLog } from "../log.ts";
import { pruneLogs } from "../log_pruning.ts";
import type { Job } from "../state.ts";
import { runTasks, type Work } from "../tasks/run_tasks.ts";
import { runWithRetry } from "./attempt.ts";
import { runFollowed } from "./calls.ts";
import { conclude, concludeThen } from "./conclude.ts";
import type { RunContext } from "./context.ts";
import { prepare } from "./environment.ts";
import { leftOffBy, toTakeUp } from "./left_off.ts";
import { metBudget } from "./result.ts";
import { nextTerms, taskObstacle } from "./terms.ts";

const TRANSCRIPTS_KEPT = 5;

export interface Ran {
  job: Job;
  result: Outcome["result"];
  exit: Exit;
  stopped: boolean;
}

export async function runJob(firing: Firing, before: Job, deadline?: number): Promise<Ran> {
  const { settings, options, files, account } = firing;
  const launch = await prepare(settings, options);
  const id = crypto.randomUUID();
  using stop = catchStop();
  using log = new RunLog(files.logs, id);
  const tally = { attempts: 0, reports: [], swallowed: [], undone: [], waited: 0 };
  const run: RunContext = {
    ...{ ...firing, id, launch, log, before, deadline, tally, stop: stop.signal },
    resume: toTakeUp(before, options),
    obstacle: () => taskObstacle(run),
  };
  const [at, elapsed] = [now(), stopwatch()];
  const running = { at, pid: Deno.pid, log: log.path, waiting: false, told_hung: false };
  const line = lineOf(options);
  await firing.save((job) => ({
    ...afterStart(job, options, at),
    running,
    line,
    owed: undefined,
    left_off: undefined,
  }));

  let left_off: Job["left_off"];
  try {
    const working = doWork(run);
    // Not afterwards: here it costs the run no time, and a run that is killed has done it too.
    pruneLogs(files.logs, log.path, before.told_logs);
    const work = await working;
    commitTo(() => work.exit);
    log.sync();
    if (work.circuit && !stop.signal.aborted) left_off = leftOffBy(run);
    const job = await conclude(firing, { ...outcomeOf(run, work, elapsed()), at }, {
      ...run.tally,
      outOfBudget: work.result !== "failed" && isOutOfBudget(run, work),
    });
    if (options.then && work.result === "ok" && work.progressed && !job.hold) {
      await runThen(run, options.then);
    }
    if (claimOf(firing, job) && !stop.signal.aborted) await refreshReading(settings, account);
    return { job, result: work.result, exit: work.exit, stopped: stop.signal.aborted };
  } finally {
    const { owed } = await firing.save((job) => ({
      ...job,
      running: undefined,
      left_off: job.owed || job.hold ? undefined : left_off,
      // A scheduler does not fire while a run is paused, and that is no gap in the schedule.
      fired_at: run.tally.waited > 0 ? job.fired_at && now() : job.fired_at,
    }));
    if (!owed?.resumable) discard(files.snapshot);
  }
}

async function doWork(run: RunContext): Promise<Work> {
  if (run.options.tasks) return await runTasks(run, run.options.tasks);
  const attempt = await runWithRetry(run);
  return { ...attempt, progressed: attempt.result === "ok" };
}

function isOutOfBudget(
  { options, tally }: RunContext,
  { heldBack }: Work,
): boolean {
  return options.budget !== undefined &&
    (heldBack === "budget" || metBudget(tally.reports.at(-1)));
}

function outcomeOf(run: RunContext, work: Work, seconds: number): Omit<Outcome, "at"> {
  const { reports, waited, hold } = run.tally;
  const { result, cause, cost, tasks, progressed, leftovers, circuit } = work;
  const transcripts = [...new Set(reports.flatMap(({ transcript }) => transcript ?? []))];
  const failed = reports.findLast(({ kind, conversation }) => conversation && kind !== "ok");
  return {
    ...{ result, cause, cost, tasks, progressed, leftovers, hold },
    // Its own alert says all that there is to say, and no streak would mend it.
    blameless: work.blameless || reports.at(-1)?.loginIsJobs,
    seconds: Math.max(0, Math.round((seconds - waited) * 100) / 100),
    exit: work.exit.code,
    log: run.log.path,
    conversation: (result !== "ok" && tasks && failed ||
      reports.findLast(({ conversation }) => conversation))?.conversation,
    transcripts: transcripts.length > 0 ? transcripts.slice(-TRANSCRIPTS_KEPT) : undefined,
    cutShort: circuit ? { circuit, account: run.account.id } : undefined,
  };
}

async function runThen(run: RunContext, command: string): Promise<void> {
  run.log.note("--then");
  const terms = { ...nextTerms(run), outlives: false, keeps: false };
  const { finished } = await runFollowed(run, ["/bin/sh", "-c", command], {
    env: {},
    terms,
    isThen: true,
  });
  run.log.sync();
  const failed = finished.code !== 0 || finished.endedBy !== undefined;
  await concludeThen(run, failed ? describeExit(finished) : undefined, run.log.path);
}
