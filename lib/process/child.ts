import { endsWithin, sleep } from "../base/clock.ts";
import { attempt, messageOf } from "../base/errors.ts";
import { closeDebugger } from "../config/executable.ts";
import { statOf } from "../base/files.ts";
import { warn } from "../base/output.ts";
import { Reaper } from "./reaper.ts";
import { isReaderGone, Relay } from "./relay.ts";
import { type Exit, listen } from "./signals.ts";
import { writeSome } from "../base/streams.ts";

const FORWARDED: Deno.Signal[] = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"];
const STOPPED = { code: 143, signal: "SIGTERM", endedBy: "stop" } as const;

/** Variables to add to the inherited environment. Undefined removes one. */
export type Environment = Record<string, string | undefined>;

export interface ChildOptions {
  env?: Environment;
  cwd?: string;
  /** `inherit` hands over our own streams, `relay` passes them on, `capture` only keeps them. */
  output: "inherit" | "relay" | "capture";
  /** Text for its stdin. Otherwise it gets ours, or none if its output is captured. */
  input?: string;
  observe?(chunk: Uint8Array, stream: "stdout" | "stderr"): void;
  /** Takes relayed output in place of our own streams, and says how much it took. */
  sink?(stream: "stdout" | "stderr", bytes: Uint8Array): Promise<number>;
  keepBytes?: number;
}

export interface SupervisedOptions extends ChildOptions {
  timeoutSeconds?: number;
  /** How much of the time so far does not count towards the timeout. */
  excusedSeconds?(): number;
  stop?: AbortSignal;
  /** What it gives is disposed of when the program has ended. */
  onStart?(process: Deno.ChildProcess): Promise<Disposable>;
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
  collect(giveUp?: Promise<void>): Promise<Finished>;
}

function start([program, ...args]: string[], options: ChildOptions, detached: boolean): Started {
  const { env = {}, cwd, output, input, observe, keepBytes, sink = writeSome } = options;
  const stdio = output === "inherit" ? "inherit" : "piped";
  const stdin = input !== undefined ? "piped" : output === "capture" ? "null" : "inherit";
  // Deno.Command can add variables but not remove one, so change our own for a moment.
  const before = Object.keys(env).filter((name) => env[name] === undefined)
    .map((name) => [name, Deno.env.get(name)] as const);
  const added = Object.entries(env).filter((pair): pair is [string, string] =>
    pair[1] !== undefined
  );
  let process: Deno.ChildProcess;
  try {
    for (const [name] of before) Deno.env.delete(name);
    process = new Deno.Command(program, {
      args,
      cwd,
      env: Object.fromEntries(added),
      stdin,
      stdout: stdio,
      stderr: stdio,
      detached,
    }).spawn();
  } finally {
    for (const [name, value] of before) if (value !== undefined) Deno.env.set(name, value);
  }
  if (input !== undefined) new Blob([input]).stream().pipeTo(process.stdin).catch(() => {});

  const relay = (name: "stdout" | "stderr"): Relay =>
    new Relay(process[name], {
      sink: output === "relay" ? (bytes) => sink(name, bytes) : undefined,
      observe: observe && ((chunk) => observe(chunk, name)),
      keepBytes,
    });
  const relays = output === "inherit" ? [] : [relay("stdout"), relay("stderr")];

  async function collect(giveUp?: Promise<void>): Promise<Finished> {
    const passedOn = Promise.all(relays.map((relay) => relay.finish()));
    const whole = await (giveUp ? Promise.race([passedOn, giveUp]) : passedOn);
    const { code, signal } = await process.status;
    const [stdout = "", stderr = ""] = relays.map((relay) => relay.tail());
    if (!whole) return { code, signal, stdout, stderr, lostOutput: "reader-stalled" };
    const failure = relays[0]?.failure;
    if (!failure) return { code, signal, stdout, stderr };
    if (isReaderGone(failure)) return { code, signal, stdout, stderr, lostOutput: "reader-gone" };
    warn(`Cannot write to stdout (${messageOf(failure)}); some of the output is lost`);
    return { code, signal, stdout, stderr, lostOutput: "write-failed" };
  }
  return { process, collect };
}

/** The shell's status for a program that could not be started, with the cause as its stderr. */
function unstartable(program: string, error: unknown, options: ChildOptions): Finished {
  const hint = statOf(program) ? "; check its #! line, and that its line ends are not CRLF" : "";
  const stderr = `Cannot run ${program}: ${messageOf(error)}${hint}`;
  options.observe?.(new TextEncoder().encode(`${stderr}\n`), "stderr");
  if (options.output !== "capture") warn(stderr);
  const code = error instanceof Deno.errors.NotFound ? 127 : 126;
  return { code, signal: null, stdout: "", stderr };
}

/** Runs a program in our place: it keeps our group and terminal, and gets the signals that we get. */
export async function runInPlace(command: string[], options: ChildOptions): Promise<Finished> {
  let child: Started;
  try {
    child = start(command, options, false);
  } catch (error) {
    return unstartable(command[0], error, options);
  }
  {
    // Listening only now leaves the child ignoring whatever we were started ignoring, as by nohup.
    using _listening = listen(FORWARDED, (signal) => {
      attempt(() => child.process.kill(signal));
      if (signal === "SIGUSR1") closeDebugger();
    });
    // The reaper starts while the child is itself starting up, and so adds nothing to the call.
    const exited = await endsWithin(0.05, child.process.status);
    const reaper = exited ? undefined : new Reaper(child.process.pid);
    await child.process.status;
    await reaper?.finish();
  }
  return await child.collect();
}

/** Runs a program in a group of its own. A timeout, a stop or our own death ends its whole tree. */
export async function runSupervised(
  command: string[],
  options: SupervisedOptions,
): Promise<Finished> {
  const { timeoutSeconds = Infinity, stop, onStart } = options;
  if (stop?.aborted) return { stdout: "", stderr: "", ...STOPPED };
  let child: Started;
  try {
    child = start(command, options, true);
  } catch (error) {
    return unstartable(command[0], error, options);
  }
  const reaper = new Reaper(child.process.pid);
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
  // A reader that has stalled must not hold up a run that was told to end.
  const result = await child.collect(
    cutOff.then(() => stop?.aborted || endedBy ? sleep(1, finished.signal) : new Promise(() => {})),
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
