// What a run hands to its calls. It travels in the environment, and so needs no disk.

import { inheritedContext } from "../config/variables.ts";
import type { QuotaPolicy } from "../quota/policy.ts";

export interface RunContext {
  /** The job's process. */
  pid?: number;
  run?: string;
  /** The job's database, since its script may point its calls to another state folder. */
  database?: string;
  /** Until when a call may wait for Claude. Absent if it is refused instead. */
  deadline?: number;
  /** Takes the place of a missing `deadline` once the script keeps calling in spite of refusals. */
  loopDeadline?: number;
  /** The longest rest after a passing fault, in seconds. */
  retryDelay?: number;
  /** Whether the job repeats its command after a passing fault. */
  willRetry?: boolean;
  quota?: QuotaPolicy;
  /** The run's --budget, in dollars, and whether its calls may come side by side. */
  budget?: number;
  sideBySide?: boolean;
  /** Whether one call of claude is all that the run does. */
  isSingleCall?: boolean;
  /** Whether it is a scheduled `-c`, whose conversation is the person's to go on with. */
  isInPersonsConversation?: boolean;
  /** The run's --overflow, in dollars. */
  overflow?: number;
  /** The cost past which an attempt is a runaway, and that in words. */
  runaway?: { dollars: number; over: string };
  repo?: string;
  /** With --worktree, the person's checkout, in which no call may be made. */
  checkout?: string;
  /** The paths that we ourselves change, which do not count in a work tree. */
  ours?: string[];
  /** A parked run that the same call continues. `only` is why any other call must be refused. */
  parked?: { id: string; only?: "restarted" | "half-done" | "in-worktree" };
}

export function runContext(): RunContext | undefined {
  return inheritedContext();
}
