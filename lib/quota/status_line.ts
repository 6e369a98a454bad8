// The readings that Claude Code hands to a status line. They cost no request.

import { now } from "../base/clock.ts";
import type { Account } from "../claude/account.ts";
import type { Reading } from "../claude/usage.ts";
import type { Settings } from "../config/settings.ts";
import { type Quota, updateQuota } from "./file.ts";
import { isNews, sampleOf, type Series, withSample } from "./series.ts";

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
    series[window] = withSample(series[window], window, sampleOf(reading, at));
  }
  return true;
}

export function storeStatusLine(
  settings: Settings,
  { id, name }: Account,
  readings: Reading[],
): Promise<void> {
  return updateQuota(settings, id, (quota: Quota) => {
    if (!addStatusLine(quota, readings, now())) return;
    Object.assign(quota, { name, used_at: now(), unreadable_at: 0, told_no_effect: [] });
  });
}
