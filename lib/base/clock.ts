// Time: reading the clock, waiting, durations and local times.

import { attempt, UsageError } from "./errors.ts";

const SIMULATED = "CLAUDE_GUARD_NOW";
/** How often, in real seconds, a waiting process reads a clock that is kept in a file. */
const GLANCE_SECONDS = 0.025;

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;

function clockFile(): string | undefined {
  const setting = Deno.env.get(SIMULATED);
  return setting?.startsWith("/") ? setting : undefined;
}

/** The time that CLAUDE_GUARD_NOW sets: a Unix time, or the absolute path of a file that has one. */
export function simulatedTime(): number | undefined {
  const file = clockFile();
  const text = file ? attempt(() => Deno.readTextFileSync(file)) : Deno.env.get(SIMULATED);
  const value = Number(text?.trim() || NaN);
  return value >= 0 && value < 1e11 ? Math.floor(value) : undefined;
}

/** The time in Unix seconds. A simulated clock stands still, until `wait` or its file moves it. */
export function now(): number {
  return simulatedTime() ?? Math.floor(Date.now() / 1000);
}

/** setTimeout would load the runtime's Node layer, which takes 6 ms. */
function timerFor(seconds: number): AbortSignal {
  return AbortSignal.timeout(Math.min(Math.ceil(seconds * 1000), 2 ** 31 - 1));
}

/** Resolves after real time has passed, or as soon as `signal` aborts. */
export function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  const timer = timerFor(seconds);
  return new Promise((resolve) => {
    const wake = (): void => {
      timer.removeEventListener("abort", wake);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    timer.addEventListener("abort", wake);
    signal?.addEventListener("abort", wake);
    if (signal?.aborted) wake();
  });
}

/** Whether `work` ends within this time. The timer runs on, and `Deno.exit` does not wait for it. */
export function endsWithin(seconds: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    timerFor(seconds).addEventListener("abort", () => resolve(false));
    work.then(() => resolve(true), reject);
  });
}

/** Meanwhile FILE.PID holds `time`, which tells whoever moves the clock that we are asleep. */
async function waitForFile(file: string, time: number, signal?: AbortSignal): Promise<void> {
  const alarm = `${file}.${Deno.pid}`;
  attempt(() => Deno.writeTextFileSync(alarm, String(time)));
  while ((simulatedTime() ?? 0) < time && !signal?.aborted) await sleep(GLANCE_SECONDS, signal);
  attempt(() => Deno.removeSync(alarm));
}

/**
 * Lets time pass. A clock in a file is moved from outside. Any other simulated clock is moved on
 * by the time slept, for this process and its children.
 */
export async function wait(seconds: number, signal?: AbortSignal): Promise<void> {
  const [file, simulated] = [clockFile(), simulatedTime()];
  if (simulated === undefined) return await sleep(seconds, signal);
  if (file) return await waitForFile(file, simulated + seconds, signal);
  await sleep(seconds, signal);
  Deno.env.set(SIMULATED, String(now() + Math.round(seconds)));
}

/** Starts a stopwatch on the real clock. It reads in seconds, to the hundredth. */
export function stopwatch(): () => number {
  const start = Date.now();
  return () => Math.max(0, Math.round((Date.now() - start) / 10) / 100);
}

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

// Date does all of this without Intl, which takes several milliseconds to load.

function two(value: number): string {
  return String(value).padStart(2, "0");
}

/** The local calendar day, as `2027-01-06`. */
export function localDay(at: number): string {
  const date = new Date(at * 1000);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

/** The local time of day, as `05:01`. */
export function localClock(at: number): string {
  const date = new Date(at * 1000);
  return `${two(date.getHours())}:${two(date.getMinutes())}`;
}

/** A local time, as `Wed Jan 6 05:01`. */
export function localTime(at: number): string {
  const date = new Date(at * 1000);
  return `${date.toDateString().slice(0, 7)} ${date.getDate()} ${localClock(at)}`;
}

/** A time in the coming days, as `Wed 05:01`. A weekday alone would not tell a later one. */
export function comingTime(at: number, now: number): string {
  const time = localTime(at);
  return at - now < 6 * DAY ? `${time.slice(0, 3)} ${localClock(at)}` : time;
}

/** The zone's name or, where TZ is empty or a POSIX rule such as JST-9, its offset. */
export function localZone(): string {
  const zoned = attempt(() => Temporal.Now.zonedDateTimeISO());
  const minutes = -new Date().getTimezoneOffset();
  if (zoned?.offsetNanoseconds === minutes * 6e10 && zoned.timeZoneId !== "Etc/Unknown") {
    return zoned.timeZoneId;
  }
  const size = Math.abs(minutes);
  return size ? `${minutes < 0 ? "-" : "+"}${two(Math.floor(size / 60))}:${two(size % 60)}` : "UTC";
}

/** A local time with its zone, for a reader who may be elsewhere. */
export function zonedTime(at: number): string {
  return `${localTime(at)} (${localZone()})`;
}
