// Starts a child, and collects its output.

import { messageOf } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { warn, warnOutputLost } from "../base/output.ts";
import { type Stream, writeSome } from "../base/streams.ts";
import { type Environment, withRemovals } from "./environment.ts";
import { asInherited, faithful, START_HINT } from "./launcher.ts";
import { handOver } from "./leftovers.ts";
import type { Reaper } from "./reaper.ts";
import { isReaderGone, Relay } from "./relay.ts";
import { inOwnSession } from "./session.ts";
import type { Exit } from "./signals.ts";

export interface ChildOptions {
  env?: Environment;
  cwd?: string;
  /** `inherit` hands over our own streams, `relay` passes them on, `capture` only keeps them. */
  output: "inherit" | "relay" | "capture";
  /** Text for its stdin. Otherwise it gets ours, or none if its output is captured. */
  input?: string;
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

export interface Started {
  process: Deno.ChildProcess;
  /** Call after it has exited. Passes on the rest of its output, unless `giveUp` comes first. */
  collect(giveUp: Promise<void>): Promise<Finished>;
}

interface Keeping {
  reaper: Reaper;
  /** Whether it gets a group and session of its own. */
  detached: boolean;
}

function spawn(command: string[], options: ChildOptions, keeping: Keeping): Deno.ChildProcess {
  const { output, input } = options;
  const setup = [
    ...options.asUsers ? [...keeping.reaper.enrolment(), ...asInherited()] : [],
    ...options.joined ? ["exec 2>&1"] : [],
  ];
  const launch = faithful({ command, env: options.env ?? {}, cwd: options.cwd }, setup);
  const { command: [program, ...args], detached } = keeping.detached
    ? inOwnSession(launch.command)
    : { ...launch, detached: false };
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
      detached,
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
export function start(
  command: string[],
  options: ChildOptions,
  keeping: Keeping,
): Started | Finished {
  const { output, input } = options;
  let process: Deno.ChildProcess;
  try {
    process = spawn(command, options, keeping);
  } catch (error) {
    return unstartable(command[0], error, options);
  }
  keeping.reaper.watch(process.pid);
  options.onSpawn?.(process.status);
  if (input !== undefined) new Blob([input]).stream().pipeTo(process.stdin).catch(() => {});
  const streams: Stream[] = output === "inherit" ? [] : ["stdout", "stderr"];
  const relays = streams.map((stream) => relayOf(process, stream, options));
  return { process, collect: (giveUp) => collect(process, relays, giveUp) };
}
