// Records a call's invocations and refusals, with its run if it has one.

import { now } from "../base/clock.ts";
import { safeLine } from "../base/redact.ts";
import { type Circuit, keyOf } from "../circuit/state.ts";
import { type Account, isLoginName } from "../claude/account.ts";
import type { Kind } from "../claude/wordings.ts";
import { TASK } from "../config/variables.ts";
import { forgetAlerted } from "../db/alerted.ts";
import { saveCall } from "../db/history.ts";
import { markGuarded } from "../db/runs.ts";
import { type Blocker, type CallRecord, jobKey, type OpenCall } from "../db/schema.ts";
import { noteReadings } from "../quota/readings.ts";
import type { RunEvent } from "../run/events.ts";
import { FAILURES_WORTH_AN_ALERT } from "../run/machine.ts";
import { isWorthWaiting } from "../run/wait.ts";
import type { Judged } from "./judge.ts";
import type { Call } from "./request.ts";

/** Goes by the transcript's `credential` if there is one, since Claude may ignore a key that is set. */
function billingOf(credential: string | undefined, { name }: Account): CallRecord["billed_to"] {
  const source = credential ?? name;
  if (isLoginName(source)) return "login";
  return /key/.test(source) ? "key" : undefined;
}

export function invocationRecord(judged: Judged, kind: Kind, circuit?: Circuit): CallRecord {
  const { account, model, job, jobRun, verdict, facts, exit, seconds, checkpoint, cut } = judged;
  const denied = [...new Set([...checkpoint?.denied ?? [], ...verdict.denied])].sort();
  return {
    type: "call",
    at: now(),
    account: account.id,
    model: model ?? undefined,
    job,
    run: jobRun,
    kind,
    exit,
    seconds,
    cost: judged.spend.cost,
    tokens: judged.spend.tokens,
    circuit: circuit && keyOf(circuit),
    cut: circuit && cut &&
      { steps: cut.steps, by_hand: safeLine(cut.by_hand, 2000), advice: cut.advice },
    cause: kind === verdict.kind && kind !== "ok" ? verdict.cause : undefined,
    warnings: verdict.warnings.length > 0 ? verdict.warnings : undefined,
    conversation: checkpoint?.conversation,
    transcript: checkpoint?.transcript,
    models: facts?.models,
    credential: facts?.credential,
    turns: facts?.turns,
    denied: denied.length > 0 ? denied : undefined,
    write_denied: checkpoint?.write_denied || undefined,
    wrote: checkpoint?.wrote || undefined,
    may_have_written: checkpoint?.may_have_written || undefined,
    connector: checkpoint?.connector,
    billed_to: jobRun ? billingOf(facts?.credential, account) : undefined,
  };
}

/** Stores a record with its run, or by itself if the call has none. */
function store(call: Call, given: CallRecord, event: RunEvent): void {
  const { settings, run, id } = call;
  if (!run) return saveCall(settings, { ...given, call: id || undefined });
  const began_ms = call.nested ? undefined : call.beganMs;
  const record = { ...given, run: run.id, call: id, ms: Date.now(), began_ms };
  const { transcript } = record;
  run.record(record, event, () => {
    if (transcript) markGuarded(settings, run.id, { call: id, transcript });
  });
}

/** `next` is what the run keeps of a call that goes on, or that the same call may continue. */
export function recordInvocation(
  call: Call,
  { verdict }: Judged,
  record: CallRecord,
  next: OpenCall | undefined,
): void {
  const { settings, run, id, account, job } = call;
  const failures = run?.read()?.live?.streaks.failures ?? 0;
  // A run may go on for ever, so its next streak of failures must be alerted anew.
  if (record.kind === "ok" && job && failures >= FAILURES_WORTH_AN_ALERT) {
    forgetAlerted(settings, jobKey(job, "calls-failing"));
  }
  const leavesTaskUndone = Deno.env.has(TASK) &&
    (record.write_denied || verdict.warnings.some(({ failsTask }) => failsTask));
  const goesOn = next?.state === "starting";
  if (!goesOn && (record.kind !== "ok" || leavesTaskUndone)) call.hasFailed = true;
  store(call, record, { type: "invocation", id, record, next });
  if (record.paid === undefined) noteReadings(settings, account.id, verdict.usage);
}

/** With `isOnRecord`, the call's last invocation has met this circuit, so it gets no second record. */
export function recordRefusal(
  call: Call,
  blocker: Blocker,
  { gaveUp, isOnRecord }: { gaveUp?: boolean; isOnRecord: boolean },
): void {
  const { account, model, job, jobRun, run, id, context } = call;
  const couldWait = isWorthWaiting(blocker, context.deadline ?? context.loopDeadline);
  const event = { type: "refused", id, blocker, gaveUp, couldWait } as const;
  call.hasFailed = true;
  if (isOnRecord) {
    run?.send(event);
    return;
  }
  const whose = { account: account.id, model: model ?? undefined, job, run: jobRun };
  const { circuit } = blocker;
  const why = circuit ? { circuit } : { blocker };
  store(call, { type: "call", at: now(), kind: "refused", ...whose, ...why }, event);
}
