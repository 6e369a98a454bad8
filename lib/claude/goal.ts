// What became of a /goal. Claude Code exits 0 whether or not it was met.

import { readArguments } from "./arguments.ts";
import { type CliEvent, objectOf } from "./events.ts";

/** A goal is `dropped` if Claude Code would not set it, or has cleared it after an error. */
export type GoalState = "open" | "met" | "impossible" | "dropped";

const NO_CONDITION = /^\s*(clear|stop|off|reset|none|cancel)?\s*$/i;

/** Whether a call's own prompt sets a goal. */
export function setsGoal(args: string[]): boolean {
  const { command, prompt = "" } = readArguments(args);
  return command === "goal" && !NO_CONDITION.test(prompt.slice("/goal".length));
}

/** The goal after a row of the transcript. */
export function goalAfter(goal: GoalState | undefined, row: CliEvent): GoalState | undefined {
  const { command, args = "" } = objectOf(row.commandRun);
  if (command === "goal" && !NO_CONDITION.test(String(args))) return goal ?? "dropped";
  const { type, met, failed, sentinel } = objectOf(row.attachment);
  if (type !== "goal_status") return goal;
  if (failed === true) return "impossible";
  if (met !== true) return "open";
  // A sentinel marks where a goal is set or cleared, and is no judgement of the work.
  return sentinel === true ? "dropped" : "met";
}

/** The API's error that kept a goal from being checked, as a result that the CLI might print. */
export function failedGoalCheck({ type, hookEvent, stderr }: CliEvent): CliEvent | undefined {
  if (type !== "hook_non_blocking_error" || hookEvent !== "Stop") return undefined;
  // Each model that was tried has a line, which starts with its name.
  const error = /^Hook evaluator API error: (?:\S+: )?(.+)/.exec(String(stderr))?.[1];
  return error ? { type: "result", is_error: true, result: error } : undefined;
}
