// Records what a finished call means for the circuits, and puts its doubt to a probe.

import { now } from "../base/clock.ts";
import { safeLine } from "../base/redact.ts";
import type { Event } from "../circuit/machine.ts";
import {
  blocking,
  type Caller,
  type Circuit,
  type CutShort,
  keyOf,
  type State,
} from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import { anotherModel } from "../claude/models.ts";
import { doubtOf } from "../claude/verdict.ts";
import { isCallersOwn, type Kind } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import { inquire } from "../probe/inquiry.ts";
import { newsOf } from "../probe/probe.ts";
import { record, tryRecord } from "../probe/record.ts";
import {
  type Call,
  decide,
  type Decision,
  type Doubt,
  mayBeOneModels,
  resolve,
  trueCaller,
} from "./settle_rules.ts";

export type { Call, CutShort };

/** A call that was told to end is killed 5 s later, and must have been settled by then. */
const HURRIED_SECONDS = 3;

export interface Settled {
  /** The verdict's kind, unless a probe has shown it to be wrong about a limit. */
  kind: Kind;
  /** The open circuit that its failure belongs to. */
  circuit?: Circuit;
  /** The login works for others, and fails only for this call's job. */
  loginIsJobs?: boolean;
}

export async function settle(settings: Settings, call: Call): Promise<Settled> {
  let decision: Decision = { events: [] };
  // Deciding under the state's lock lets calls that fail together count each other.
  let state = await record(settings, (state, now) => {
    decision = decide(call, { state, now, rules: settings });
    return decision.doubt ? decision.events : [...decision.events, ...cutShortOf(call)];
  });
  const { doubt, loginIsJobs } = decision;
  if (doubt) state = await askAbout(settings, call, doubt);

  const { kind, interrupted } = call.verdict;
  const [circuit] = blocking(state, trueCaller(call), now());
  if (doubt && circuit) return { kind: kind === "ok" ? "quota" : kind, circuit };
  if (interrupted && !circuit) return { kind: "killed" };
  return kind === "ok" || isCallersOwn(kind) ? { kind } : { kind, circuit, loginIsJobs };
}

/** Comes after the events that may open a circuit, and with them, so that the alert has it. */
function cutShortOf(call: Call): Event[] {
  const { cutShort, verdict: { kind, unplaced } } = call;
  if (!cutShort || kind === "ok" || (isCallersOwn(kind) && !unplaced)) return [];
  return [{ type: "cut-short", caller: trueCaller(call), item: fitToStore(cutShort) }];
}

function fitToStore({ job, steps, command, continues }: CutShort): CutShort {
  return { job, steps, command: safeLine(command, 2000), continues };
}

/** Calls that fail together share one probe. */
async function askAbout(settings: Settings, call: Call, doubt: Doubt): Promise<State> {
  const caller = trueCaller(call);
  const models = [caller.model, anotherModel(caller.model)];
  const { state, probe } = await inquire(settings, {
    topic: doubtTopic(caller),
    account: call.account,
    wait: true,
    seconds: call.verdict.interrupted ? HURRIED_SECONDS : undefined,
    models: (state, waited) => waited || isStopped(state, caller) ? [] : models,
    asksNext: (found) => mayBeOneModels(call, doubt, found),
    conclude: (_, all) => [...resolve(call, doubt, all), ...cutShortOf(call)],
  });
  if (probe) return state;
  return await record(settings, isStopped(state, caller) ? cutShortOf(call) : doubt.otherwise);
}

function doubtTopic({ account, model }: Caller): string {
  return `${account}/doubt/${model ?? ""}`;
}

function isStopped(state: State, caller: Caller): boolean {
  return blocking(state, caller, now()).length > 0;
}

/**
 * For a failed run that showed us no call: if its output has a limit message, asks a probe, and
 * gives the circuit that is then open. The text alone opens nothing.
 */
export async function settleDoubt(
  settings: Settings,
  account: Account,
  output: string,
): Promise<Circuit | undefined> {
  const limit = doubtOf(output);
  if (!limit) return undefined;
  const caller = { account: account.id, model: limit.model ?? account.model ?? null };
  const { state } = await inquire(settings, {
    topic: doubtTopic(caller),
    account,
    wait: true,
    models: (state, waited) =>
      settings.probeSeconds === 0 || waited || isStopped(state, caller) ? [] : [caller.model],
    conclude: (found) => newsOf(account, found),
  });
  return blocking(state, caller, now())[0];
}

/**
 * Changes what the closing alert will say of a conversation. False if there will be no such alert,
 * so that the caller must tell of it.
 */
export async function noteCutShort(
  settings: Settings,
  key: string,
  cutShort: CutShort,
): Promise<boolean> {
  const item = fitToStore(cutShort);
  const { result, saved } = await tryRecord(settings, [{ type: "gave-up", key, item }]);
  return saved && result.circuits.some((circuit) => keyOf(circuit) === key);
}
