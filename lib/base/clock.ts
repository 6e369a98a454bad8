const SIMULATED = "CLAUDE_GUARD_NOW";

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;

/** The time that CLAUDE_GUARD_NOW sets, if it holds a Unix time. */
export function simulatedTime(): number | undefined {
  const value = Number(Deno.env.get(SIMULATED)?.trim() || NaN);
  return value >= 0 && value < 1e11 ? Math.floor(value) : undefined;
}

/** The time in Unix seconds. A simulated clock stands still, except during `wait`. */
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

/** Sleeps, and moves a simulated clock on by as much, for this process and its children. */
export async function wait(seconds: number, signal?: AbortSignal): Promise<void> {
  await sleep(seconds, signal);
  const simulated = simulatedTime();
  if (simulated !== undefined) Deno.env.set(SIMULATED, String(simulated + Math.round(seconds)));
}

/** Starts a stopwatch on the real clock. It reads in seconds, to the hundredth. */
export function stopwatch(): () => number {
  const start = Date.now();
  return () => Math.max(0, Math.round((Date.now() - start) / 10) / 100);
}
