// How full each window is now, and when it will run out. Pure.

import { DAY, HOUR } from "../base/clock.ts";
import { type Window, WINDOW_SECONDS, WINDOWS } from "../claude/usage.ts";
import { currentSamples, isFresh, type Sample, type Series } from "./series.ts";

/** A pace is taken over at least this long, so that a window's first burst counts with its rest. */
const SHORTEST_SPAN: Record<Window, number> = { five_hour: HOUR, seven_day: DAY };
/** The least that a day to come is taken to use: half of an even pace. */
const MODEST_DAY = 1 / 14;
/** The rest that follows a working day. */
const NIGHT = 16 * HOUR;

export interface Gauge {
  window: Window;
  utilization: number;
  resets_at: number | null;
  read_at: number;
  stale: boolean;
  /** Null if the window will last until its reset. */
  runs_out_at: number | null;
}

/** The window's use per second so far. The time since its last sample counts as idle. */
export function meanPace({ utilization, resets_at }: Sample, window: Window, now: number): number {
  const elapsed = WINDOW_SECONDS[window] - ((resets_at ?? now) - now);
  return utilization / Math.max(elapsed, SHORTEST_SPAN[window]);
}

/** When the window filled, or will at its mean pace. */
function runsOutAt(samples: Sample[], window: Window, now: number): number | null {
  const { utilization, resets_at } = samples.at(-1)!;
  if (utilization >= 1) {
    return samples[samples.findLastIndex((sample) => sample.utilization < 1) + 1].at;
  }
  if (resets_at === null) return null;
  const at = Math.round(now + (1 - utilization) / meanPace(samples.at(-1)!, window, now));
  return at < resets_at ? at : null;
}

/** The windows that have a reading and have not reset since. */
export function gaugesOf(series: Series, now: number): Gauge[] {
  return WINDOWS.flatMap((window) => {
    const samples = currentSamples(series[window], now);
    if (samples.length === 0) return [];
    const { at, utilization, resets_at } = samples.at(-1)!;
    // A full window stays full until its reset.
    const stale = !isFresh(at, now) && utilization < 1;
    const runs_out_at = runsOutAt(samples, window, now);
    return [{ window, utilization, resets_at, read_at: at, stale, runs_out_at }];
  });
}

/** The week's use at a time, on straight lines from its start through its samples. */
export function weeklyUseAt(samples: Sample[], start: number, time: number): number {
  const before = samples.findLast(({ at }) => at <= time) ?? { at: start, utilization: 0 };
  const after = samples.find(({ at }) => at > time);
  if (!after) return before.utilization;
  const part = Math.max(0, time - before.at) / (after.at - before.at || 1);
  return before.utilization + part * (after.utilization - before.utilization);
}

/**
 * Whether it is clear that the week will run out a day or more early: at its mean pace, and also at
 * the pace of its days without the busiest.
 */
export function runsOutEarly(series: Series, now: number): boolean {
  const samples = currentSamples(series.seven_day, now);
  const last = samples.at(-1);
  if (!last?.resets_at || last.utilization >= 1) return false;
  const [start, early] = [last.resets_at - WINDOW_SECONDS.seven_day, last.resets_at - DAY];
  if (now - start < DAY || (runsOutAt(samples, "seven_day", now) ?? Infinity) > early) return false;

  const busiest = Math.max(
    ...samples.map(({ at, utilization }) => utilization - weeklyUseAt(samples, start, at - DAY)),
  );
  // A day that has begun counts with its night, since its work may be done already.
  const days = Math.min(Math.ceil((now - start) / DAY), (now - start + NIGHT) / DAY);
  const usualDay = Math.max(MODEST_DAY, days > 1 ? (last.utilization - busiest) / (days - 1) : 0);
  return last.utilization + usualDay * (early - now) / DAY >= 1;
}

export type AccountGauge = Gauge & { account: string; account_name: string };

/** The windows of every account, as the views' JSON gives them. They only ever gain fields. */
export function accountGauges(
  quotas: Record<string, Series & { name: string }>,
  now: number,
): AccountGauge[] {
  return Object.entries(quotas).flatMap(([account, quota]) =>
    gaugesOf(quota, now).map((gauge) => ({ account, account_name: quota.name, ...gauge }))
  );
}
