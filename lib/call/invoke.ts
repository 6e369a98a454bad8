// One start of the real claude.

import { now, sleep, stopwatch } from "../base/clock.ts";
import { type Stream, warn, writeSome } from "../base/output.ts";
import { outageIn } from "../circuit/own_call.ts";
import type { OutputFormat } from "../claude/arguments.ts";
import { type CliEvent, EventTap, readEvents } from "../claude/events.ts";
import { locateClaude } from "../claude/locate.ts";
import { LIMIT_REPORTING } from "../claude/plugin.ts";
import { CAP_IN_BACKGROUND, judgeTranscript } from "../claude/verdict.ts";
import type { Settings } from "../config/settings.ts";
import { depth, oneLevelDown } from "../config/variables.ts";
import { type Finished, type InPlaceOptions, runInPlace } from "../process/child.ts";
import { committing, stopSignal } from "../process/signals.ts";
import { askingAfterSteps, endWhenPlanIsBack } from "./back_to_plan.ts";
import { HeldOutput } from "./held_output.ts";
import { onKey } from "./key.ts";
import type { Admitted, Call } from "./request.ts";
import type { TranscriptReader } from "./transcript_reader.ts";

/** Deeper than any real nesting of claude in claude. */
const MOST_LEVELS = 8;

/** Runs the real claude in our place. */
export async function runClaude(
  settings: Settings,
  args: string[],
  { paid, ...options }: InPlaceOptions & { paid?: boolean },
): Promise<Finished> {
  const { path, problem } = locateClaude(settings.realBin);
  if (problem) warn(problem);
  if (!path) return { code: 127, signal: null, stdout: "", stderr: problem ?? "" };
  if (depth() >= MOST_LEVELS) {
    warn(
      `Stopped a loop: ${path} has led back to the guard ${MOST_LEVELS} times. ` +
        "Set CLAUDE_REAL_BIN to the real claude, not to a wrapper that calls the guard",
    );
    return { code: 126, signal: null, stdout: "", stderr: "" };
  }
  const key = paid ? onKey(options.input) : undefined;
  const command = [...key?.prefix ?? [], path, ...args];
  const env = { ...options.env, ...key?.env, ...oneLevelDown() };
  const input = key?.input ?? options.input;
  return await committing((onSpawn) => runInPlace(command, { ...options, env, input, onSpawn }));
}

/** One start of claude within a call, or one turn of a long-lived process. */
export interface Invocation extends Admitted, Finished {
  startedAt: number;
  seconds: number;
  /** Events from earlier in its output, since `stdout` holds only the end. */
  events?: CliEvent[];
  /** What is being kept from the caller. */
  output?: HeldOutput;
  /** Its turns have been recorded one by one, and none was under way when it ended. */
  recorded?: boolean;
  /** We have ended it between two steps on the key, since the plan works again. */
  isPlanBack?: boolean;
}

const LOOK_SECONDS = 1.5;

/**
 * With a shell in the background, claude meets a limit and then sits for ten minutes before it says
 * so. This gives the failure as soon as the transcript ends in it and has stopped growing.
 */
async function hiddenOutage(
  reader: TranscriptReader,
  ended: AbortSignal,
): Promise<CliEvent[] | undefined> {
  let lastSize = 0;
  let judgedSize = 0;
  while (true) {
    await sleep(LOOK_SECONDS, ended);
    if (ended.aborted) return undefined;
    const size = reader.size();
    if (size === lastSize && size !== judgedSize) {
      const facts = reader.lastFacts();
      if (facts?.failure && outageIn(judgeTranscript(facts, now()))) return facts.failure;
      judgedSize = size;
    }
    lastSize = size;
  }
}

/** For a claude that we have ended at a hidden outage: fails it as it would have failed by itself. */
async function failAsClaudeWould(
  invocation: Invocation,
  failure: CliEvent[],
  { format, print }: { format: OutputFormat; print(bytes: Uint8Array): Promise<number> },
): Promise<void> {
  const result = failure.at(-1);
  const stdout = `${format === "text" ? result?.result : JSON.stringify(result)}\n`;
  const hasPrinted = format === "text"
    ? invocation.stdout.includes(stdout)
    : [...readEvents(invocation.stdout), ...invocation.events ?? []]
      .some(({ is_error }) => is_error);
  if (!hasPrinted) await print(new TextEncoder().encode(stdout));
  invocation.code = 1;
  invocation.signal = null;
  // Its own events are the better evidence, if it has printed them.
  if (hasPrinted && format !== "text") return;
  invocation.stdout = stdout;
  invocation.events = failure;
}

/** `after` is the held output of the invocation that this one continues. */
export async function invoke(
  call: Call,
  reader: TranscriptReader,
  { after, ...admitted }: Admitted & { after?: HeldOutput },
  watch?: (stdout: Uint8Array) => void,
): Promise<Invocation> {
  const { settings, format, followed, manyTurns } = call;
  let hasMetCap = false;
  const output = call.mayContinue
    ? new HeldOutput(format, () => hasMetCap || reader.isCutQuietly(), after)
    : undefined;
  const tap = format === "text" || watch ? undefined : new EventTap();
  const { paying } = admitted;
  const steps = paying && askingAfterSteps(call);
  const args = [...steps?.flags ?? [], ...reader.naming(admitted.args)];
  const sink = (stream: Stream, bytes: Uint8Array): Promise<number> =>
    output && stream === "stdout" ? output.take(bytes) : writeSome(stream, bytes);
  const ended = new AbortController();
  const stop = new AbortController();
  const hidden = followed && !manyTurns ? hiddenOutage(reader, ended.signal) : undefined;
  hidden?.then((failure) => {
    if (failure) stop.abort();
  });
  let isPlanBack = false;
  if (paying) {
    endWhenPlanIsBack(call, reader, { starter: paying.starter, ended: ended.signal })
      .then((hasEnded) => {
        isPlanBack = hasEnded;
      });
  }
  const startedAt = now();
  const elapsed = stopwatch();
  const finished = await runClaude(settings, args, {
    output: "relay",
    paid: paying !== undefined,
    env: { ...reader.env, ...steps?.env, ...paying?.env, ...followed && LIMIT_REPORTING },
    // A continuation has its prompt in the transcript, and must not read what is left on stdin.
    input: reader.checkpoint ? "" : call.input.stream(),
    observe(chunk, stream) {
      if (stream === "stderr") {
        hasMetCap ||= output !== undefined &&
          CAP_IN_BACKGROUND.test(new TextDecoder().decode(chunk));
        return;
      }
      tap?.push(chunk);
      watch?.(chunk);
    },
    sink: output && sink,
    stop: stop.signal,
  });
  ended.abort();
  const failure = await hidden;
  const events = tap?.events();
  const invocation: Invocation = {
    ...admitted,
    ...finished,
    args,
    startedAt,
    seconds: elapsed(),
    output,
    events,
  };
  const wasKilled = finished.signal !== null || finished.code > 128;
  if (failure && wasKilled && !stopSignal()) {
    const print = (bytes: Uint8Array): Promise<number> => sink("stdout", bytes);
    await failAsClaudeWould(invocation, failure, { format, print });
  }
  output?.close();
  const hasMoved = isPlanBack && !stopSignal();
  return hasMoved ? { ...invocation, code: 1, signal: null, isPlanBack } : invocation;
}
