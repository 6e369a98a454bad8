// How full the windows are between readings, and how much of them a job's next step takes. Pure.

import { median } from "../base/text.ts";
import { type Window, WINDOW_SECONDS, WINDOWS } from "../claude/usage.ts";
import type { CallRecord } from "../history/append.ts";
import { endOf, inSameWindow, isFresh, type Sample, type Series } from "./series.ts";

/** What a step is taken to need until readings have shown it. */
const FIRST_SHARE: Record<Window, number> = { five_hour: 0.1, seven_day: 0.015 };
/** An estimate that kept a job from ever running could never be corrected. */
const LARGEST_SHARE: Record<Window, number> = { five_hour: 0.5, seven_day: 0.1 };

export type Spend = Pick<CallRecord, "at" | "cost" | "job">;

export interface Estimate {
  window: Window;
  /** The last reading, and what our own calls have added since. */
  used: number;
  /** What the job's calls since a fresh reading are taken to add, until their rate is known. */
  assumed: number;
  /** What the job's next step will add. */
  share: number;
  resetsAt: number | null;
}

/** The dollars of the calls that ended after `from`, up to and at `to`. */
type Spent = (from: number, to: number) => number;

function spending(calls: Spend[], typical: number): Spent {
  const totals = [0];
  for (const { cost = typical } of calls) totals.push(totals.at(-1)! + cost);
  function upTo(time: number): number {
    let [low, high] = [0, calls.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (calls[middle].at <= time) low = middle + 1;
      else high = middle;
    }
    return totals[low];
  }
  return (from, to) => Math.max(0, upTo(to) - upTo(from));
}

/**
 * How far one dollar of our calls moves a window. The person's unseen use inflates some of the rises
 * between readings, so this is their median, weighted by the dollars in each.
 */
function sharePerDollar(
  samples: Sample[],
  spent: Spent,
): number | undefined {
  const rises = samples.slice(1).flatMap((sample, index) => {
    const before = samples[index];
    const dollars = spent(before.at, sample.at);
    const rise = sample.utilization - before.utilization;
    const telling = dollars > 0 && rise >= 0 && sample.utilization < 1;
    return telling && inSameWindow(before, sample) ? [{ dollars, rate: rise / dollars }] : [];
  }).sort((a, b) => a.rate - b.rate);
  let half = rises.reduce((sum, { dollars }) => sum + dollars, 0) / 2;
  return rises.find(({ dollars }) => (half -= dollars) <= 0)?.rate;
}

/** The window that holds `now`. One that has reset is empty, and weeks follow each other exactly. */
function carriedForward(last: Sample, window: Window, now: number): Sample {
  if (endOf(last) > now) return last;
  const length = WINDOW_SECONDS[window];
  if (window === "five_hour" || last.resets_at === null) {
    return { at: Math.max(endOf(last), now - length), utilization: 0, resets_at: null };
  }
  const start = now - (now - last.resets_at) % length;
  return { at: start, utilization: 0, resets_at: start + length };
}

/** `calls` are the account's recent ones. A window that was never read has no estimate. */
export function estimate(
  series: Series,
  calls: Spend[],
  { label, usualCost, now }: { label: string; usualCost?: number; now: number },
): Estimate[] {
  // Where no cost is known at all, every call counts the same.
  const typical = median(calls.flatMap(({ cost }) => cost ?? [])) ?? usualCost ?? 1;
  const spent = spending(calls, typical);
  const own = calls.filter(({ job }) => job === label);
  const cost = usualCost ?? median(own.map(({ cost = typical }) => cost));

  return WINDOWS.flatMap((window) => {
    const samples = series[window];
    if (samples.length === 0) return [];
    const known = samples.findLastIndex(({ at }) => at < (calls[0]?.at ?? Infinity));
    const rate = sharePerDollar(samples.slice(Math.max(0, known)), spent);
    const { at, utilization, resets_at } = carriedForward(samples.at(-1)!, window, now);
    const share = rate === undefined || cost === undefined ? FIRST_SHARE[window] : rate * cost;
    const unread = isFresh(at, now) ? own.filter((call) => call.at > at).length : 0;
    return [{
      window,
      used: utilization + (rate ?? 0) * spent(at, now),
      assumed: rate === undefined ? unread * FIRST_SHARE[window] : 0,
      share: Math.min(share, LARGEST_SHARE[window]),
      resetsAt: resets_at,
    }];
  });
}
