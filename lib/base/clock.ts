import { attempt } from "./errors.ts";

const SIMULATED = "CLAUDE_GUARD_NOW";
/** How often, in real seconds, a waiting process reads a clock that is kept in a file. */
const GLANCE_SECONDS = 0.01;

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
