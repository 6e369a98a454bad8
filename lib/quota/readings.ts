import { circuitStore } from "../circuit/file.ts";
import type { Event } from "../circuit/machine.ts";
import { currentGauges, type Gauge, type State } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import { MINUTE, now } from "../base/clock.ts";
import { waitForLock } from "../store/lock.ts";
import type { Settings } from "../config/settings.ts";
import { probe, PROBE_SECONDS, probeLockPath } from "../probe/probe.ts";
import { record } from "../probe/record.ts";

const FRESH_SECONDS = 30 * MINUTE;
/** The windows are shared by all models, so the cheapest will do. */
const GAUGE_MODEL = "haiku";

function isFresh(at: number): boolean {
  return at <= now() + 5 && now() - at <= FRESH_SECONDS;
}

function freshGauges(state: State, { id }: Account): Gauge[] {
  return currentGauges(state.accounts[id], now()).map(([, gauge]) => gauge)
    .filter(({ read_at }) => isFresh(read_at));
}

/** How full the account's windows are, by readings up to 30 minutes old. None if none can be had. */
export async function readGauges(settings: Settings, account: Account): Promise<Gauge[]> {
  const store = circuitStore(settings);
  // An API key never gives a reading, so do not ask on every firing.
  const willDo = (state: State): boolean =>
    settings.probeSeconds === 0 || freshGauges(state, account).length > 0 ||
    isFresh(state.accounts[account.id]?.usage_asked_at ?? 0);
  let state = store.read();
  if (willDo(state)) return freshGauges(state, account);

  const path = probeLockPath(settings, `${account.id}/usage`);
  using _turn = await waitForLock(path, PROBE_SECONDS + 10).catch(() => undefined);
  state = store.read();
  if (willDo(state)) return freshGauges(state, account);
  const [caller, startedAt] = [{ account: account.id, model: GAUGE_MODEL }, now()];
  const { result, observed } = await probe(settings, account, GAUGE_MODEL);
  const events: Event[] = [...observed, { type: "usage-asked", account: account.id }];
  if (typeof result === "object") {
    events.push({ type: "outage", caller, startedAt, outage: result });
  }
  if (result === "answered") {
    events.push({ type: "answered", caller, startedAt, ours: true, inJob: true });
  }
  state = await record(settings, events);
  return freshGauges(state, account);
}
