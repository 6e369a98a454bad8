// A claude that went around the shim and left no transcript may have met a limit, though its script
// goes on and exits 0. Only a probe can tell.

import { now } from "../base/clock.ts";
import { newsOf, type Probe, runProbe } from "../circuit/probe.ts";
import { blocking, type Circuit, keyOf, type State } from "../circuit/state.ts";
import { type Account, currentAccount, storedLogin } from "../claude/account.ts";
import { describeKind } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import type { CallRecord, HookEvent } from "../db/schema.ts";
import { topicOf } from "./outage.ts";

/** The call may have had a token from its script. Hooks cannot see that, so the probe lacks it. */
function lacksCredential({ detail }: Probe): boolean {
  return detail.startsWith("Not logged in");
}

async function probeAccount(
  settings: Settings,
  account: Account,
  { job, model }: { job: string; model?: string },
): Promise<CallRecord | undefined> {
  const caller = { account: account.id, model: model ?? account.model ?? null };
  // A pause stops no claude that goes around the shim.
  const outageIn = (state: State): Circuit | undefined =>
    blocking(state, caller, now()).find(({ manual }) => !manual);
  const { state, probe } = await runProbe(settings, {
    topic: topicOf(caller),
    account,
    wait: true,
    models: (state) => settings.probeSeconds === 0 || outageIn(state) ? [] : [caller.model],
    eventsFor: (found) => lacksCredential(found) ? [] : newsOf(account, found),
    cut: { job, steps: 0, by_hand: "", fate: "left" },
  });
  const call = { type: "call", at: now(), account: account.id, job } as const;
  const circuit = outageIn(state);
  if (circuit) {
    const cause = "ended unseen, during an outage";
    return { ...call, kind: "unknown", cause, circuit: keyOf(circuit) };
  }
  if (probe?.result !== "failed" || !probe.verdict) return undefined;
  const { kind } = probe.verdict;
  return { ...call, kind, cause: `ended unseen, and then a probe ${describeKind(kind)}` };
}

/** Probes each account and model that these calls used. Gives a failure if Claude does not answer. */
export async function probeUnseenEnds(
  settings: Settings,
  calls: HookEvent[],
  job: string,
): Promise<CallRecord | undefined> {
  const used = new Map(calls.map((call) => [`${call.account.id} ${call.model}`, call]));
  for (const { account: { id, name, configDir }, model } of used.values()) {
    const own = await currentAccount();
    const account = id === own.id ? own : storedLogin(id, name, configDir);
    const failure = account && await probeAccount(settings, account, { job, model });
    if (failure) return failure;
  }
}
