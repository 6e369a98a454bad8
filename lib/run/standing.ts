// A run whose process is killed cannot record that, so its row goes on saying that it runs or
// waits. These functions check the row against the lock that the process held.

import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { findRun, isRunAlive, unfinishedRuns } from "../db/runs.ts";
import type { Run, UnfinishedRun } from "../db/schema.ts";
import { advance } from "./machine.ts";
import { StoredRun } from "./stored_run.ts";

function hasLostItsProcess(settings: Settings, run: Run): boolean {
  return run.live !== undefined && run.state !== "parked" && !isRunAlive(settings, run);
}

/** A run as it really stands: vanished or parked, if its process has gone unnoticed. Writes nothing. */
export function asItStands(settings: Settings, run: Run): Run {
  if (!hasLostItsProcess(settings, run)) return run;
  // Read again, since it may have ended in good order just before its lock was looked at.
  const latest = findRun(settings, run.id) ?? run;
  return advance(latest, { type: "gone" }, now()).run;
}

/** Stores that a run's process has gone, if it has. Gives the run as it then is. */
export function noteIfGone(settings: Settings, run: Run): Run {
  if (!hasLostItsProcess(settings, run)) return run;
  return new StoredRun(settings, run.id).send({ type: "gone" }).run ?? run;
}

/** The runs that have not ended, each as it really stands. Writes nothing. */
export function standingRuns(settings: Settings): UnfinishedRun[] {
  return unfinishedRuns(settings)
    .map((run) => asItStands(settings, run))
    .filter((run) => run.live !== undefined);
}
