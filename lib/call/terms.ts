// What a job asks of the calls below it. It travels in the environment, and so needs no disk.

import { readTerms } from "../config/variables.ts";
import type { Claim } from "../quota/reserve.ts";
import type { Progress } from "./progress.ts";

export interface Terms {
  /** The job's process. */
  pid?: number;
  /** Absent if it could be written nowhere. */
  ledger?: string;
  /** Until when a call may wait for Claude. */
  deadline?: number;
  /** The longest pause after a passing fault, in seconds. */
  retryDelay?: number;
  /** Whether the job repeats its command after a passing fault. */
  willRetry?: boolean;
  claim?: Claim;
  /** What is left of --budget, in dollars. */
  budget?: number;
  /** The cost past which the run is a runaway, and that in words. */
  runaway?: { dollars: number; over: string };
  /** From --repo, with the paths in it that are ours. */
  repo?: { folder: string; ours: string[] };
  /** Whether a later firing takes up a conversation that a signal ends while it is paused. */
  outlives?: boolean;
  /** Whether the next firing takes up a conversation whose time to wait runs out. */
  keeps?: boolean;
  /** A conversation that an earlier firing left paused, for the call to take up. */
  resume?: Progress;
}

export function inheritedTerms(): Terms | undefined {
  return readTerms();
}
