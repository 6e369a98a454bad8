// One start of the real claude.

import { now, sleep, stopwatch } from "../base/clock.ts";
import { type Stream, warn, writeSome } from "../base/output.ts";
import { outageIn } from "../circuit/own_call.ts";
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
  if (depth() < MOST_LEVELS) {
    const key = paid ? onKey(options.input) : undefined;
    const env = { ...options.env, ...key?.env, ...oneLevelDown() };
    const [command, input] = [[...key?.prefix ?? [], path, ...args], key?.input ?? options.input];
    return await committing((onSpawn) => runInPlace(command, { ...options, env, input, onSpawn }));
  }
  warn(
    `Stopped a loop: ${path} has led back to the guard ${MOST_LEVELS} times. ` +
      "Set CLAUDE_REAL_BIN to the real claude, not to a wrapper that calls the guard",
  );
  return { code: 126, signal: null, stdout: "", stderr: "" };
}

/** One start of claude within a call, or one turn of a long-lived process. */
export interface Invocation extends Admitted, Finished {
  startedAt: number;
  seconds: number;
  /** Events that its tail does not show. */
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
 * so. This gives the failure once the transcript has ended in it for two looks.
 */
async function hiddenOutage(
  reader: TranscriptReader,
  ended: AbortSignal,
): Promise<CliEvent[] | undefined> {
  let [seen, judged] = [0, 0];
  while (await sleep(LOOK_SECONDS, ended), !ended.aborted) {
    const size = reader.size();
    if (size === seen && size !== judged) {
      const facts = reader.lastFacts();
      if (facts?.failure && outageIn(judgeTranscript(facts, now()))) return facts.failure;
      judged = size;
    }
    seen = size;
  }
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
  const [ended, stop] = [new AbortController(), new AbortController()];
  const hidden = followed && !manyTurns ? hiddenOutage(reader, ended.signal) : undefined;
  hidden?.then((failure) => failure && stop.abort());
  let isPlanBack = false;
  if (paying) {
    endWhenPlanIsBack(call, reader, { starter: paying.starter, ended: ended.signal })
      .then((hasEnded) => isPlanBack = hasEnded);
  }
  const [startedAt, elapsed] = [now(), stopwatch()];
  const finished = await runClaude(settings, args, {
    output: "relay",
    paid: paying !== undefined,
    env: { ...reader.env, ...steps?.env, ...followed && LIMIT_REPORTING },
    // The prompt is in the transcript, and what is left on stdin is not ours to take.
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
  const [failure, events] = [await hidden, tap?.events()];
  const invocation = {
    ...admitted,
    ...finished,
    args,
    startedAt,
    seconds: elapsed(),
    output,
    events,
  };
  if (failure && !stopSignal() && (finished.signal || finished.code > 128)) {
    // The caller gets the failure that claude would have printed in the end.
    const result = failure.at(-1)!;
    const stdout = `${format === "text" ? result.result : JSON.stringify(result)}\n`;
    const hasPrinted = format === "text"
      ? finished.stdout.includes(stdout)
      : [...readEvents(finished.stdout), ...events ?? []].some(({ is_error }) => is_error);
    if (!hasPrinted) await sink("stdout", new TextEncoder().encode(stdout));
    const evidence = hasPrinted && format !== "text" ? {} : { stdout, events: failure };
    Object.assign(invocation, { code: 1, signal: null, ...evidence });
  }
  output?.close();
  const hasMoved = isPlanBack && !stopSignal();
  return hasMoved ? { ...invocation, code: 1, signal: null, isPlanBack } : invocation;
}
