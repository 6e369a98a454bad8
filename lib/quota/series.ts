// One window's readings over time, oldest first. Pure.

import { HOUR, MINUTE } from "../base/clock.ts";
import { type Reading, type Window, WINDOW_SECONDS } from "../claude/usage.ts";

/** An older reading is stale, and no probe follows another sooner. */
const FRESH_SECONDS = 30 * MINUTE;
/** Readings that come closer together than this replace the newest, and are not added to it. */
const SPACING = 25 * MINUTE;
/** At that spacing, more than a week, which the report draws. */
const MOST_SAMPLES = 420;

export interface Sample {
  at: number;
  utilization: number;
  resets_at: number | null;
}

export type Series = Record<Window, Sample[]>;

/** Only a window at its limit is 100%. */
export function percent(share: number): string {
  return `${Math.min(Math.round(share * 100), share < 1 ? 99 : Infinity)}%`;
}

export function isFresh(at: number, now: number): boolean {
  return at <= now + 5 && now - at <= FRESH_SECONDS;
}

/** When a sample stops telling anything. With no reset, it is trusted for the shorter window. */
export function endOf({ at, resets_at }: Sample): number {
  return resets_at ?? at + WINDOW_SECONDS.five_hour;
}

/** Whether no reset lies between two samples. Sources round the same reset differently. */
export function inSameWindow(earlier: Sample, later: Sample): boolean {
  if (earlier.resets_at === null || later.resets_at === null) return later.at < endOf(earlier);
  return Math.abs(earlier.resets_at - later.resets_at) < HOUR;
}

/** The samples of the window that the newest belongs to, if that has not reset since. */
export function currentSamples(samples: Sample[], now: number): Sample[] {
  const last = samples.at(-1);
  if (!last || endOf(last) <= now) return [];
  return samples.slice(samples.findLastIndex((sample) => !inSameWindow(sample, last)) + 1);
}

export function sampleOf({ utilization, resetsAt }: Reading, at: number): Sample {
  return { at, utilization, resets_at: resetsAt };
}

/** The series with one more sample. Those that it shows to be from a wrong clock are dropped. */
export function withSample(samples: Sample[], sample: Sample): Sample[] {
  const kept = samples.filter(({ at }) => at < sample.at);
  const [before, last] = [kept.at(-2), kept.at(-1)!];
  const crowded = before && last.at - before.at < SPACING && inSameWindow(before, sample);
  return [...crowded ? kept.slice(0, -1) : kept, sample].slice(-MOST_SAMPLES);
}

/**
 * Whether a status line's sample tells something new. Every open terminal redraws with the last
 * figures that it saw, however old, and within a window the true figure only rises.
 */
export function isNews(samples: Sample[], window: Window, sample: Sample): boolean {
  const left = endOf(sample) - sample.at;
  if (left <= 0 || left > WINDOW_SECONDS[window] + 24 * HOUR) return false;
  const current = currentSamples(samples, sample.at);
  const last = current.at(-1);
  if (!last || last.at > sample.at + HOUR) return true;
  if (!inSameWindow(last, sample)) return endOf(sample) > endOf(last);
  // A fall far below all that the window has shown is no echo, but a new plan or an early reset.
  const fell = !isFresh(last.at, sample.at) &&
    current.every(({ utilization }) => sample.utilization < utilization / 2);
  return sample.utilization > last.utilization || fell;
}
