// The readings file, and what the circuit file adds to it.

import * as is from "../store/shape.ts";
import { DAY, now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import { openCircuits, QUOTA, type State } from "../circuit/state.ts";
import { windowNamedIn, WINDOWS } from "../claude/usage.ts";
import type { Settings } from "../config/settings.ts";
import { Store } from "../store/store.ts";
import { withSample } from "./series.ts";

/** How long an account or a job is kept with no news of it. */
const FORGET_AFTER = 30 * DAY;

const time = is.or(is.number, 0);
const samples = is.array(
  is.object({ at: is.number, utilization: is.number, resets_at: is.nullable(is.number) }),
);

const quotaShape = is.object({
  name: is.or(is.string, ""),
  five_hour: samples,
  seven_day: samples,
  changed_at: time,
  /** When a status line last showed that the person was at work. */
  used_at: time,
  /** When a probe last asked for a reading, and when one was last answered without any. */
  asked_at: time,
  unreadable_at: time,
  /** Until when calls are billed as extra usage. */
  extra_until: time,
  /** The reset of the last week whose forecast was told. */
  told_forecast: time,
  /** The jobs that were told that no reading can be had. */
  told_no_effect: is.array(is.string),
  /** When and why each job was last held back or, with `--spare`, let through. */
  decided: is.record(is.object({ at: is.number, why: is.string, held: is.boolean })),
});
const fileShape = is.object({ accounts: is.record(quotaShape) });

/** All that is known of one account's windows. */
export type Quota = ReturnType<typeof quotaShape>;

export function newQuota(name = ""): Quota {
  return quotaShape({ name });
}

function readingsStore({ paths }: Settings): Store<ReturnType<typeof fileShape>> {
  return new Store(paths.readings, { decode: fileShape });
}

/** Every probe leaves its readings in the circuit file, whatever it was made for. */
function addGauges(quota: Quota, state: State, id: string): void {
  for (const window of WINDOWS) {
    const gauge = state.accounts[id]?.usage[window];
    if (!gauge || gauge.read_at <= (quota[window].at(-1)?.at ?? 0)) continue;
    const { read_at: at, utilization, resets_at } = gauge;
    quota[window] = withSample(quota[window], window, { at, utilization, resets_at });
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
    quota[window] = withSample(quota[window], window, { at, utilization: 1, resets_at });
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

/** An account's record as the readings file alone has it. */
export function storedQuota(settings: Settings, id: string): Quota {
  return readingsStore(settings).read().accounts[id] ?? newQuota();
}

/** Lets `change` alter an account's quota under the lock. It is told if that cannot be saved. */
export async function updateQuota(
  settings: Settings,
  id: string,
  change: (quota: Quota, canSave: boolean) => void | Promise<void>,
): Promise<void> {
  await readingsStore(settings).tryUpdate(async ({ accounts }, canSave) => {
    const state = circuitStore(settings).read();
    const quota = accounts[id] ??= newQuota();
    quota.name = state.accounts[id]?.name ?? quota.name;
    quota.changed_at = now();
    addGauges(quota, state, id);
    await change(quota, canSave);
    for (const [label, { at }] of Object.entries(quota.decided)) {
      if (now() - at > FORGET_AFTER) delete quota.decided[label];
    }
    for (const [other, { changed_at }] of Object.entries(accounts)) {
      if (now() - changed_at > FORGET_AFTER) delete accounts[other];
    }
  });
}
