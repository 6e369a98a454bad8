// The rules of --spare and --yield-at. Pure.

import { HOUR, MINUTE } from "../base/clock.ts";
import { type Window, WINDOW_NAMES, WINDOW_SECONDS } from "../claude/usage.ts";
import type { Estimate } from "./estimate.ts";
import { percent } from "./series.ts";

/** How far under an even pace the week stays, and for how long before the reset that dwindles. */
const CUSHION = 0.12;
const CUSHION_SECONDS = 10 * HOUR;
/** A 5-hour window begins with its first call, so at an even pace no call could be the first. */
const HEAD_START = 0.2;
/** Readings are whole percents, and may be half an hour old. */
const NEVER_SPARE: Record<Window, number> = { five_hour: 0.1, seven_day: 0.02 };

export interface Decision {
  /** Absent if the work may go ahead. */
  hold?: { reason: "yield" | "no-spare"; until: number };
  /** One line for a person. */
  why: string;
}

/** How full spare work may make a window that resets in `left` seconds. */
export function spareLine(window: Window, left: number): number {
  const evenPace = 1 - Math.min(1, left / WINDOW_SECONDS[window]);
  const line = window === "five_hour"
    ? evenPace + HEAD_START
    : evenPace - CUSHION * Math.min(1, left / CUSHION_SECONDS);
  return Math.max(0, Math.min(line, 1 - NEVER_SPARE[window]));
}

function fits({ window, used, share, resetsAt }: Estimate, time: number): boolean {
  if (window === "five_hour" && used === 0) return true;
  // With no reset there is no pace, and half is kept back.
  return used + share <= (resetsAt === null ? 0.5 : spareLine(window, resetsAt - time));
}

/** When the line will have risen far enough if nothing more is used, or else the reset. */
function fitsAt(estimate: Estimate, now: number): number {
  const end = estimate.resetsAt ?? now + HOUR;
  let time = now;
  while (time < end && !fits(estimate, time)) time += 10 * MINUTE;
  return Math.min(time, end);
}

function describe({ window, used, share, resetsAt }: Estimate, now: number): string {
  const line = resetsAt === null ? 0.5 : spareLine(window, resetsAt - now);
  const [sum, step] = [used, share].map((part) => Math.round(part * 1000) / 10);
  return `${WINDOW_NAMES[window]} ${sum}% + ${step}% a run, spare up to ${percent(line)} now`;
}

/** Spare work goes ahead while, with its own share, it leaves every window under its line. */
export function decideSpare(estimates: Estimate[], now: number): Decision {
  const [worst] = estimates.filter((estimate) => !fits(estimate, now))
    .map((estimate) => ({ estimate, until: fitsAt(estimate, now) }))
    .sort((a, b) => b.until - a.until);
  if (!worst) {
    return { why: estimates.length > 0 ? describe(estimates.at(-1)!, now) : "no reading" };
  }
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
