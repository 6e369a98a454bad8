// What the end of an invocation on the overflow key means: for the money, the key and the call.

import { detailOf } from "../circuit/own_call.ts";
import { isLoginName } from "../claude/account.ts";
import { describeKind, isTransient } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import { afterCutOff } from "../db/payments.ts";
import type { CallRecord, Payment } from "../db/schema.ts";
import { noteKeyFailed, noteKeyWorked } from "../gate/key_state.ts";
import { finishPayment } from "../gate/paying.ts";
import type { KeyFault } from "../gate/paying_alerts.ts";
import { FIRST_REST_SECONDS, type Judged } from "./judge.ts";
import { forgetKey, keyNotDelivered, MEND_THE_KEY } from "./key.ts";
import { invocationRecord } from "./record.ts";
import type { Call, NextInvocation, Paying } from "./request.ts";

/** A claude that finds no key where it was told to look uses its login, or says that it has none. */
function ranWithoutKey({ facts, verdict }: Judged): boolean {
  return isLoginName(facts?.credential) || verdict.line.startsWith("Not logged in");
}

/** Whether the key is to blame for how an invocation on it has ended. */
function isKeysFault({ verdict, facts, willRetry }: Judged): boolean {
  const { kind, unplaced } = verdict;
  if (isTransient(kind)) return !willRetry;
  // This happens if the key's organisation may not use the model.
  const isRefusedAtOnce = kind === "bad-request" && !facts?.turns;
  return ["auth", "billing", "quota"].includes(kind) || unplaced || isRefusedAtOnce;
}

function faultOf(settings: Settings, judged: Judged): KeyFault | undefined {
  if (ranWithoutKey(judged)) return keyNotDelivered(settings);
  if (!isKeysFault(judged)) return undefined;
  const { verdict } = judged;
  return { cause: `claude ${describeKind(verdict.kind)}: ${detailOf(verdict)}`, fix: MEND_THE_KEY };
}

/** The payment with what was spent in the place of what was reserved. */
function asSpent(payment: Payment, judged: Judged): Payment {
  const { verdict, facts, spend, exit } = judged;
  const neverStarted = !facts && (verdict.kind === "usage-error" || exit === 126 || exit === 127);
  if (neverStarted || ranWithoutKey(judged)) return { ...payment, dollars: 0 };
  return spend.cost === undefined ? afterCutOff(payment) : { ...payment, dollars: spend.cost };
}

/** Whether it was stopped only because the key's money or its part of the budget had run out. */
function metItsShare({ verdict, hasShare }: Judged): boolean {
  return verdict.kind === "max-budget" && hasShare === true;
}

/** Records the money, and gives the record. The plan's circuits learn nothing from the key. */
export function recordPaid(
  { settings, run }: Call,
  judged: Judged,
  { payment, circuit }: Paying,
): { record: CallRecord; keyFailed: boolean } {
  const { verdict, facts, resumable } = judged;
  const spent = asSpent(payment, judged);
  run?.store(() => finishPayment(settings, spent));
  const fault = faultOf(settings, judged);
  if (fault) {
    forgetKey();
    noteKeyFailed(settings, fault);
  } else if (verdict.kind === "ok" || facts?.turns) {
    noteKeyWorked(settings, payment);
  }
  const keyFailed = fault !== undefined;
  // Without the key, the plan's limit is what stops the work, so the job is deferred and not failed.
  const wasCutByKey = keyFailed && verdict.kind !== "ok";
  const wasStoppedByUs = metItsShare(judged) || verdict.kind === "plan-back";
  const isCut = wasCutByKey || (wasStoppedByUs && !resumable);
  const record = invocationRecord(judged, verdict.kind, isCut ? circuit : undefined);
  const cost = ranWithoutKey(judged) ? record.cost : 0;
  return { record: { ...record, cost, paid: spent.dollars, billed_to: undefined }, keyFailed };
}

/** How the call goes on after an invocation on the key, if it does. The gate is asked again. */
export function nextAfterPaid(
  { cutBy, faults }: NextInvocation,
  judged: Judged & { keyFailed: boolean },
): NextInvocation | undefined {
  const { verdict: { kind }, resumable, keyFailed } = judged;
  if (!resumable) return undefined;
  if (keyFailed || metItsShare(judged) || kind === "plan-back") return { cutBy, faults };
  return isTransient(kind) ? { cutBy, faults: faults + 1, rest: FIRST_REST_SECONDS } : undefined;
}
