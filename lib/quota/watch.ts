// Keeping the readings fresh, and telling what they foretell.

import { raise } from "../alert/outbox.ts";
import { HOUR, now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import { blocking } from "../circuit/state.ts";
import { type Account, storedLogin } from "../claude/account.ts";
import { WINDOW_SECONDS } from "../claude/usage.ts";
import type { Settings } from "../config/settings.ts";
import { readHistory } from "../history/read.ts";
import { spendByJob } from "../history/totals.ts";
import { forecastAlert } from "./alerts.ts";
import { IN_USE_SECONDS, isReadingDue } from "./claim.ts";
import { type Quota, readQuotas, updateQuota } from "./file.ts";
import { gaugesOf, runsOutEarly } from "./forecast.ts";
import { gatherFacts, probeForReading } from "./readings.ts";

/** Takes a reading if the account has just been used, and its last reading is stale. */
export async function refreshReading(settings: Settings, account: Account): Promise<void> {
  const caller = { account: account.id, model: "haiku" };
  const isDue = (): boolean =>
    blocking(circuitStore(settings).read(), caller, now()).length === 0 &&
    isReadingDue(gatherFacts(settings, account.id, IN_USE_SECONDS));
  if (isDue()) await probeForReading(settings, account, isDue);
}

function isForecastDue(quota: Quota): boolean {
  const reset = quota.seven_day.at(-1)?.resets_at ?? 0;
  return Math.abs(reset - quota.told_forecast) > HOUR && runsOutEarly(quota, now());
}

function tellForecast(settings: Settings, id: string): Promise<void> {
  return updateQuota(settings, id, async (quota, canSave) => {
    if (!isForecastDue(quota)) return;
    const week = gaugesOf(quota, now()).at(-1)!;
    quota.told_forecast = week.resets_at!;
    const start = week.resets_at! - WINDOW_SECONDS.seven_day;
    const calls = [...readHistory(settings, start, { anyOf: { account: id } })].flat();
    const alert = forecastAlert({ id, name: quota.name }, week, spendByJob(calls));
    await raise(settings, alert, { remembered: canSave });
  });
}

/** The watchdog's part. `own` is the account of this process. The caller flushes alerts. */
export async function watchQuota(settings: Settings, own: Account): Promise<void> {
  for (const [id, stored] of Object.entries(circuitStore(settings).read().accounts)) {
    if (now() - stored.seen_at > IN_USE_SECONDS) continue;
    const account = id === own.id ? own : storedLogin(id, stored.name, stored.config_dir);
    if (account) await refreshReading(settings, account);
  }
  for (const [id, quota] of Object.entries(readQuotas(settings))) {
    if (isForecastDue(quota)) await tellForecast(settings, id);
  }
}
