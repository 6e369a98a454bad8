import { locateClaude } from "../claude/locate.ts";
import { type ChildOptions, type Finished, runInPlace } from "../process/child.ts";
import { now, stopwatch } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import type { Request } from "./admit.ts";
import { depth, oneLevelDown } from "../config/markers.ts";

/** Deeper than any real nesting of claude in claude. */
const MOST_LEVELS = 8;

/** Runs the real claude in our place. */
export async function runClaude(
  settings: Settings,
  args: string[],
  output: ChildOptions["output"],
): Promise<Finished> {
  const { path, problem } = locateClaude(settings.realBin);
  if (problem) warn(problem);
  if (!path) return { code: 127, signal: null, stdout: "", stderr: problem ?? "" };
  if (depth() < MOST_LEVELS) {
    return await runInPlace([path, ...args], { output, env: oneLevelDown() });
  }
  warn(
    `Stopped a loop: ${path} has led back to the guard ${MOST_LEVELS} times. ` +
      "Set CLAUDE_REAL_BIN to the real claude, not to a wrapper that calls the guard",
  );
  return { code: 126, signal: null, stdout: "", stderr: "" };
}

export interface FinishedCall extends Request, Finished {
  startedAt: number;
  seconds: number;
}

/** Runs a call that has been admitted. */
export async function runRequest(settings: Settings, request: Request): Promise<FinishedCall> {
  const [startedAt, elapsed] = [now(), stopwatch()];
  const finished = await runClaude(settings, request.args, "relay");
  return { ...request, ...finished, startedAt, seconds: elapsed() };
}
