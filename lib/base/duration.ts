import { DAY, HOUR, MINUTE } from "./clock.ts";
import { UsageError } from "./errors.ts";

const UNITS: [string[], number][] = [
  [["ms"], 0.001],
  [["s", "sec", "secs", "second", "seconds"], 1],
  [["m", "min", "mins", "minute", "minutes"], MINUTE],
  [["h", "hr", "hrs", "hour", "hours"], HOUR],
  [["d", "day", "days"], DAY],
  [["w", "week", "weeks"], 7 * DAY],
];
const PART = /(\d+(?:\.\d+)?)\s*([a-z]+)\s*/gy;
const LONGEST = 3650 * DAY;

/** The seconds in `90`, `90s`, `1.5h`, `1h30m` or `2 days`; undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  const typed = text.trim().toLowerCase();
  if (typed.length > 40) return undefined;
  const spelled = /^[\d.]+$/.test(typed) ? `${typed}s` : typed;
  let [seconds, read] = [0, 0];
  for (const [part, amount, unit] of spelled.matchAll(PART)) {
    seconds += Number(amount) * (UNITS.find(([names]) => names.includes(unit))?.[1] ?? NaN);
    read += part.length;
  }
  return read > 0 && read === spelled.length && seconds <= LONGEST ? seconds : undefined;
}

/** Like `parseDuration`, but a bad value is a usage error that names `what`. */
export function requireDuration(what: string, text: string): number {
  const seconds = parseDuration(text);
  if (seconds !== undefined) return seconds;
  throw new UsageError(
    `Cannot read ${what} "${text}": use a duration such as 90s, 30m, 6h or 7d, up to ten years`,
  );
}

const PAIRS = [[DAY, "d", HOUR, "h"], [HOUR, "h", MINUTE, "m"], [MINUTE, "m", 1, "s"]] as const;

/** A duration in its two largest units, such as `2h 29m`. */
export function formatDuration(seconds: number): string {
  const whole = Math.max(0, Math.round(seconds) || 0);
  if (whole < MINUTE) return `${whole}s`;
  const [large, largeName, small, smallName] = PAIRS.find(([size]) => whole >= size)!;
  const rest = Math.floor(whole % large / small);
  return `${Math.floor(whole / large)}${largeName}${rest > 0 ? ` ${rest}${smallName}` : ""}`;
}
