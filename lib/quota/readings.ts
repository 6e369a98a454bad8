// Taking readings, from calls, probes and the status line, and alerting what they foretell.

import { noteNeed } from "../alert/needs.ts";
import { raise } from "../alert/outbox.ts";
import { HOUR, MINUTE, now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import { newsOf, runProbe } from "../circuit/probe.ts";
import { record } from "../circuit/record.ts";
import { blocking, type CircuitEvent } from "../circuit/state.ts";
import { type Account, storedLogin } from "../claude/account.ts";
import { type Reading, WINDOW_SECONDS } from "../claude/usage.ts";
import type { Settings } from "../config/settings.ts";
import { JOB } from "../config/variables.ts";
import { alertedAt, alertedKeys, forgetAlerted, noteAlerted } from "../db/alerted.ts";
import { database } from "../db/database.ts";
import { callsSince } from "../db/history.ts";
import { endNeed } from "../db/needs.ts";
import { spendByJob } from "../db/totals.ts";
import { extraUsageAlert, forecastAlert } from "./alerts.ts";
import { type Quota, readQuota, readQuotas, storedQuota, updateQuota } from "./file.ts";
import { gaugesOf, runsOutEarly } from "./forecast.ts";
import { IN_USE_SECONDS, isReadingDue, type QuotaFacts, RECENT_SECONDS } from "./policy.ts";
import { isNews, sampleOf, type Series, withSample } from "./series.ts";

/** The windows are shared by all models, so the cheapest will do. */
export const GAUGE_MODEL = "haiku";

export function quotaFacts(settings: Settings, id: string, seconds = RECENT_SECONDS): QuotaFacts {
  const calls = callsSince(settings, id, now() - seconds);
  return { quota: readQuota(settings, id), calls, now: now() };
}

/** Until when these readings show that calls are billed as extra usage, or 0. */
function extraUntil(quota: Quota, readings: Reading[]): number {
  const extra = readings.find((reading) => reading.extra)?.extra;
  if (extra) {
    const guess = quota.extra_until > now() ? quota.extra_until : now() + WINDOW_SECONDS.five_hour;
    return extra.until && extra.until > now() ? extra.until : guess;
  }
  // A limit on one model shows in neither window, so only a full window's fall ends it early.
  const eased = readings.some(({ window, utilization }) =>
    utilization < 1 && (quota[window].findLast(({ at }) => at < now())?.utilization ?? 0) >= 1
  );
  return eased ? 0 : quota.extra_until;
}

/** Adds a call's readings to the account's series, and tells of extra usage and an early end. */
export function noteReadings(settings: Settings, id: string, readings: Reading[]): void {
  if (readings.length === 0) return;
  const stored = storedQuota(settings, id);
  const isKnown = ({ window, utilization, resetsAt }: Reading): boolean => {
    const last = stored[window].at(-1);
    return last?.utilization === utilization && last.resets_at === resetsAt &&
      Math.abs(now() - last.at) < 5 * MINUTE;
  };
  if (readings.every(isKnown) && extraUntil(stored, readings) === stored.extra_until) return;

  updateQuota(settings, id, (quota) => {
    const until = extraUntil(quota, readings);
    if (until > now() && quota.extra_until <= now()) {
      const account = { id, state: circuitStore(settings).read() };
      const alert = extraUsageAlert(account, until, Deno.env.get(JOB));
      raise(settings, alert);
      const listing = { kind: "account", command: "claude-quota-guard usage", until } as const;
      noteNeed(settings, `extra-usage ${id}`, { ...alert, listing });
    }
    if (until <= now()) endNeed(settings, `extra-usage ${id}`);
    Object.assign(quota, { extra_until: until, unreadable_at: 0 });
    forgetAlerted(settings, ...alertedKeys(settings, `no-effect ${id} `));
    for (const reading of readings) {
      const { window } = reading;
      quota[window] = withSample(quota[window], sampleOf(reading, now()));
    }
    foretell(settings, id, quota);
  });
}

/** Takes a reading by probe, if it is still `wanted` once it is our turn. */
export async function probeForReading(
  settings: Settings,
  account: Account,
  wanted: () => boolean,
): Promise<void> {
  if (settings.probeSeconds === 0) return;
  const { probe } = await runProbe(settings, {
    topic: `${account.id}/usage`,
    account,
    wait: true,
    models: (_, waited) => !waited && wanted() ? [GAUGE_MODEL] : [],
    eventsFor: (found) => newsOf(account, found),
  });
  if (!probe) return;
  const { result, observed } = probe;
  const readings = observed.flatMap((event) => event.type === "usage" ? event.readings : []);
  noteReadings(settings, account.id, readings);
  updateQuota(settings, account.id, (quota) => {
    quota.asked_at = now();
    if (result === "answered" && readings.length === 0) quota.unreadable_at = now();
  });
}

/** Raises the one alert a week that says that it will run out early. */
function foretell(settings: Settings, id: string, quota: Quota): void {
  const [key, reset] = [`forecast ${id}`, quota.seven_day.at(-1)?.resets_at ?? 0];
  const isTold = Math.abs(reset - (alertedAt(settings, key) ?? 0)) <= HOUR;
  if (isTold || !runsOutEarly(quota, now())) return;
  const week = gaugesOf(quota, now()).at(-1)!;
  const jobs = spendByJob(settings, { since: reset - WINDOW_SECONDS.seven_day, account: id });
  database(settings).write(() => {
    noteAlerted(settings, key, reset);
    raise(settings, forecastAlert({ id, state: circuitStore(settings).read() }, week, jobs));
  });
}

/** Adds what is new in the readings, and says whether anything was. */
export function addStatusLine(series: Series, readings: Reading[], at: number): boolean {
  const news = readings.filter((reading) =>
    isNews(series[reading.window], reading.window, sampleOf(reading, at))
  );
  if (news.length === 0) return false;
  for (const reading of readings) {
    const { window, utilization, resetsAt } = reading;
    // Both figures come from one response, so a new one vouches for the other that has not moved.
    const last = series[window].at(-1);
    const confirmed = last?.utilization === utilization && last.resets_at === resetsAt;
    if (!confirmed && !news.includes(reading)) continue;
    series[window] = withSample(series[window], sampleOf(reading, at));
  }
  return true;
}

export function storeStatusLine(
  settings: Settings,
  { id, name }: Account,
  readings: Reading[],
): void {
  updateQuota(settings, id, (quota: Quota) => {
    if (!addStatusLine(quota, readings, now())) return;
    Object.assign(quota, { name, used_at: now(), unreadable_at: 0 });
    forgetAlerted(settings, ...alertedKeys(settings, `no-effect ${id} `));
  });
}

/** Takes a reading if the account has just been used, and its last reading is stale. */
export async function refreshReading(settings: Settings, account: Account): Promise<void> {
  const caller = { account: account.id, model: GAUGE_MODEL };
  const isDue = (): boolean =>
    blocking(circuitStore(settings).read(), caller, now()).length === 0 &&
    isReadingDue(quotaFacts(settings, account.id, IN_USE_SECONDS));
  if (isDue()) await probeForReading(settings, account, isDue);
}

/** The circuit file warns of a window that is nearly full, and a status line does not write to it. */
async function passOnReadings(settings: Settings, id: string, quota: Quota): Promise<void> {
  const known = circuitStore(settings).read().accounts[id];
  const events = gaugesOf(quota, now())
    .filter(({ window, utilization, read_at }) => {
      const gauge = known?.usage[window];
      return utilization < 1 && read_at >= (gauge?.read_at ?? 0) &&
        utilization !== gauge?.utilization;
    })
    .map(({ window, utilization, resets_at, read_at }): CircuitEvent => {
      const readings = [{ window, utilization, resetsAt: resets_at }];
      return { type: "usage", account: id, readings, limited: false, readAt: read_at };
    });
  if (events.length === 0) return;
  const seen: CircuitEvent[] = known ? [] : [{ type: "seen", account: id, name: quota.name }];
  await record(settings, [...seen, ...events]);
}

/** The watchdog's part. `own` is the account of this process. The caller flushes alerts. */
export async function watchQuota(settings: Settings, own: Account): Promise<void> {
  for (const [id, stored] of Object.entries(circuitStore(settings).read().accounts)) {
    if (now() - stored.seen_at > IN_USE_SECONDS) continue;
    const account = id === own.id ? own : storedLogin(id, stored.name, stored.config_dir);
    if (account) await refreshReading(settings, account);
  }
  for (const [id, quota] of Object.entries(readQuotas(settings))) {
    await passOnReadings(settings, id, quota);
    foretell(settings, id, quota);
  }
}
