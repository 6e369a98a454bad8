// The one alert a week that says it will run out early.

import { raise } from "../alert/outbox.ts";
import { HOUR, now } from "../base/clock.ts";
import { WINDOW_SECONDS } from "../claude/usage.ts";
import type { Settings } from "../config/settings.ts";
import { callsSince } from "../history/read.ts";
import { SpendByJob } from "../history/totals.ts";
import { forecastAlert } from "./alerts.ts";
import type { Quota } from "./file.ts";
import { gaugesOf, runsOutEarly } from "./forecast.ts";

export function isForecastDue(quota: Quota): boolean {
  const reset = quota.seven_day.at(-1)?.resets_at ?? 0;
  return Math.abs(reset - quota.told_forecast) > HOUR && runsOutEarly(quota, now());
}

/** Raises the alert if it is due. Call it while updating the quota. */
export async function foretell(
  settings: Settings,
  { id, quota, canSave }: { id: string; quota: Quota; canSave: boolean },
): Promise<void> {
  if (!isForecastDue(quota)) return;
  const week = gaugesOf(quota, now()).at(-1)!;
  quota.told_forecast = week.resets_at!;
  const spend = new SpendByJob();
  const start = week.resets_at! - WINDOW_SECONDS.seven_day;
  for (const call of callsSince(settings, id, start)) spend.add(call);
  const alert = forecastAlert({ id, name: quota.name }, week, spend.ranked());
  await raise(settings, alert, { remembered: canSave });
}
