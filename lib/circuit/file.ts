// The circuit file. The classic guard's six keys sum up our own, which lie beside them.

import * as v from "valibot";
import { now } from "../base/clock.ts";
import { JsonFile } from "../base/json_file.ts";
import type { Settings } from "../config/settings.ts";
import {
  accountShape,
  type Circuit,
  circuitShape,
  EVERY_ACCOUNT,
  isOpen,
  newAccount,
  newCircuit,
  openCircuits,
  QUOTA,
  REPEATED,
  type State,
} from "./state.ts";

const time = v.nullish(v.number(), 0);

const fileShape = v.looseObject({
  version: v.optional(v.number()),
  consecutive_failures: v.optional(v.array(v.number()), () => []),
  last_success: time,
  open_until: time,
  opened_at: time,
  reason: v.nullish(v.string(), null),
  circuits: v.optional(v.array(circuitShape), () => []),
  accounts: v.optional(v.record(v.string(), accountShape), () => ({})),
});

interface ClassicKeys {
  consecutive_failures: number[];
  last_success: number;
  open_until: number;
  opened_at: number;
  reason: string | null;
  version: 1;
}

function allFailures(state: State): number[] {
  return Object.values(state.accounts).flatMap(({ failures }) => failures).sort((a, b) => a - b);
}

function classicKeys(state: State, now: number): ClassicKeys {
  const last = openCircuits(state, now).find(({ model }) => model === null);
  return {
    consecutive_failures: allFailures(state),
    last_success: state.last_success,
    open_until: last?.open_until ?? 0,
    opened_at: last?.opened_at ?? 0,
    reason: last?.reason ?? null,
    version: 1,
  };
}

/** Where the six keys disagree with ours, the classic guard or a person wrote them later. */
export function decodeState(json: unknown, now: number): State {
  const { version: _, consecutive_failures, open_until, opened_at, reason, ...file } = v.parse(
    fileShape,
    json,
  );
  const { last_success, circuits, accounts, ...unknown } = file;
  const state: State = { last_success, circuits, accounts, unknown };

  if (String(consecutive_failures) !== String(allFailures(state))) {
    for (const account of Object.values(accounts)) account.failures = [];
    accounts[EVERY_ACCOUNT] = { ...newAccount("every account"), failures: consecutive_failures };
  }
  const wide = circuits.filter(({ model }) => model === null);
  if (wide.some((circuit) => circuit.open_until === open_until)) return state;
  for (const circuit of wide) {
    if (isOpen(circuit, now) && circuit.open_until > open_until) circuit.open_until = now;
  }
  if (open_until > now) {
    const manual = reason !== QUOTA && reason !== REPEATED;
    const fields = { account: EVERY_ACCOUNT, model: null, reason: reason ?? "manual" };
    state.circuits = [
      ...circuits.filter((other) => other.account !== EVERY_ACCOUNT || other.manual !== manual),
      { ...newCircuit({ ...fields, opened_at, open_until }), manual },
    ];
  }
  return state;
}

export function encodeState(state: State, now: number): object {
  const { unknown, circuits, accounts } = state;
  return { ...unknown, ...classicKeys(state, now), circuits, accounts };
}

export function circuitStore({ paths }: Settings): JsonFile<State> {
  return new JsonFile(paths.circuit, {
    decode: (json) => decodeState(json, now()),
    encode: (state) => encodeState(state, now()),
  });
}

/** What `--status` prints. It only ever gains fields. */
export function statusJson(state: State, now: number): object {
  const keys = classicKeys(state, now);
  return {
    ...keys,
    is_open: keys.open_until > now,
    remaining_seconds: Math.max(0, keys.open_until - now),
    circuits: openCircuits(state, now).map((circuit) => ({
      reason: circuit.reason,
      model: circuit.model,
      open_until: circuit.open_until,
      opened_at: circuit.opened_at,
      remaining_seconds: circuit.open_until - now,
      resets_at: circuit.resets_at,
      account: circuit.account,
      account_name: accountName(state, circuit.account),
      manual: circuit.manual,
      detail: circuit.detail,
    })),
  };
}

export function accountName(state: State, id: string): string {
  return id === EVERY_ACCOUNT ? "every account" : state.accounts[id]?.name ?? id;
}

/** What a circuit stops, as in `all models, default login`. */
export function describeScope(state: State, { model, account }: Circuit): string {
  return `${model ?? "all models"}, ${accountName(state, account)}`;
}
