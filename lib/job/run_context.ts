import type { Launch } from "./environment.ts";
import type { Firing } from "./firing.ts";
import type { RunLog } from "./log.ts";

/** All that a run has to hand. */
export interface RunContext extends Firing {
  id: string;
  launch: Launch;
  log: RunLog;
  /** Aborts, with the signal's name, when we are asked to stop. */
  stop: AbortSignal;
  /** How long its calls have waited for Claude so far. */
  waitedSeconds?(): number;
  /** Why no further task should start now, if there is a reason. */
  obstacle?(): Promise<{ reason: string } | undefined>;
}
