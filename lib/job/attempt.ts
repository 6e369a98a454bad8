// An attempt: one start of the job's command, and then its check. A run makes one for each task, and
// one for a retry.

import { formatDuration, now, wait } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import { probeOutput } from "../call/outage.ts";
import { circuitStore } from "../circuit/file.ts";
import { covers, keyOf, openCircuits } from "../circuit/state.ts";
import { openCalls } from "../db/run_facts.ts";
import type { OpenCall } from "../db/schema.ts";
import { REFUSED } from "../gate/gate.ts";
import { leftoversSince, type Snapshot, takeSnapshot } from "../git/leftovers.ts";
import { describeExit, type Finished } from "../process/child.ts";
import type { Environment } from "../process/inherited.ts";
import type { Exit } from "../process/signals.ts";
import { MOST_REFUSALS } from "../run/machine.ts";
import { checkCommand, describeFailedCheck } from "./check.ts";
import { isOneCall } from "./environment.ts";
import { repoBefore } from "./half_applied.ts";
import { type LastCall, type LastWords, readLastWordsOfJob } from "./last_words.ts";
import { ourFiles } from "./options.ts";
import { waitToRepeat } from "./repeat.ts";
import { type AttemptResult, resultOf } from "./result.ts";
import {
  contextOf,
  type RunningJob,
  supervise,
  type Supervised,
  type Supervision,
} from "./supervise.ts";
import { CHECK_BEGINS, checkEnds } from "./tasks/check_output.ts";
import { beginAttempt } from "./worktree/set_aside.ts";

const TIMED_OUT = 124;

export interface Attempt extends AttemptResult {
  exit: Exit;
  leftovers: string[];
  /** The last lines that it printed, redacted, if it did not succeed. */
  output: string;
  /** The call that its command ended with, if it succeeded. */
  lastCall?: LastCall;
  /** In a job without tasks, what that call's agent said of its work, if that has been read. */
  lastWords?: LastWords;
  /** With --worktree, the branch on which its work was set aside. */
  kept?: string;
}

/** How the command ended, in words, and the status to pass on. */
function endingOf({ options, stop, run }: RunningJob, finished: Finished): [string, Exit] {
  const { code, signal, endedBy } = finished;
  const timedOut = { code: TIMED_OUT, signal: null };
  if (endedBy === "timeout") {
    return [`timed out after ${formatDuration(options.timeout!)}`, timedOut];
  }
  const unsafe = run.read().live?.unsafe;
  if (unsafe) {
    warn(`job ${options.label} was ended: ${unsafe}`);
    return [unsafe, timedOut];
  }
  if (endedBy === "stop" && !stop.aborted) {
    const { live } = run.read();
    const hasSpun = (live?.streaks.refusals ?? 0) > MOST_REFUSALS;
    const after = hasSpun ? ` after ${MOST_REFUSALS} refusals in a row` : "";
    const why = `ended${after}, since ${live?.cut_off}`;
    warn(`job ${options.label} was ${why}`);
    return [why, timedOut];
  }
  if (!endedBy) return [describeExit(finished), { code, signal }];
  // We ended it with SIGTERM, but whoever sent us a signal expects to see that one.
  return [`killed by ${stop.reason}`, { code, signal: signal && stop.reason }];
}

/**
 * For a run in which we saw no call: the circuit that its status or its output points to. A call
 * whose environment was emptied has met the guard, though it could not tell its job.
 */
async function suspectedOutage(
  { settings, account, stop }: RunningJob,
  { code, stdout, stderr }: Finished,
  { startedAt, mayProbe }: { startedAt: number; mayProbe: boolean },
): Promise<string | undefined> {
  const output = `${stdout}\n${stderr}`;
  const wasRefused = code === REFUSED || /^CLAUDE_QUOTA_CIRCUIT_OPEN /m.test(output);
  const open = openCircuits(circuitStore(settings).read(), now()).find((circuit) =>
    (wasRefused && covers(circuit, { account: account.id, model: null })) ||
    (circuit.probed_at >= startedAt && circuit.detail !== "" && output.includes(circuit.detail))
  );
  const circuit = open ??
    (mayProbe && !stop.aborted ? await probeOutput(settings, account, output) : undefined);
  return circuit && keyOf(circuit);
}

/** The repository before the work began, which for a conversation that is continued was earlier. */
async function snapshotBefore(job: RunningJob, repo: string): Promise<Snapshot> {
  const { settings, options, parked, tally } = job;
  const stored = repoBefore(settings, options.label);
  const earlier = parked && tally.attempts === 1 && stored.read().snapshot;
  if (earlier) return earlier;
  const [snapshot, ours] = [await takeSnapshot(repo), ourFiles(settings, options)];
  stored.update((kept) => Object.assign(kept, { snapshot, ours, ask_file: options.askFile }));
  return snapshot;
}

/** How the job's command, or its check, has gone. */
interface Step {
  result: AttemptResult;
  exit: Exit;
  /** Where its output starts in the log. */
  mark: number;
}

/** The budget that earlier tasks have used is no fault of this one. */
function hasSpentBefore({ options, run }: RunningJob): boolean {
  return options.tasks !== undefined && options.budget !== undefined && Boolean(run.read().cost);
}

/** Runs a command of the attempt, and tells the run of its calls and of a timeout. */
async function runStep(
  job: RunningJob,
  command: string[],
  supervision: Supervision,
): Promise<Supervised & { succeeded: boolean; left?: OpenCall }> {
  const { tally, run } = job;
  const supervised = await supervise(job, command, supervision);
  const { code, endedBy } = supervised.finished;
  tally.records = tally.records.concat(supervised.records);
  if (endedBy === "timeout") run.send({ type: "timed-out" });
  const [left] = openCalls(run.read(), "left");
  return { ...supervised, succeeded: code === 0 && !endedBy, left };
}

async function runCommand(
  job: RunningJob,
  env: Environment,
  willRetry: boolean,
): Promise<Step & { worked: number; lastCall?: LastCall }> {
  const { options, launch, log, tally } = job;
  const isTask = options.tasks !== undefined;
  const spentBefore = hasSpentBefore(job);
  const mark = log.mark();
  const startedAt = now();
  const context = { ...contextOf(job), willRetry };
  const ran = await runStep(job, launch.command, { env, context });
  const { finished, succeeded, calls, unrecorded, left, worked } = ran;
  const [ending, exit] = endingOf(job, finished);
  const mayProbe = !succeeded || !launch.hasPlugin || ran.unread;
  const suspected = calls.length === 0 && !left
    ? await suspectedOutage(job, finished, { startedAt, mayProbe })
    : undefined;
  const endedByUs = finished.endedBy !== undefined;
  const evidence = { ending, succeeded, endedByUs, calls, unrecorded, left };
  const unsafe = job.run.read().live?.unsafe;
  const result = resultOf({ ...evidence, unsafe, suspected, spentBefore, isTask });
  if (result.result === "ok") {
    tally.swallowed = tally.swallowed.concat(calls.filter(({ kind }) => kind !== "ok"));
  }
  tally.answered = calls.findLast(({ kind }) => kind === "ok") ?? tally.answered;
  const last = calls.at(-1);
  const lookedDone = succeeded && last && !last.exit && last.kind !== "refused" &&
    !last.write_denied;
  // Its next attempt begins again on top of what this one has done.
  const wasKilled = finished.code > 128 || finished.endedBy === "timeout" ||
    last?.kind === "killed";
  const isLeftOpen = isTask && result.result === "failed" && !(willRetry && result.transient);
  if (isLeftOpen && (lookedDone || wasKilled)) tally.undone.push(result.cause!);
  return {
    result,
    exit,
    mark,
    worked,
    lastCall: last && { record: last, stdout: finished.stdout },
  };
}

/** A check may call claude too, so an outage that it meets defers the run as the command's would. */
async function runJobsCheck(
  job: RunningJob,
  check: string,
  { env, taskKey, timeUsed }: AttemptInput & { timeUsed: number },
): Promise<Step> {
  const { options, log, run } = job;
  const spentBefore = hasSpentBefore(job);
  // If the run were parked in its check, starting it again would repeat the command.
  const oneCall = isOneCall(options.command);
  if (oneCall) run.send({ type: "one-call", oneCall: false });
  log.note(CHECK_BEGINS);
  const mark = log.mark();
  const context = { ...contextOf(job), parked: undefined, sideBySide: true };
  const supervision = { env, context, cwd: options.folder, timeUsed };
  const ran = await runStep(job, checkCommand(check), supervision);
  const { finished, succeeded, calls, unrecorded, left } = ran;
  const [stopped, exit] = endingOf(job, finished);
  const ending = finished.endedBy === "stop"
    ? stopped
    : succeeded
    ? "in its --check"
    : describeFailedCheck(finished, options.timeout);
  const endedByUs = finished.endedBy !== undefined;
  const evidence = { ending, succeeded, endedByUs, calls, unrecorded, left };
  const unsafe = job.run.read().live?.unsafe;
  const result = resultOf({ ...evidence, unsafe, spentBefore, isTask: false });
  if (taskKey && result.result !== "deferred") {
    log.note(checkEnds(taskKey, result.result === "ok"));
    // The next task starts afresh.
    if (oneCall) run.send({ type: "one-call", oneCall });
  }
  if (result.result === "failed") warn(`job ${options.label}: ${result.cause}`);
  return { result, exit, mark };
}

interface AttemptInput {
  /** What to add to the environment of the command and its check. */
  env: Environment;
  taskKey?: string;
}

async function runOnce(job: RunningJob, input: AttemptInput, willRetry = false): Promise<Attempt> {
  const { settings, options, log, tally, run } = job;
  if (tally.attempts++ > 0) {
    run.send({ type: "attempt" });
    await beginAttempt(job);
  }
  const before = options.repo && await snapshotBefore(job, options.repo);
  const command = await runCommand(job, input.env, willRetry);
  const { result, exit, mark } = options.check && command.result.result === "ok"
    ? await runJobsCheck(job, options.check, { ...input, timeUsed: command.worked })
    : command;
  const isOk = result.result === "ok";
  // The work of a run that will be parked is not half applied yet.
  const [left] = openCalls(run.read(), "left");
  const parks = left && result.result === "deferred" && !run.read().live?.hold;
  const lastCall = isOk ? command.lastCall : undefined;
  return {
    ...result,
    exit,
    lastCall,
    // Those of a task are read only once it is known not to have asked.
    lastWords: options.tasks ? undefined : await readLastWordsOfJob(job, lastCall),
    leftovers: before && !isOk && !parks
      ? await leftoversSince(before, ourFiles(settings, options))
      : [],
    output: isOk ? "" : log.lastWords(mark),
  };
}

/** Runs the command and, if it is safe to repeat and met a passing fault, once more. */
async function runPastFault(job: RunningJob, input: AttemptInput): Promise<Attempt> {
  const { retry, retryDelay, label } = job.options;
  const first = await runOnce(job, input, retry);
  if (!retry || !first.transient || first.leftovers.length > 0) return first;
  const note = `${first.cause}; trying once more in ${formatDuration(retryDelay)}`;
  warn(`job ${label}: ${note}`);
  job.log.note(note);
  await wait(retryDelay, job.stop);
  return await runOnce(job, input);
}

/** Runs the command and, if it is safe to repeat, again after a passing fault or an outage. */
export async function runWithRetry(
  job: RunningJob,
  input: AttemptInput = { env: {} },
): Promise<Attempt> {
  const first = await runPastFault(job, input);
  return await waitToRepeat(job, first) ? await runPastFault(job, input) : first;
}
