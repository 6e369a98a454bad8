// Records what an invocation means for the circuits, with a probe if it only suggests an outage.

import { now } from "../base/clock.ts";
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
import type { Account } from "../claude/account.ts";
import { anotherModel, familyOf } from "../claude/usage.ts";
import { suspectedLimitIn, type Verdict } from "../claude/verdict.ts";
import { isCallersOwn, type Kind } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import type { CutConversation } from "../db/cut_conversations.ts";
import type { CallRecord } from "../db/schema.ts";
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
import { invocationRecord } from "./record.ts";

/** The time for a probe after a signal. The call is killed 5 s after that, and must be recorded. */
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

/** Has a probe confirm or rule out a suspected outage, and gives the circuits as they then are. */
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

/** The verdict's kind, unless a probe has shown it to be wrong about a limit. */
function kindAfterProbe(
  verdict: Verdict,
  { hasMetCircuit, isCircuitOpen }: { hasMetCircuit: boolean; isCircuitOpen: boolean },
): Kind {
  if (verdict.kind === "ok" && hasMetCircuit) return "quota";
  return verdict.interrupted && !isCircuitOpen ? "killed" : verdict.kind;
}

/** Updates the circuits, and gives the invocation's record and the open circuit that it has met. */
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
  let state = await record(settings, (state, now) => {
    meaning = meaningOf(call, { state, now, rules: settings });
    return meaning.events;
  }, cut);
  const { suspicion, loginIsJobs } = meaning;
  if (suspicion) state = await probeSuspicion(settings, call, suspicion, cut);

  const [open] = blocking(state, trueCaller(call), now());
  const isOwn = verdict.kind === "ok" || isCallersOwn(verdict.kind);
  const circuit = suspicion || !isOwn ? open : undefined;
  const kind = kindAfterProbe(verdict, {
    hasMetCircuit: circuit !== undefined,
    isCircuitOpen: open !== undefined,
  });
  return {
    circuit,
    record: { ...invocationRecord(judged, kind, circuit), login_is_jobs: loginIsJobs },
  };
}
