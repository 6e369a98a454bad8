// The one owner of this process's signals. Once it listens for one, it listens until the end.

import { inherited } from "./inherited.ts";
import { endsWithin, sleep } from "../base/clock.ts";

/** How a process ended. After a signal, `code` is 128 plus its number. */
export interface Exit {
  code: number;
  signal: Deno.Signal | null;
}

type Handler = (signal: Deno.Signal) => void;

/** The signals that ask us to stop, and the status of a death by each. */
const STOP_CODES = { SIGHUP: 129, SIGINT: 130, SIGQUIT: 131, SIGTERM: 143 } as const;
type Stop = keyof typeof STOP_CODES;
export const STOPS = Object.keys(STOP_CODES) as Stop[];
export const USER_SIGNALS: Deno.Signal[] = ["SIGUSR1", "SIGUSR2"];
export const ALL_SIGNALS: Deno.Signal[] = [...STOPS, ...USER_SIGNALS];

/** Signals that we can die by. The runtime ignores SIGPIPE, and keeps some others for itself. */
const FATAL: Deno.Signal[] = [...STOPS, "SIGKILL", "SIGUSR2"];

/** The time left to record what has run, after a stop that nothing was listening for. */
const WIND_UP_SECONDS = 2;

/** A signal that whoever started us has blocked never arrives. */
const PENDING_SECONDS = 2;

const listeners = new Map<Deno.Signal, () => void>();
const handlers = new Set<{ signals: Deno.Signal[]; handle: Handler }>();
let stopped: Stop | undefined;

function isStop(signal: Deno.Signal): signal is Stop {
  return signal in STOP_CODES && !inherited().ignored.includes(signal);
}

function receive(signal: Deno.Signal): void {
  const listening = [...handlers].filter(({ signals }) => signals.includes(signal));
  if (isStop(signal)) {
    stopped ??= signal;
    if (listening.length === 0) sleep(WIND_UP_SECONDS).then(() => exitLike(deathBy(signal)));
  }
  for (const { handle } of listening) handle(signal);
}

/** Hands `signals` to `handle` until disposed of. After that, a stop gives us time to wind up. */
export function listen(signals: Deno.Signal[], handle: Handler): Disposable {
  // The runtime's first listener takes over the ignored signals too, and would die by them.
  for (
    const signal of [...inherited().ignored.filter((signal) => signal !== "SIGPIPE"), ...signals]
  ) {
    if (listeners.has(signal)) continue;
    listeners.set(signal, () => receive(signal));
    Deno.addSignalListener(signal, listeners.get(signal)!);
  }
  const handler = { signals, handle };
  handlers.add(handler);
  return { [Symbol.dispose]: () => void handlers.delete(handler) };
}

/**
 * Resolves once every signal that has reached us so far has been handled. The runtime hands them
 * over from another thread, in order, so this sends us a harmless one and waits for that.
 */
export async function handlePendingSignals(): Promise<void> {
  const handled = Promise.withResolvers<void>();
  using _listening = listen(["SIGWINCH"], () => handled.resolve());
  Deno.kill(Deno.pid, "SIGWINCH");
  await endsWithin(PENDING_SECONDS, handled.promise);
}

/** The first signal that asked us to stop, at any time since a call or a run began. */
export function stopSignal(): Deno.Signal | undefined {
  return stopped;
}

/** Turns the next stop into an abort, whose reason is the signal's name. */
export function catchNextStop(): Disposable & { signal: AbortSignal } {
  const stop = new AbortController();
  const listening = listen(STOPS, (signal) => isStop(signal) && stop.abort(signal));
  return { ...listening, signal: stop.signal };
}

/** Like `catchNextStop`, but already aborted if a stop has come before. */
export function catchStop(): Disposable & { signal: AbortSignal } {
  const next = catchNextStop();
  return stopped ? { ...next, signal: AbortSignal.abort(stopped) } : next;
}

/** How a process ends that dies by this stop signal. */
export function deathBy(signal: Deno.Signal): Exit {
  return { code: STOP_CODES[signal as Stop], signal };
}

/** Ends this process the way a child ended. */
export async function exitLike({ code, signal }: Exit): Promise<never> {
  if (signal && FATAL.includes(signal)) {
    const listener = listeners.get(signal);
    if (listener) Deno.removeSignalListener(signal, listener);
    Deno.kill(Deno.pid, signal);
    // The runtime takes the default action on another thread.
    await sleep(0.2);
  }
  Deno.exit(code);
}

/** Has a stop end the process at once, even in a probe. Others see that by its free lock. */
export function endAtOnceOnSignal(lastStep?: () => Promise<void>): Disposable {
  const stop = catchStop();
  async function end(): Promise<never> {
    await lastStep?.().catch(() => {});
    return exitLike(deathBy(stop.signal.reason));
  }
  if (stop.signal.aborted) end();
  stop.signal.addEventListener("abort", end);
  return stop;
}

// How this process ends if our own code fails from here on. Until something is committed, the
// user's command has neither started nor been refused, and can still be run.

type CommittedExit = () => Exit | Promise<Exit>;

let ending: CommittedExit | undefined;

export function commitTo(end: CommittedExit): void {
  ending = end;
}

export function committedEnding(): CommittedExit | undefined {
  return ending;
}

/** Runs the user's command by `run`, and is committed to its status from the moment it starts. */
export function committing<Ended extends Exit>(
  run: (onSpawn: (status: Promise<Exit>) => void) => Promise<Ended>,
): Promise<Ended> {
  const running: Promise<Ended> = run((status) => commitTo(() => running.catch(() => status)));
  return running;
}
