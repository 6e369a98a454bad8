// The three ways to run a program: in our place, supervised, and as a helper.

import { sleep } from "../base/clock.ts";
import { attempt, messageOf } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { type Stream, warn, warnOutputLost, writeSome } from "../base/output.ts";
import { asInherited, type Environment, faithful, START_HINT, withRemovals } from "./inherited.ts";
import { Reaper } from "./reaper.ts";
import { handOver, isReaderGone, Relay } from "./relay.ts";
import { ALL_SIGNALS, catchNextStop, deathBy, type Exit, listen, stopSignal } from "./signals.ts";

const STOPPED = { code: 143, signal: "SIGTERM", endedBy: "stop" } as const;
/** How long a reader that has stalled may hold up a run that was told to end. */
const LAST_OUTPUT_SECONDS = 1;
const NEVER = new Promise<void>(() => {});

export interface InPlaceOptions extends ChildOptions {
  /** Aborting this sends it SIGTERM. */
  stop?: AbortSignal;
}

export interface SupervisedOptions extends ChildOptions {
  timeoutSeconds?: number;
  /** How much of the time so far does not count towards the timeout. */
  excusedSeconds?(): number;
  stop?: AbortSignal;
  /** What it gives is disposed of when the program has ended. */
  onStart?(process: Deno.ChildProcess): Disposable;
}

/**
 * Runs a program in our place: it keeps our group and terminal, and gets the signals that we get.
 * From here on, a stop leaves us the time to record it, and no other program starts in our place.
 */
export async function runInPlace(command: string[], options: InPlaceOptions): Promise<Finished> {
  const stopped = stopSignal();
  if (stopped) return { stdout: "", stderr: "", ...deathBy(stopped), endedBy: "stop" };
  const forwarding = listen(ALL_SIGNALS, (signal) => {
    if ("process" in child) attempt(() => child.process.kill(signal));
  });
  const reaper = new Reaper();
  const child = startChild(command, { ...options, asUsers: true }, { reaper, detached: false });
  options.stop?.addEventListener("abort", () => {
    if ("process" in child) attempt(() => child.process.kill("SIGTERM"));
  });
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
  const child = startChild(command, options, { reaper, detached: true });
  if (!("process" in child)) return await reaper.finish(), child;
  // `onStart` may block on the database, and were we killed meanwhile, the child would run on.
  await reaper.untilTold();
  const finished = new AbortController();
  const cutOff = deadline(
    () => timeoutSeconds + (options.excusedSeconds?.() ?? 0),
    AbortSignal.any([finished.signal, ...stop ? [stop] : []]),
  );
  using _started = onStart?.(child.process);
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

export interface ChildOptions {
  env?: Environment;
  cwd?: string;
  /** `inherit` hands over our own streams, `relay` passes them on, `capture` only keeps them. */
  output: "inherit" | "relay" | "capture";
  /** Text for its stdin. Otherwise it gets ours, or none if its output is captured. */
  input?: string | ReadableStream<Uint8Array>;
  observe?(chunk: Uint8Array, stream: Stream): void;
  /** Takes relayed output in place of our own streams, and says how much it took. */
  sink?(stream: Stream, bytes: Uint8Array): Promise<number>;
  /** Streams that are only kept, though the output is relayed. */
  withheld?: Stream[];
  keepBytes?: number;
  /** Called as soon as it has really started. */
  onSpawn?(status: Promise<Exit>): void;
  /** It is the user's program, and must start as it would without us. */
  asUsers?: boolean;
  /** Its stderr goes into its stdout, so that their order is kept. */
  joined?: boolean;
}

export interface Finished extends Exit {
  /** The tails of its streams. */
  stdout: string;
  stderr: string;
  /** Why we ended it, if we did. */
  endedBy?: "timeout" | "stop";
  /** Why some of its stdout went nowhere, if it did. */
  lostOutput?: "reader-gone" | "reader-stalled" | "write-failed";
}

interface Started {
  process: Deno.ChildProcess;
  /** Call after it has exited. Passes on the rest of its output, unless `giveUp` comes first. */
  collect(giveUp: Promise<void>): Promise<Finished>;
}

interface Supervision {
  reaper: Reaper;
  /** Whether it gets a group and session of its own. */
  detached: boolean;
}

function spawn(
  command: string[],
  options: ChildOptions,
  supervision: Supervision,
): Deno.ChildProcess {
  const { output, input } = options;
  const setup = [
    ...options.asUsers ? [...supervision.reaper.enrolment(), ...asInherited()] : [],
    ...options.joined ? ["exec 2>&1"] : [],
  ];
  const launch = faithful({ command, env: options.env ?? {}, cwd: options.cwd }, setup);
  const [program, ...args] = launch.command;
  const added = Object.entries(launch.env).filter(([, value]) => value !== undefined);
  const stdio = output === "inherit" ? "inherit" : "piped";
  return withRemovals(launch.env, () =>
    new Deno.Command(program, {
      args,
      cwd: launch.cwd,
      env: Object.fromEntries(added) as Record<string, string>,
      stdin: input !== undefined ? "piped" : output === "capture" ? "null" : "inherit",
      stdout: stdio,
      stderr: stdio,
      detached: supervision.detached,
    }).spawn());
}

function relayOf(process: Deno.ChildProcess, stream: Stream, options: ChildOptions): Relay {
  const { output, observe, keepBytes, withheld, sink = writeSome } = options;
  const passesOn = output === "relay" && !withheld?.includes(stream);
  return new Relay(process[stream], {
    sink: passesOn ? (bytes) => sink(stream, bytes) : undefined,
    observe: observe && ((chunk) => observe(chunk, stream)),
    keepBytes,
    handOver: (close, drained) => handOver(close, drained, passesOn ? stream : undefined),
  });
}

async function collect(
  process: Deno.ChildProcess,
  relays: Relay[],
  giveUp: Promise<void>,
): Promise<Finished> {
  const whole = await Promise.race([Promise.all(relays.map((relay) => relay.finish())), giveUp]);
  const { code, signal } = await process.status;
  const [stdout = "", stderr = ""] = relays.map((relay) => relay.tail());
  const finished = { code, signal, stdout, stderr };
  if (!whole) return { ...finished, lostOutput: "reader-stalled" };
  const failure = relays[0]?.failure;
  if (!failure) return finished;
  if (isReaderGone(failure)) return { ...finished, lostOutput: "reader-gone" };
  warnOutputLost(failure);
  return { ...finished, lostOutput: "write-failed" };
}

/** The shell's status for a program that could not be started, with the cause as its stderr. */
function unstartable(program: string, error: unknown, options: ChildOptions): Finished {
  const hint = statOf(program) ? `; ${START_HINT}` : "";
  const stderr = `Cannot run ${program}: ${messageOf(error)}${hint}`;
  options.observe?.(new TextEncoder().encode(`${stderr}\n`), "stderr");
  if (options.output !== "capture") warn(stderr);
  const code = error instanceof Deno.errors.NotFound ? 127 : 126;
  return { code, signal: null, stdout: "", stderr };
}

/** Starts a program under its reaper's watch, or says why it could not. */
function startChild(
  command: string[],
  options: ChildOptions,
  supervision: Supervision,
): Started | Finished {
  const { output, input } = options;
  let process: Deno.ChildProcess;
  try {
    process = spawn(command, options, supervision);
  } catch (error) {
    return unstartable(command[0], error, options);
  }
  supervision.reaper.watch(process.pid);
  options.onSpawn?.(process.status);
  const stdin = typeof input === "string" ? new Blob([input]).stream() : input;
  stdin?.pipeTo(process.stdin).catch(() => {});
  const streams: Stream[] = output === "inherit" ? [] : ["stdout", "stderr"];
  const relays = streams.map((stream) => relayOf(process, stream, options));
  return { process, collect: (giveUp) => collect(process, relays, giveUp) };
}
