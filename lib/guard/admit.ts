import { blocking, type Caller, type Circuit, type State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import { now } from "../system/clock.ts";
import type { Settings } from "../system/settings.ts";
import { oneLine } from "../system/text.ts";
import { runDueProbes } from "./recovery.ts";

export const REFUSED = 75;

export interface Admission {
  /** The circuit in the way, if there is one. */
  circuit?: Circuit;
  /** The model to run on instead, when the circuit stops only another. */
  fallback?: string;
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

/** The fallback model, if there is one and no circuit stops it. */
export function usableFallback(
  state: State,
  account: string,
  settings: Settings,
): string | undefined {
  const model = settings.fallbackModel;
  return model && blocking(state, { account, model }, now()).length === 0 ? model : undefined;
}

/** Says whether a call may go ahead, after any probe that is due. */
export async function admit(
  settings: Settings,
  account: Account,
  model: string | null,
): Promise<Admission> {
  const caller: Caller = { account: account.id, model };
  const inTheWay = (state: State): Circuit[] => blocking(state, caller, now());
  const state = await runDueProbes(settings, account, (state) => worthProbing(inTheWay(state)));
  const [circuit] = inTheWay(state);
  return { circuit, fallback: circuit && usableFallback(state, account.id, settings) };
}

/** The fields that both kinds of refusal line share. */
export function refusalFields(reason: string, until: number, model?: string | null): string {
  const remaining = Math.max(0, Math.ceil(until - now()));
  return `reason=${oneLine(reason)} remaining=${remaining}s${model ? ` model=${model}` : ""}`;
}
