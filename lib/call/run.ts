import { now, stopwatch } from "../base/clock.ts";
import { warn, writeSome } from "../base/output.ts";
import { type CliEvent, EventTap } from "../claude/events.ts";
import { locateClaude } from "../claude/locate.ts";
import type { Settings } from "../config/settings.ts";
import { depth, oneLevelDown } from "../config/variables.ts";
import { type ChildOptions, type Finished, runInPlace } from "../process/child.ts";
import { committing } from "../process/signals.ts";
import type { Admitted } from "./admit_leg.ts";
import type { Trail } from "./following/trail.ts";
import { note } from "./ledger.ts";
import type { Request } from "./request.ts";
import { HeldOutput } from "./waiting/held_output.ts";

/** Deeper than any real nesting of claude in claude. */
const MOST_LEVELS = 8;

/** Runs the real claude in our place. */
export async function runClaude(
  settings: Settings,
  args: string[],
  options: ChildOptions,
): Promise<Finished> {
  const { path, problem } = locateClaude(settings.realBin);
  if (problem) warn(problem);
  if (!path) return { code: 127, signal: null, stdout: "", stderr: problem ?? "" };
  if (depth() < MOST_LEVELS) {
    const env = { ...options.env, ...oneLevelDown() };
    return await committing((onSpawn) => runInPlace([path, ...args], { ...options, env, onSpawn }));
  }
  warn(
    `Stopped a loop: ${path} has led back to the guard ${MOST_LEVELS} times. ` +
      "Set CLAUDE_REAL_BIN to the real claude, not to a wrapper that calls the guard",
  );
  return { code: 126, signal: null, stdout: "", stderr: "" };
}

/** One leg of a call, or one turn of a long-lived process. */
export interface Ran extends Admitted, Finished {
  startedAt: number;
  seconds: number;
  /** Events that its tail does not show. */
  events?: CliEvent[];
  /** What is being kept from the caller. */
  output?: HeldOutput;
  /** Its turns have been judged one by one, and none was under way when it ended. */
  settled?: boolean;
}

export async function runLeg(
  request: Request,
  trail: Trail,
  admitted: Admitted,
  watch?: (stdout: Uint8Array) => void,
): Promise<Ran> {
  const { settings, terms, id, format, mayContinue } = request;
  const continued = trail.progress !== undefined;
  // The caller of a firing that takes up an earlier one's conversation has seen no start yet.
  const sawStart = continued && trail.progress !== terms.resume;
  const output = mayContinue ? new HeldOutput(format, sawStart) : undefined;
  const tap = format === "text" || watch ? undefined : new EventTap();
  const args = trail.naming(admitted.args);
  note(terms, { type: "began", call: id });
  const [startedAt, elapsed] = [now(), stopwatch()];
  const finished = await runClaude(settings, args, {
    output: "relay",
    env: trail.env,
    // The prompt is in the transcript, and what is left on stdin is not ours to take.
    input: continued ? "" : undefined,
    observe: (chunk, stream) => stream === "stdout" && (tap?.push(chunk), watch?.(chunk)),
    sink: output &&
      ((stream, bytes) => stream === "stdout" ? output.take(bytes) : writeSome(stream, bytes)),
  });
  output?.close();
  return {
    ...admitted,
    ...finished,
    args,
    startedAt,
    seconds: elapsed(),
    events: tap?.events(),
    output,
  };
}
