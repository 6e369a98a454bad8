import { MINUTE } from "../base/clock.ts";
import { type Circuit, QUOTA } from "./state.ts";

/** When the circuit is next to be probed. Infinity if never. */
export function nextProbe(circuit: Circuit, now: number, probeSeconds: number): number {
  if (circuit.manual || probeSeconds === 0) return Infinity;
  const clockWentBack = now < circuit.probed_at - 5;
  if (clockWentBack) return now;
  const backOff = Math.min(MINUTE * 2 ** circuit.failed_probes, 5 * MINUTE);
  return circuit.probed_at + (circuit.reason === QUOTA ? probeSeconds : backOff);
}

export function isProbeDue(circuit: Circuit, now: number, probeSeconds: number): boolean {
  return nextProbe(circuit, now, probeSeconds) <= now;
}

/**
 * Of the circuits in a caller's way, those worth a probe. A manual pause makes every probe moot,
 * and a circuit on all models makes moot the probe of one.
 */
export function worthProbing(circuits: Circuit[]): Circuit[] {
  if (circuits.some(({ manual }) => manual)) return [];
  const wide = circuits.filter(({ model }) => model === null);
  return wide.length > 0 ? wide : circuits;
}
