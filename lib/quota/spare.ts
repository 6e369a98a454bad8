// The rules of --spare and --yield-at. Pure.

import { HOUR, MINUTE } from "../base/clock.ts";
import { median } from "../base/text.ts";
import { type Window, WINDOW_NAMES, WINDOW_SECONDS, WINDOWS } from "../claude/usage.ts";
import type { CallRecord } from "../db/schema.ts";
import { endOf, inSameWindow, isFresh, percent, type Sample, type Series } from "./series.ts";

/** How far under an even pace the week stays, and for how long before the reset that dwindles. */
const CUSHION = 0.12;
const CUSHION_SECONDS = 10 * HOUR;
/** A 5-hour window begins with its first call, so at an even pace no call could be the first. */
const HEAD_START = 0.25;
/** Readings are whole percents, and may be half an hour old. */
const NEVER_SPARE: Record<Window, number> = { five_hour: 0.1, seven_day: 0.02 };

export interface Decision {
  /** Absent if the work may go ahead. */
  hold?: { reason: "yield" | "no-spare"; until: number };
  /** One line for a person. */
  why: string;
}

/** How full spare work may make a window at a time. With no reset there is no pace: half is kept. */
function spareLine({ window, resetsAt }: Estimate, time: number): number {
  if (resetsAt === null) return 0.5;
  const left = resetsAt - time;
  const evenPace = 1 - Math.min(1, left / WINDOW_SECONDS[window]);
  const line = window === "five_hour"
    ? evenPace + HEAD_START
    : evenPace - CUSHION * Math.min(1, left / CUSHION_SECONDS);
  return Math.max(0, Math.min(line, 1 - NEVER_SPARE[window]));
}

function fits(estimate: Estimate, time: number): boolean {
  const { window, used, share } = estimate;
  return (window === "five_hour" && used === 0) || used + share <= spareLine(estimate, time);
}

/** When the line will have risen far enough if nothing more is used, or else the reset. */
function fitsAt(estimate: Estimate, now: number): number {
  const end = estimate.resetsAt ?? now + HOUR;
  let time = now;
  while (time < end && !fits(estimate, time)) time += 10 * MINUTE;
  return Math.min(time, end);
}

function describe(estimate: Estimate, now: number): string {
  const { window, used, share } = estimate;
  const [step, line] = [Math.round(share * 1000) / 10, percent(spareLine(estimate, now))];
  const side = fits(estimate, now) ? "within" : "over";
  return `${WINDOW_NAMES[window]} ${
    percent(used)
  } + ${step}% a run is ${side} the ${line} pace line`;
}

/** Spare work goes ahead while, with its own share, it leaves every window under its line. */
export function decideSpare(known: Estimate[], now: number): Decision {
  // No reading comes for half an hour, in which a fast task list could fill a window.
  const estimates = known.map((one) => ({ ...one, used: one.used + one.assumed }));
  const [worst] = estimates.filter((estimate) => !fits(estimate, now))
    .map((estimate) => ({ estimate, until: fitsAt(estimate, now) }))
    .sort((a, b) => b.until - a.until);
  if (estimates.length === 0) return { why: "there is no reading to go by" };
  if (!worst) return { why: describe(estimates.at(-1)!, now) };
  return { hold: { reason: "no-spare", until: worst.until }, why: describe(worst.estimate, now) };
}

export function decideYield(estimates: Estimate[], mark: number): Decision | undefined {
  const [last] = estimates.filter(({ used }) => used >= mark)
    .sort((a, b) => (b.resetsAt ?? 0) - (a.resetsAt ?? 0));
  return last && {
    hold: { reason: "yield", until: last.resetsAt ?? 0 },
    why: `${WINDOW_NAMES[last.window]} ${percent(last.used)} used, yields at ${percent(mark)}`,
  };
}

// How full the windows are between readings, and how much of them a job's next step takes. Pure.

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
