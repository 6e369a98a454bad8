// Puts to a probe what a call, or a run that showed us none, has left in doubt.

import { now } from "../base/clock.ts";
import type { Event } from "../circuit/events.ts";
import { blocking, type Caller, type Circuit, type State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import { anotherModel } from "../claude/usage.ts";
import { suspectedLimitIn } from "../claude/verdict.ts";
import type { Settings } from "../config/settings.ts";
import { inquire } from "../probe/inquiry.ts";
import { newsOf } from "../probe/probe.ts";
import { record } from "../probe/record.ts";
import { type Call, type Doubt, mayBeOneModels, resolve, trueCaller } from "./settle_rules.ts";

/** A call that was told to end is killed 5 s later, and must have been settled by then. */
const HURRIED_SECONDS = 3;

/** Calls that fail together share one probe. */
export async function askAbout(
  settings: Settings,
  call: Call,
  doubt: Doubt,
  cutShort: Event[],
): Promise<State> {
  const caller = trueCaller(call);
  const models = [caller.model, anotherModel(caller.model)];
  const { state, probe } = await inquire(settings, {
    topic: doubtTopic(caller),
    account: call.account,
    wait: true,
    seconds: call.verdict.interrupted ? HURRIED_SECONDS : undefined,
    models: (state, waited) => waited || isStopped(state, caller) ? [] : models,
    asksNext: (found) => mayBeOneModels(call, doubt, found),
    conclude: (_, all) => [...resolve(call, doubt, all), ...cutShort],
  });
  if (probe) return state;
  return await record(settings, isStopped(state, caller) ? cutShort : doubt.otherwise);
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
  const limit = suspectedLimitIn(output);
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
