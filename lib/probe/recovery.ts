import { circuitStore } from "../circuit/file.ts";
import { isProbeDue } from "../circuit/probe_timing.ts";
import { type Circuit, keyOf, QUOTA, type State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import { familyOf, isFamily } from "../claude/models.ts";
import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { credentialFor } from "./credential.ts";
import { inquire, type Probed } from "./inquiry.ts";

/** Probes one circuit and records the result. With `force`, waits its turn and ignores the timing. */
export function probeCircuit(
  settings: Settings,
  { key, account, force = false }: { key: string; account: Account; force?: boolean },
): Promise<Probed> {
  return inquire(settings, {
    topic: key,
    account,
    wait: force,
    models({ circuits }) {
      const circuit = circuits.find((circuit) => keyOf(circuit) === key);
      if (!circuit || !(force || isProbeDue(circuit, now(), settings.probeSeconds))) return [];
      const { model, probe_model } = circuit;
      // An answer from another family would prove nothing, and the default may be one by now.
      const isLimit = circuit.reason === QUOTA || isFamily(model);
      if (model && isLimit && familyOf(probe_model) !== model) return [model];
      // The call that opened it may have named a model that does not exist.
      return model === null && probe_model !== null ? [probe_model, null] : [probe_model];
    },
    conclude: ({ result, model }) => [{
      type: "probed",
      caller: { account: account.id, model },
      key,
      result: result === "failed" || result === "unusable" ? "unclear" : result,
    }],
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
