// Records what a judged invocation means: for the circuits, with a probe if need be, and for its run.

import { now } from "../base/clock.ts";
import { safeLine } from "../base/redact.ts";
import { circuitStore } from "../circuit/file.ts";
import { newsOf, runProbe } from "../circuit/probe.ts";
import { record } from "../circuit/record.ts";
import {
  blocking,
  type Caller,
  type Circuit,
  keyOf,
  openCircuits,
  type State,
} from "../circuit/state.ts";
import { type Account, isLoginName } from "../claude/account.ts";
import { anotherModel, familyOf } from "../claude/usage.ts";
import { suspectedLimitIn } from "../claude/verdict.ts";
import { isCallersOwn, type Kind } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import { TASK } from "../config/variables.ts";
import { forgetAlerted } from "../db/alerted.ts";
import { saveCall } from "../db/history.ts";
import { type CutConversation, markGuarded } from "../db/runs.ts";
import { type Blocker, type CallRecord, jobKey, type OpenCall } from "../db/schema.ts";
import { noteReadings } from "../quota/readings.ts";
import { FAILURES_WORTH_AN_ALERT } from "../run/machine.ts";
import type { RunEvent } from "../run/events.ts";
import { isWorthWaiting } from "../run/wait.ts";
import {
  type CallMeaning,
  type EndedCall,
  eventsAfterProbe,
  mayBeOneModels,
  meaningOf,
  type Suspicion,
  trueCaller,
} from "./circuit_rules.ts";
import type { Judged } from "./judge.ts";
import type { Call } from "./request.ts";

/** A call that was told to end is killed 5 s later, and must have been recorded by then. */
const HURRIED_SECONDS = 3;

export function storedCircuit(settings: Settings, key: string | undefined): Circuit | undefined {
  const open = key ? openCircuits(circuitStore(settings).read(), now()) : [];
  return open.find((circuit) => keyOf(circuit) === key);
}

/** Calls that fail together share the probe that has this topic. */
export function topicOf({ account, model }: Caller): string {
  return `${account}/suspected/${model ?? ""}`;
}

function isStopped(state: State, caller: Caller): boolean {
  return blocking(state, caller, now()).length > 0;
}

/** Calls that fail together share one probe. */
async function probeSuspicion(
  settings: Settings,
  call: EndedCall,
  suspicion: Suspicion,
  cut: CutConversation | undefined,
): Promise<State> {
  const caller = trueCaller(call);
  const models = [caller.model, anotherModel(caller.model)];
  const { state, probe } = await runProbe(settings, {
    topic: topicOf(caller),
    account: call.account,
    wait: true,
    seconds: call.verdict.interrupted ? HURRIED_SECONDS : undefined,
    models: (state, waited) => waited || isStopped(state, caller) ? [] : models,
    asksNext: (found) => mayBeOneModels(call, suspicion, found),
    eventsFor: (_, all) => eventsAfterProbe(call, suspicion, all),
    cut,
  });
  return probe || isStopped(state, caller) ? state : await record(settings, suspicion.otherwise);
}

/**
 * For a failed run that showed us no call: if its output has a limit message, asks a probe, and
 * gives the circuit that is then open. The text alone opens nothing.
 */
export async function probeOutput(
  settings: Settings,
  account: Account,
  output: string,
): Promise<Circuit | undefined> {
  const limit = suspectedLimitIn(output);
  if (!limit) return undefined;
  const caller = { account: account.id, model: limit.model ?? account.model ?? null };
  const { state } = await runProbe(settings, {
    topic: topicOf(caller),
    account,
    wait: true,
    models: (state, waited) =>
      settings.probeSeconds === 0 || waited || isStopped(state, caller) ? [] : [caller.model],
    eventsFor: (found) => newsOf(account, found),
  });
  return blocking(state, caller, now())[0];
}

/** The transcript knows best, since Claude may pass over a key that it finds. */
function billingOf(credential: string | undefined, { name }: Account): CallRecord["billed_to"] {
  const source = credential ?? name;
  return isLoginName(source) ? "login" : /key/.test(source) ? "key" : undefined;
}

/** Tells the circuits, and gives the invocation's record and the open circuit that it has met. */
export async function recordOutage(
  settings: Settings,
  judged: Judged,
): Promise<{ record: CallRecord; circuit?: Circuit }> {
  const { account, model, jobRun, verdict, facts, exit, cut } = judged;
  const call: EndedCall = {
    ...judged,
    caller: { account: account.id, model },
    inJob: jobRun !== undefined,
    ranOn: facts?.ranOn,
    progressed: (facts?.turns ?? (verdict.turns ?? 1) - 1) > 0,
    // The model itself may have called on a skill that runs on another.
    modelIsSure: judged.modelIsSure && new Set(facts?.models.map(familyOf)).size <= 1,
    after: storedCircuit(settings, judged.after),
    code: exit ?? Number(verdict.kind !== "ok"),
  };
  let meaning: CallMeaning = { events: [] };
  // Deciding under the state's lock lets calls that fail together count each other.
  let state = await record(
    settings,
    (state, now) => (meaning = meaningOf(call, { state, now, rules: settings })).events,
    cut,
  );
  const { suspicion, loginIsJobs } = meaning;
  if (suspicion) state = await probeSuspicion(settings, call, suspicion, cut);

  const [open] = blocking(state, trueCaller(call), now());
  const isOwn = verdict.kind === "ok" || isCallersOwn(verdict.kind);
  const circuit = suspicion || !isOwn ? open : undefined;
  // A probe may have shown the verdict to be wrong about a limit.
  const kind = circuit && verdict.kind === "ok"
    ? "quota"
    : verdict.interrupted && !open
    ? "killed"
    : verdict.kind;
  return {
    circuit,
    record: { ...invocationRecord(judged, kind, circuit), login_is_jobs: loginIsJobs },
  };
}

export function invocationRecord(judged: Judged, kind: Kind, circuit?: Circuit): CallRecord {
  const { account, model, job, jobRun, verdict, facts, exit, seconds, checkpoint, cut } = judged;
  const denied = [...new Set([...checkpoint?.denied ?? [], ...verdict.denied])].sort();
  return {
    ...{ type: "call", at: now(), account: account.id, model: model ?? undefined, job },
    ...{ run: jobRun, kind, exit, seconds, cost: judged.spend.cost, tokens: judged.spend.tokens },
    circuit: circuit && keyOf(circuit),
    cut: circuit && cut &&
      { steps: cut.steps, by_hand: safeLine(cut.by_hand, 2000), advice: cut.advice },
    cause: kind === verdict.kind && kind !== "ok" ? verdict.cause : undefined,
    warnings: verdict.warnings.length > 0 ? verdict.warnings : undefined,
    ...{ conversation: checkpoint?.conversation, transcript: checkpoint?.transcript },
    ...{ models: facts?.models, credential: facts?.credential, turns: facts?.turns },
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
  const record = { ...given, run: run.id, call: id, ms: Date.now() };
  const { transcript } = record;
  run.record(record, event, () => {
    if (transcript) markGuarded(settings, run.id, { call: id, transcript });
  });
}

/** With a `next`, the call goes on, or may be taken up. */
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

/** A refusal that `isOnRecord` ends a wait for the circuit that the call's last invocation met. */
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
