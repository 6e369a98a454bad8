// Whether one start of a job's command was ok, failed or was deferred. Pure.

import { describeKind, isTransient } from "../../claude/wordings.ts";
import { type CallRecord, NOT_THE_SAME, type OpenCall, TAKEN_FURTHER } from "../../db/schema.ts";

export interface AttemptEvidence {
  /** How the command ended, in words. */
  ending: string;
  /** Whether it exited 0 by itself. */
  succeeded: boolean;
  /** Whether a timeout or a signal made us end it. */
  endedByUs: boolean;
  /** Its calls, in the order in which they ended. */
  calls: CallRecord[];
  /** A call may have failed unseen, since the database could not be used. */
  unrecorded: boolean;
  /** With no call to go by: the key of the circuit that its status or output points to. */
  suspected?: string;
  /** Why its script was not let go on after a wait. */
  unsafe?: string;
  isTask: boolean;
  /** A call that was ended while it waited, and that nothing has continued. */
  left?: OpenCall;
  /** Whether earlier tasks of the run have used some of its budget. */
  spentBefore: boolean;
}

export interface AttemptResult {
  result: "ok" | "failed" | "deferred";
  cause?: string;
  /** The key of the circuit that cut it short. */
  circuit?: string;
  /** It failed on a fault that passes by itself, and is no fault of the work. */
  transient: boolean;
}

function whatHappened({ kind, cause, blocker, login_is_jobs }: CallRecord): string {
  if (login_is_jobs) return "could not log in, though that login works elsewhere";
  if (kind !== "refused") return cause ?? describeKind(kind);
  return blocker ? `was refused: ${blocker.why}` : "was refused by an open circuit";
}

/** Whether a budget ended this call, or kept it from starting. */
export function metBudget(call: CallRecord | undefined): boolean {
  return call?.kind === "max-budget" || call?.blocker?.reason === "budget";
}

/** Why a task is not done, though its command and its last call have succeeded. */
function whyTaskIsUndone(calls: CallRecord[]): string | undefined {
  const warning = calls.at(-1)?.warnings?.find(({ failsTask }) => failsTask);
  if (warning) return `claude ${warning.text}`;
  const couldNotWrite = calls.some(({ write_denied }) => write_denied) &&
    !calls.some(({ wrote }) => wrote);
  if (!couldNotWrite) return undefined;
  const tools = [...new Set(calls.flatMap(({ denied = [] }) => denied))].join(", ");
  return `claude was denied ${tools}, and wrote nothing`;
}

/**
 * A script that goes on after a failed call is taken at its word, so the last call decides. But a
 * script cannot have allowed for a cut that looked like success.
 */
function decidingCall(calls: CallRecord[]): CallRecord | undefined {
  const last = calls.at(-1);
  if (last?.kind !== "ok") return last;
  return calls.find(({ looked_done }) => looked_done) ?? last;
}

export function resultOf(evidence: AttemptEvidence): AttemptResult {
  const { ending, succeeded, endedByUs, calls, unrecorded, suspected, isTask, spentBefore } =
    evidence;
  if (evidence.unsafe) return { result: "failed", cause: evidence.unsafe, transient: false };
  const last = decidingCall(calls);
  const hold = calls.find(({ blocker }) => blocker?.reason === "held")?.blocker?.why;
  if (hold) return { result: "deferred", cause: hold, transient: false };
  if (last?.blocker?.reason === TAKEN_FURTHER) {
    return { result: "deferred", cause: TAKEN_FURTHER, transient: false };
  }
  if (unrecorded && !suspected) {
    const cause = `a call of claude failed or went unseen, with no room to note it (${ending})`;
    return { result: "failed", cause, transient: true };
  }

  const { left } = evidence;
  if (left && (last?.kind !== "ok" || isTask || endedByUs)) {
    const cause = "it was ended while it waited for Claude";
    return { result: "deferred", cause, circuit: left.blocker?.circuit, transient: false };
  }
  const lastFailed = last !== undefined && last.kind !== "ok";
  if (succeeded && !lastFailed && !suspected) {
    const cause = isTask ? whyTaskIsUndone(calls) : undefined;
    if (cause) return { result: "failed", cause, transient: false };
    return { result: "ok", transient: false };
  }

  const cause = lastFailed && !endedByUs ? `claude ${whatHappened(last)} (${ending})` : ending;
  const circuit = last ? last.circuit : suspected;
  const gaveWay = last?.blocker?.passes || last?.blocker?.reason === NOT_THE_SAME;
  // A task that got only the last of the budget has not had its chance.
  const hadTooLittle = metBudget(last) && spentBefore;
  if (circuit || gaveWay || hadTooLittle) {
    return { result: "deferred", cause, circuit, transient: false };
  }
  const transient = lastFailed && !endedByUs &&
    (last.login_is_jobs === true || (last.kind !== "refused" && isTransient(last.kind)));
  return { result: "failed", cause, transient };
}
