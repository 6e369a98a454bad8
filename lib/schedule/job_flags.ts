// A job's options as an entry holds them, and those that follow from its timing. Pure.

import { DAY, HOUR, MINUTE } from "../base/clock.ts";
import { parseDuration } from "../base/duration.ts";
import type { Parsed } from "../base/options.ts";
import { shellWord } from "../base/text.ts";
import { JOB_OPTIONS, type JobOptionName } from "../job/options.ts";
import { exactDuration, longestGap, type Timing } from "./timing.ts";

export type JobFlags = Parsed<JobOptionName>["options"];

/** The most that a duration takes. */
const LONGEST = 3650 * DAY;
/** Long enough for any five-hour limit to end. */
const SHORTEST_CATCH_UP = 6 * HOUR;

function catchUpSeconds(gap: number): number {
  return Math.max(SHORTEST_CATCH_UP, gap - MINUTE);
}

/** Such as `2d23h59m`. */
function inParts(seconds: number): string {
  const days = seconds - seconds % DAY;
  const hours = seconds % DAY - seconds % HOUR;
  return [days, hours, seconds % HOUR].filter(Boolean).map(exactDuration).join("");
}

/** The options that `schedule` adds to a new entry, unless they are given. */
export function defaultFlags(timing: Timing): JobFlags {
  const gap = Math.min(longestGap(timing), LONGEST);
  return { "catch-up": inParts(catchUpSeconds(gap)), "expect-every": exactDuration(gap) };
}

/** The options of an entry that were not chosen by a person, but followed from its timing. */
export function derivedNames(flags: JobFlags, timing: Timing | undefined): JobOptionName[] {
  const defaults = timing ? defaultFlags(timing) : {};
  return namesIn(defaults)
    .filter((name) => parseDuration(flags[name] ?? "") === parseDuration(defaults[name]!));
}

/** The job options among these, in the order of the help. */
export function namesIn(flags: JobFlags): JobOptionName[] {
  return (Object.keys(JOB_OPTIONS) as JobOptionName[]).filter((name) => flags[name] !== undefined);
}

export function flagWords(flags: JobFlags, names: JobOptionName[] = namesIn(flags)): string[] {
  return names.flatMap((name) => {
    const value = flags[name]!;
    if (value === "") return [`--${name}`];
    const apart = JOB_OPTIONS[name] === "value" && !value.startsWith("-");
    return apart ? [`--${name}`, value] : [`--${name}=${value}`];
  });
}

/** Arguments as a person would type them. */
export function typed(words: string[]): string {
  return words.map((word) => /^[\w=%.-]+$/.test(word) ? word : shellWord(word)).join(" ");
}
