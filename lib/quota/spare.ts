// The rules of --spare and --yield-at. Pure.

import { HOUR, MINUTE } from "../base/clock.ts";
import { type Window, WINDOW_NAMES, WINDOW_SECONDS } from "../claude/usage.ts";
import type { Estimate } from "./estimate.ts";
import { percent } from "./series.ts";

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
