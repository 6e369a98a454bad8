// The three ways to run a program: in our place, supervised, and as a helper.

import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { Reaper } from "./reaper.ts";
import { ALL_SIGNALS, catchNextStop, deathBy, type Exit, listen, stopSignal } from "./signals.ts";
import { type ChildOptions, type Finished, start } from "./start.ts";

export type { Environment } from "./environment.ts";
export type { ChildOptions, Finished } from "./start.ts";

const STOPPED = { code: 143, signal: "SIGTERM", endedBy: "stop" } as const;
/** How long a reader that has stalled may hold up a run that was told to end. */
const LAST_OUTPUT_SECONDS = 1;
const NEVER = new Promise<void>(() => {});

export interface SupervisedOptions extends ChildOptions {
  timeoutSeconds?: number;
  /** How much of the time so far does not count towards the timeout. */
  excusedSeconds?(): number;
  stop?: AbortSignal;
  /** What it gives is disposed of when the program has ended. */
  onStart?(process: Deno.ChildProcess): Promise<Disposable>;
}

/**
 * Runs a program in our place: it keeps our group and terminal, and gets the signals that we get.
 * From here on, a stop leaves us the time to record it, and no other program starts in our place.
 */
export async function runInPlace(command: string[], options: ChildOptions): Promise<Finished> {
  const stopped = stopSignal();
  if (stopped) return { stdout: "", stderr: "", ...deathBy(stopped), endedBy: "stop" };
  const forwarding = listen(ALL_SIGNALS, (signal) => {
    if ("process" in child) attempt(() => child.process.kill(signal));
  });
  const reaper = new Reaper();
  const child = start(command, { ...options, asUsers: true }, { reaper, detached: false });
  const exit = "process" in child ? await child.process.status : child;
  forwarding[Symbol.dispose]();
  using late = catchNextStop();
  await reaper.finish();
  if (!("process" in child)) return child;

  const told = stopSignal() && exit.code !== 0 ? Promise.resolve() : sleepUntil(late.signal);
  const result = await child.collect(told.then(() => sleep(LAST_OUTPUT_SECONDS)));
  // Without our queue, it would still have been writing when it was stopped.
  const cutOff = result.lostOutput === "reader-stalled";
  return cutOff ? { ...result, ...deathBy(stopSignal()!), endedBy: "stop" } : result;
}

function sleepUntil(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    signal.addEventListener("abort", () => resolve());
  });
}

/** Runs a program in a group of its own. A timeout, a stop or our own death ends its whole tree. */
export async function runSupervised(
  command: string[],
  options: SupervisedOptions,
): Promise<Finished> {
  const { timeoutSeconds = Infinity, stop, onStart } = options;
  if (stop?.aborted) return { stdout: "", stderr: "", ...STOPPED };
  const reaper = new Reaper();
  const child = start(command, options, { reaper, detached: true });
  if (!("process" in child)) return await reaper.finish(), child;
  const finished = new AbortController();
  const cutOff = deadline(
    () => timeoutSeconds + (options.excusedSeconds?.() ?? 0),
    AbortSignal.any([finished.signal, ...stop ? [stop] : []]),
  );
  using _started = await onStart?.(child.process);
  const exited = await Promise.race([child.process.status, cutOff]);
  const endedBy = stop?.aborted && !exited?.success ? "stop" : exited ? undefined : "timeout";
  if (endedBy) reaper.reap();
  await reaper.finish();
  const result = await child.collect(
    cutOff.then(() =>
      stop?.aborted || endedBy ? sleep(LAST_OUTPUT_SECONDS, finished.signal) : NEVER
    ),
  );
  finished.abort();
  // Without our queue, it would still have been writing when it was stopped.
  if (!endedBy && result.lostOutput === "reader-stalled") return { ...result, ...STOPPED };
  return { ...result, endedBy };
}

/** Like `sleep`, but for a time that may grow, and of any length: one timer lasts 24 days at most. */
async function deadline(seconds: () => number, signal: AbortSignal): Promise<void> {
  for (let slept = 0, left; !signal.aborted && (left = seconds() - slept) > 0;) {
    const nap = Math.min(left, 1e6);
    await sleep(nap, signal);
    slept += nap;
  }
}

/** Runs a helper program with a time limit, and keeps its output. Never throws. */
export function runHelper(
  command: string[],
  options: Omit<SupervisedOptions, "output"> = {},
): Promise<Finished> {
  return runSupervised(command, { timeoutSeconds: 30, ...options, output: "capture" });
}

/** How a process ended, in plain words. */
export function describeExit({ code, signal, endedBy }: Exit & Partial<Finished>): string {
  if (endedBy === "timeout") return "timed out";
  return signal ? `killed by ${signal}` : `exit ${code}`;
}
