import { must, progress } from "../report.ts";
import type { Timing } from "./timing.ts";

/** A time for a table. A command that went wrong has none, and fails the run. */
export function timeCell(subject: string, { ms, problem }: Timing): string {
  if (!problem) return `${ms.toFixed(ms < 100 ? 1 : 0)} ms`;
  progress(`${subject} went wrong: ${problem}`);
  return must(subject, "ends as it should", false);
}
