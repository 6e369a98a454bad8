// The stored readings, and what the circuit file adds to them.

import { DAY, now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import { openCircuits, QUOTA, type State } from "../circuit/state.ts";
import { windowNamedIn, WINDOWS } from "../claude/usage.ts";
import type { Settings } from "../config/settings.ts";
import { Stored } from "../db/database.ts";
import { type Series, withSample } from "./series.ts";

/** How long an account or a job is kept with no news of it. */
const FORGET_AFTER = 30 * DAY;

/** All that is known of one account's windows. */
export interface Quota extends Series {
  name: string;
  changed_at: number;
  /** When a status line last showed that the person was at work. */
  used_at: number;
  /** When a probe last asked for a reading, and when one was last answered without any. */
  asked_at: number;
  unreadable_at: number;
  /** Until when calls are billed as extra usage. */
  extra_until: number;
  /** When and why each job was last held back or, with `--spare`, let through. */
  decided: Record<string, { at: number; why: string; held: boolean }>;
}

export function newQuota(name = ""): Quota {
  const times = { changed_at: 0, used_at: 0, asked_at: 0, unreadable_at: 0, extra_until: 0 };
  return { name, five_hour: [], seven_day: [], decided: {}, ...times };
}

function readingsStore(settings: Settings): Stored<{ accounts: Record<string, Quota> }> {
  return new Stored(settings, "readings", () => ({ accounts: {} }));
}

/** Every probe leaves its readings in the circuit file, whatever it was made for. */
function addGauges(quota: Quota, state: State, id: string): void {
  for (const window of WINDOWS) {
    const gauge = state.accounts[id]?.usage[window];
    if (!gauge || gauge.read_at <= (quota[window].at(-1)?.at ?? 0)) continue;
    const { read_at: at, utilization, resets_at } = gauge;
    quota[window] = withSample(quota[window], { at, utilization, resets_at });
  }
}

/** A limit message brings no figure, but its window is full for as long as its circuit is open. */
function addLimits(quota: Quota, state: State, id: string): void {
  for (const circuit of openCircuits(state, now())) {
    if (circuit.account !== id || circuit.reason !== QUOTA || circuit.model !== null) continue;
    const window = windowNamedIn(circuit.detail);
    if (!window) continue;
    const last = quota[window].at(-1);
    const at = Math.max(circuit.opened_at, last?.at ?? 0);
    const known = last?.resets_at && last.resets_at > now() ? last.resets_at : null;
    const resets_at = circuit.resets_at ?? known;
    quota[window] = withSample(quota[window], { at, utilization: 1, resets_at });
  }
}

/** Each account's quota, by its id. Writes nothing. */
export function readQuotas(
  settings: Settings,
  state: State = circuitStore(settings).read(),
): Record<string, Quota> {
  const { accounts } = readingsStore(settings).read();
  for (const [id, { name }] of Object.entries(state.accounts)) {
    const quota = accounts[id] ??= newQuota();
    quota.name = name;
    addGauges(quota, state, id);
    addLimits(quota, state, id);
  }
  return accounts;
}

export function readQuota(settings: Settings, id: string, state?: State): Quota {
  return readQuotas(settings, state)[id] ?? newQuota();
}

/** An account's record as the database alone has it. */
export function storedQuota(settings: Settings, id: string): Quota {
  return readingsStore(settings).read().accounts[id] ?? newQuota();
}

/** Lets `change` alter an account's quota, in a transaction. */
export function updateQuota(settings: Settings, id: string, change: (quota: Quota) => void): void {
  readingsStore(settings).update(({ accounts }) => {
    const state = circuitStore(settings).read();
    const quota = accounts[id] ??= newQuota();
    quota.name = state.accounts[id]?.name ?? quota.name;
    quota.changed_at = now();
    addGauges(quota, state, id);
    change(quota);
    for (const [label, { at }] of Object.entries(quota.decided)) {
      if (now() - at > FORGET_AFTER) delete quota.decided[label];
    }
    for (const [other, { changed_at }] of Object.entries(accounts)) {
      if (now() - changed_at > FORGET_AFTER) delete accounts[other];
    }
  });
}
