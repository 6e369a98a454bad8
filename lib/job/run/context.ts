import type { Report } from "../../call/ledger.ts";
import type { Progress } from "../../call/progress.ts";
import type { Exit } from "../../process/signals.ts";
import type { Launch } from "./environment.ts";
import type { Firing } from "../firing/context.ts";
import type { RunLog } from "../log.ts";
import type { Job } from "../state.ts";

/** What the attempts of a run have come to so far. */
export interface Tally {
  attempts: number;
  reports: Report[];
  /** The calls that failed in attempts that ended well. */
  swallowed: Report[];
  /** Why tasks were left open though their command and claude exited 0. */
  undone: string[];
  /** The seconds in which calls waited for Claude. */
  waited: number;
  /** Why the job is to be held. */
  hold?: string;
}

/** All that a run has to hand. */
export interface RunContext extends Firing {
  id: string;
  launch: Launch;
  log: RunLog;
  /** The job as it was admitted. */
  before: Job;
  /** Until when its calls may wait. */
  deadline?: number;
  /** The conversation of an earlier firing that it takes up. */
  resume?: Progress;
  tally: Tally;
  /** Aborts, with the signal's name, when we are asked to stop. */
  stop: AbortSignal;
  /** The ledger of the command under way, and how long its calls have waited for Claude. */
  ledger?: string;
  waitedSeconds?(): number;
  onSpawn?(status: Promise<Exit>): void;
  /** Why no further task should start now, if there is a reason. */
  obstacle?(): Promise<{ reason: string } | undefined>;
}
