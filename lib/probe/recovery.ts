import { circuitStore } from "../circuit/file.ts";
import { isProbeDue } from "../circuit/probe_timing.ts";
import { type Circuit, keyOf, type State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import { now } from "../base/clock.ts";
import { tryLockOrDoWithout, waitForLock } from "../store/lock.ts";
import type { Settings } from "../config/settings.ts";
import { credentialFor } from "../call/admit.ts";
import { type Probe, probe, PROBE_SECONDS, probeLockPath } from "./probe.ts";
import { record } from "./record.ts";

export interface Probed {
  state: State;
  /** Absent if it was not probed after all: someone else was at it, or had just been. */
  probe?: Probe;
}

/** Probes one circuit and records the result. With `force`, waits its turn and ignores the timing. */
export async function probeCircuit(
  settings: Settings,
  { key, account, force = false }: { key: string; account: Account; force?: boolean },
): Promise<Probed> {
  const path = probeLockPath(settings, key);
  using lock = force
    ? await waitForLock(path, PROBE_SECONDS + 10).catch(() => undefined)
    : tryLockOrDoWithout(path);
  const state = circuitStore(settings).read();
  const circuit = state.circuits.find((circuit) => keyOf(circuit) === key);
  if (!lock || !circuit || !(force || isProbeDue(circuit, now(), settings.probeSeconds))) {
    return { state };
  }

  const caller = { account: account.id, model: circuit.probe_model };
  let found = await probe(settings, account, caller.model);
  // The call that opened it may have named a model that does not exist.
  if (found.result === "unusable" && circuit.model === null && caller.model !== null) {
    caller.model = null;
    found = await probe(settings, account, null);
  }
  const result = found.result === "failed" || found.result === "unusable"
    ? "unclear"
    : found.result;
  return {
    state: await record(settings, [...found.observed, { type: "probed", caller, key, result }]),
    probe: found,
  };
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
