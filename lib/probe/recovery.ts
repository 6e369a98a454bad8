import { now } from "../base/clock.ts";
import type { Event } from "../circuit/events.ts";
import { circuitStore } from "../circuit/file.ts";
import { isProbeDue } from "../circuit/probe_timing.ts";
import { type Circuit, DEFAULT_MODEL, keyOf, QUOTA, type State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import { familyOf } from "../claude/usage.ts";
import type { Settings } from "../config/settings.ts";
import { credentialFor } from "./credential.ts";
import { inquire, type Probed } from "./inquiry.ts";

/** The models that can show whether a circuit should close, the best first. */
function modelsFor({ model, probe_model, reason }: Circuit): (string | null)[] {
  // An answer from another family would prove nothing.
  if (model && reason === QUOTA) return [familyOf(probe_model) === model ? probe_model : model];
  // The call that opened it may have named a model that does not exist.
  return model === null && probe_model !== null ? [probe_model, null] : [probe_model];
}

/** A call that named no model may have met this limit in a subagent, so that is checked once. */
function doubtsDefault({ reason, aliases, failed_probes }: Circuit): boolean {
  return reason === QUOTA && aliases.includes(DEFAULT_MODEL) && failed_probes === 0;
}

/** Probes one circuit and records the result. With `force`, waits its turn and ignores the timing. */
export function probeCircuit(
  settings: Settings,
  { key, account, force = false }: { key: string; account: Account; force?: boolean },
): Promise<Probed> {
  let checksDefault = false;
  return inquire(settings, {
    topic: key,
    account,
    wait: force,
    models({ circuits }) {
      const circuit = circuits.find((circuit) => keyOf(circuit) === key);
      if (!circuit || !(force || isProbeDue(circuit, now(), settings.probeSeconds))) return [];
      checksDefault = doubtsDefault(circuit);
      return [...modelsFor(circuit), ...checksDefault ? [null] : []];
    },
    asksNext: ({ result }) => checksDefault ? typeof result === "object" : result === "unusable",
    conclude(last, [first]) {
      const { result, model } = checksDefault ? first : last;
      const caller = { account: account.id, model };
      const found = result === "failed" || result === "unusable" ? "unclear" : result;
      const events: Event[] = [{ type: "probed", caller, key, result: found }];
      if (checksDefault && last.result === "answered") {
        events.push({ type: "freed", key, alias: DEFAULT_MODEL });
      }
      return events;
    },
  });
}

/** Runs the probes that are due among the circuits that `select` picks from the latest state. */
export async function runDueProbes(
  settings: Settings,
  own: Account,
  select: (state: State) => Circuit[],
): Promise<State> {
  let state = circuitStore(settings).read();
  const tried = new Set<string>();
  while (true) {
    const due = select(state).find((circuit) =>
      !tried.has(keyOf(circuit)) && isProbeDue(circuit, now(), settings.probeSeconds)
    );
    if (!due) return state;
    const [key, account] = [keyOf(due), credentialFor(state, due, own)];
    tried.add(key);
    if (account) ({ state } = await probeCircuit(settings, { key, account }));
  }
}
