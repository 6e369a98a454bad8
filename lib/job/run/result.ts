// Whether one start of a job's command was ok, failed or was deferred. Pure.

import type { Report } from "../../call/ledger.ts";
import { describeKind, isTransient } from "../../claude/wordings.ts";

export interface Evidence {
  /** How the command ended, in words, and whether that was by itself and with exit 0. */
  ending: string;
  succeeded: boolean;
  /** Whether a timeout or a signal made us end it. */
  endedByUs: boolean;
  /** Its calls, in the order in which they ended. */
  calls: Report[];
  /** A call could not be noted, for want of room. */
  unnoted: boolean;
  /** With no call to go by: the key of the circuit that its status or output points to. */
  suspected?: string;
  isTask: boolean;
  /** Whether earlier tasks of the run have used some of its budget. */
  spentBefore: boolean;
}

export interface Result {
  result: "ok" | "failed" | "deferred";
  cause?: string;
  /** The key of the circuit that cut it short. */
  circuit?: string;
  /** It failed on a fault that passes by itself, and is no fault of the work. */
  transient: boolean;
  /** Why the job must not run again until a person has looked. */
  hold?: string;
}

function whatHappened({ kind, cause, heldBack, loginIsJobs }: Report): string {
  if (loginIsJobs) return "could not log in, though that login works elsewhere";
  if (kind !== "refused") return cause ?? describeKind(kind);
  return heldBack ? `was refused: ${heldBack.why}` : "was refused by an open circuit";
}

/** Whether a budget ended this call, or kept it from starting. */
export function metBudget(call: Report | undefined): boolean {
  return call?.kind === "max-budget" || call?.heldBack?.reason === "budget";
}

export function resultOf(evidence: Evidence): Result {
  const { ending, succeeded, endedByUs, calls, unnoted, suspected, isTask, spentBefore } = evidence;
  const last = calls.at(-1);
  const hold = calls.find(({ heldBack }) => heldBack?.reason === "held")?.heldBack?.why;
  if (hold) return { result: "deferred", cause: hold, hold, transient: false };
  if (unnoted && !suspected) {
    const cause = `a call of claude failed or went unseen, with no room to note it (${ending})`;
    return { result: "failed", cause, transient: true };
  }

  const lastFailed = last !== undefined && last.kind !== "ok";
  if (succeeded && !lastFailed && !suspected) {
    const doubt = isTask && last?.warnings?.find(({ failsTask }) => failsTask);
    if (doubt) return { result: "failed", cause: `claude ${doubt.text}`, transient: false };
    const blocked = isTask && calls.some(({ writeDenied }) => writeDenied) &&
      !calls.some(({ wrote }) => wrote);
    if (!blocked) return { result: "ok", transient: false };
    const tools = [...new Set(calls.flatMap(({ denied = [] }) => denied))].join(", ");
    const cause = `claude was denied ${tools}, and wrote nothing`;
    return { result: "failed", cause, transient: false };
  }

  const cause = lastFailed && !endedByUs ? `claude ${whatHappened(last)} (${ending})` : ending;
  const circuit = last ? last.circuit : suspected;
  // A task that got only the last of the budget has not had its chance.
  if (circuit || last?.heldBack?.passes || (metBudget(last) && spentBefore)) {
    return { result: "deferred", cause, circuit, transient: false };
  }
  const transient = lastFailed && !endedByUs &&
    (last.loginIsJobs === true || (last.kind !== "refused" && isTransient(last.kind)));
  return { result: "failed", cause, transient };
}
