import { flush } from "../../alert/outbox.ts";
import { localTime, now } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { circuitStore, describeScope } from "../../circuit/file.ts";
import { credentialFor, probeCircuit } from "../../circuit/probe.ts";
import {
  type Circuit,
  keyOf,
  lastsUntilMended,
  openCircuits,
  type State,
} from "../../circuit/state.ts";
import { type Account, currentAccount } from "../../claude/account.ts";
import type { Settings } from "../../config/settings.ts";
import { retryKey } from "../../gate/key_state.ts";
import { findChangedTrees } from "../../run/work_trees.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";
import { checkHealth } from "./health.ts";

export const definition = {
  name: "recover",
  summary: "Probe now, and close the circuits that answer",
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard recover

Probes every open circuit now, closes those that answer, says why the others
stay open, and then runs "health". Exits 1 if a circuit is still open or a check
is RED. A failed login or a lack of credit is probed even if its time is over.`;

/** Probes one circuit if that can be done, and says what came of it. */
async function recover(
  settings: Settings,
  { state, circuit, own }: { state: State; circuit: Circuit; own: Account },
): Promise<string> {
  const account = credentialFor(state, circuit, own);
  if (circuit.manual) return "still open: a pause from --open ends only with --reset";
  if (settings.probeSeconds === 0) return "still open: probes are off, so use --reset";
  if (!account) return "still open: run this where its credential is set";
  const key = keyOf(circuit);
  const probed = await probeCircuit(settings, { key, account, force: true });
  const after = probed.state.circuits.find((other) => keyOf(other) === key);
  if (!after) return "closed";
  const why = probed.probe?.detail ?? "another probe is under way";
  return `still open until ${localTime(after.open_until)}: ${why}`;
}

export function plan(_: Input, settings: Settings): Plan {
  return {
    scope: stateScope(settings),
    async run() {
      const [store, own] = [circuitStore(settings), await currentAccount()];
      const state = store.read();
      retryKey(settings);
      const open = openCircuits(state, now());
      // What `status` still lists must be put right by this, though its circuit's time is over.
      const lapsed = state.circuits.filter((it) => lastsUntilMended(it) && !open.includes(it));
      if (open.length + lapsed.length === 0) print("No circuit is open.");
      for (const circuit of [...open, ...lapsed]) {
        const result = await recover(settings, { state, circuit, own });
        print(`${circuit.reason} (${describeScope(state, circuit)}): ${result}`);
      }
      await findChangedTrees(settings);
      await flush(settings, { retryNow: true });
      print("");
      return await checkHealth(settings) || Number(openCircuits(store.read(), now()).length > 0);
    },
  };
}
