// What the end of an invocation on the overflow key means: for the money, the key and the call.

import { detailOf } from "../circuit/own_call.ts";
import { describeKind, isTransient } from "../claude/wordings.ts";
import type { CallRecord } from "../db/schema.ts";
import { finishPayment, noteKeyFailed, noteKeyWorked } from "../gate/paying.ts";
import { FIRST_REST_SECONDS, type Judged } from "./judge.ts";
import { forgetKey } from "./key.ts";
import { invocationRecord } from "./record.ts";
import type { Call, NextInvocation, Paying } from "./request.ts";

/** Whether the key is to blame for how an invocation on it has ended. */
function isKeysFault({ verdict, facts, willRetry }: Judged): boolean {
  const { kind, unplaced } = verdict;
  if (isTransient(kind)) return !willRetry;
  // As for a model that the key's organisation may not use.
  const isRefusedAtOnce = kind === "bad-request" && !facts?.turns;
  return ["auth", "billing", "quota"].includes(kind) || unplaced || isRefusedAtOnce;
}

/** Records the money, and gives the record. The plan's circuits learn nothing from the key. */
export function recordPaid(
  { settings }: Call,
  judged: Judged,
  { payment, circuit }: Paying,
): { record: CallRecord; keyFailed: boolean } {
  const { verdict, facts, spend, exit, hasShare, resumable } = judged;
  const neverStarted = !facts && (verdict.kind === "usage-error" || exit === 126 || exit === 127);
  const paid = spend.cost ?? (neverStarted ? 0 : payment.dollars);
  finishPayment(settings, payment, paid);
  const keyFailed = isKeysFault(judged);
  if (keyFailed) {
    forgetKey();
    noteKeyFailed(settings, `claude ${describeKind(verdict.kind)}: ${detailOf(verdict)}`);
  } else if (verdict.kind === "ok" || facts?.turns) noteKeyWorked(settings, payment);
  // It is then the plan's limit that keeps the work from being done, and no fault of the job.
  const isCut = keyFailed || (verdict.kind === "max-budget" && hasShare && !resumable);
  const record = invocationRecord(judged, verdict.kind, isCut ? circuit : undefined);
  return { record: { ...record, cost: 0, paid, billed_to: undefined }, keyFailed };
}

/** How the call goes on after an invocation on the key, if it does. The gate is asked again. */
export function nextAfterPaid(
  { cutBy, faults }: NextInvocation,
  { verdict: { kind }, resumable, hasShare, keyFailed }: Judged & { keyFailed: boolean },
): NextInvocation | undefined {
  if (!resumable) return undefined;
  if (keyFailed || (kind === "max-budget" && hasShare)) return { cutBy, faults };
  return isTransient(kind) ? { cutBy, faults: faults + 1, rest: FIRST_REST_SECONDS } : undefined;
}
