// The two steps of an attempt, the job's command and its --check: running each, and judging it.

import { formatDuration, now } from "../../base/clock.ts";
import { warn } from "../../base/output.ts";
import { probeOutput } from "../../call/outage.ts";
import { circuitStore } from "../../circuit/file.ts";
import { type Circuit, covers, keyOf, openCircuits } from "../../circuit/state.ts";
import { openCalls } from "../../db/run_facts.ts";
import { findRun } from "../../db/runs.ts";
import type { OpenCall } from "../../db/schema.ts";
import { REFUSED } from "../../gate/gate.ts";
import { describeExit, type Finished } from "../../process/child.ts";
import type { Environment } from "../../process/inherited.ts";
import type { Exit } from "../../process/signals.ts";
import { MOST_REFUSALS } from "../../run/machine.ts";
import { isOneCall } from "../environment.ts";
import { CHECK_BEGINS, checkEnds } from "../tasks/check_output.ts";
import { checkCommand, describeFailedCheck } from "./check.ts";
import type { LastCall } from "./last_words.ts";
import { type AttemptEvidence, type AttemptResult, resultOf } from "./result.ts";
import {
  contextOf,
  type RunningJob,
  supervise,
  type Supervised,
  type Supervision,
} from "./supervise.ts";

const TIMED_OUT = 124;

export interface AttemptInput {
  /** What to add to the environment of the command and its check. */
  env: Environment;
  taskKey?: string;
}

/** How the job's command, or its check, has gone. */
interface Step {
  result: AttemptResult;
  exit: Exit;
  /** Where its output starts in the log. */
  mark: number;
}

interface RanStep extends Supervised {
  succeeded: boolean;
  /** A call that was ended while it waited. */
  left?: OpenCall;
}

/** How the command ended, in words, and the status to pass on. */
function endingOf(
  { options, stop, run }: RunningJob,
  finished: Finished,
): { ending: string; exit: Exit } {
  const { code, signal, endedBy } = finished;
  const timedOut = { code: TIMED_OUT, signal: null };
  if (endedBy === "timeout" && options.timeout !== undefined) {
    return { ending: `timed out after ${formatDuration(options.timeout)}`, exit: timedOut };
  }
  const { live } = run.read();
  if (live?.unsafe) {
    warn(`job ${options.label} was ended: ${live.unsafe}`);
    return { ending: live.unsafe, exit: timedOut };
  }
  if (endedBy === "stop" && !stop.aborted) {
    const hasSpun = (live?.streaks.refusals ?? 0) > MOST_REFUSALS;
    const after = hasSpun ? ` after ${MOST_REFUSALS} refusals in a row` : "";
    const ending = `ended${after}, since ${live?.cut_off}`;
    warn(`job ${options.label} was ${ending}`);
    return { ending, exit: timedOut };
  }
  if (!endedBy) return { ending: describeExit(finished), exit: { code, signal } };
  // We ended it with SIGTERM, but whoever sent us a signal expects to see that one.
  return { ending: `killed by ${stop.reason}`, exit: { code, signal: signal && stop.reason } };
}

/**
 * For a command in which we saw no call: the circuit that its status or its output points to. A call
 * under `env -i` still meets the guard, but cannot report to its job.
 */
async function suspectedOutage(
  { settings, account, stop }: RunningJob,
  { code, stdout, stderr }: Finished,
  { startedAt, mayProbe }: { startedAt: number; mayProbe: boolean },
): Promise<string | undefined> {
  const output = `${stdout}\n${stderr}`;
  const wasRefused = code === REFUSED || /^CLAUDE_QUOTA_CIRCUIT_OPEN /m.test(output);
  const hasRefusedIt = (circuit: Circuit): boolean =>
    wasRefused && covers(circuit, { account: account.id, model: null });
  const isInOutput = ({ probed_at, detail }: Circuit): boolean =>
    probed_at >= startedAt && detail !== "" && output.includes(detail);
  const open = openCircuits(circuitStore(settings).read(), now())
    .find((circuit) => hasRefusedIt(circuit) || isInOutput(circuit));
  const circuit = open ??
    (mayProbe && !stop.aborted ? await probeOutput(settings, account, output) : undefined);
  return circuit && keyOf(circuit);
}

/** Whether earlier tasks have used some of the budget. Running out is then not this task's fault. */
function hasSpentBefore({ settings, options, run, parked }: RunningJob): boolean {
  if (options.tasks === undefined || options.budget === undefined) return false;
  // A parked run's cost joins this run's only once a call has continued it.
  return Boolean(run.read().cost || (parked && findRun(settings, parked.id)?.cost));
}

/** Runs a command of the attempt, and notes its calls and any timeout. */
async function runStep(
  job: RunningJob,
  command: string[],
  supervision: Supervision,
): Promise<RanStep> {
  const { tally, run } = job;
  const supervised = await supervise(job, command, supervision);
  const { code, endedBy } = supervised.finished;
  tally.records = tally.records.concat(supervised.records);
  if (endedBy === "timeout") run.send({ type: "timed-out" });
  const [left] = openCalls(run.read(), "left");
  return { ...supervised, succeeded: code === 0 && !endedBy, left };
}

function evidenceOf(
  { run }: RunningJob,
  { finished, succeeded, calls, unrecorded, left }: RanStep,
): Omit<AttemptEvidence, "ending" | "spentBefore" | "isTask"> {
  const endedByUs = finished.endedBy !== undefined;
  return { succeeded, endedByUs, calls, unrecorded, left, unsafe: run.read().live?.unsafe };
}

/**
 * Whether a task that has failed needs an alert of its own: it looked done, since its command and
 * claude both exited 0, or it was killed, and its next try begins on top of half its work.
 */
function isWorthAWarning({ finished, succeeded, calls }: RanStep): boolean {
  const last = calls.at(-1);
  if (finished.code > 128 || finished.endedBy === "timeout" || last?.kind === "killed") return true;
  return succeeded && last !== undefined && !last.exit && last.kind !== "refused" &&
    !last.write_denied;
}

export async function runCommand(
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
  const ran = await runStep(job, launch.command, { env, context, input: job.input?.fromStart() });
  const { finished, succeeded, calls, left, worked } = ran;
  const { ending, exit } = endingOf(job, finished);
  const mayProbe = !succeeded || !launch.hasPlugin || ran.unread;
  const suspected = calls.length === 0 && !left
    ? await suspectedOutage(job, finished, { startedAt, mayProbe })
    : undefined;
  const result = resultOf({ ...evidenceOf(job, ran), ending, suspected, spentBefore, isTask });
  if (result.result === "ok") {
    tally.swallowed = tally.swallowed.concat(calls.filter(({ kind }) => kind !== "ok"));
  }
  tally.answered = calls.findLast(({ kind }) => kind === "ok") ?? tally.answered;
  const isLeftOpen = isTask && result.result === "failed" && !(willRetry && result.transient);
  if (isLeftOpen && result.cause && isWorthAWarning(ran)) tally.undone.push(result.cause);
  const last = calls.at(-1);
  return {
    result,
    exit,
    mark,
    worked,
    lastCall: last && { record: last, stdout: finished.stdout },
  };
}

/** A check may call claude too, so an outage that it meets defers the run as the command's would. */
export async function runJobsCheck(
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
  const { finished, succeeded } = ran;
  const { ending: whyStopped, exit } = endingOf(job, finished);
  const ownEnding = succeeded ? "in its --check" : describeFailedCheck(finished, options.timeout);
  const ending = finished.endedBy === "stop" ? whyStopped : ownEnding;
  const result = resultOf({ ...evidenceOf(job, ran), ending, spentBefore, isTask: false });
  if (taskKey && result.result !== "deferred") {
    log.note(checkEnds(taskKey, result.result === "ok"));
    // The next task starts afresh.
    if (oneCall) run.send({ type: "one-call", oneCall });
  }
  if (result.result === "failed") warn(`job ${options.label}: ${result.cause}`);
  return { result, exit, mark };
}
