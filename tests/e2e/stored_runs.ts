// Waits that look at the database first, so that no poll has to start `status`.

import { DatabaseSync } from "node:sqlite";
import { UNFINISHED } from "../../lib/db/schema.ts";
import { until } from "../support/sandbox.ts";

function unfinishedRuns(box) {
  using db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
  return db.prepare(`SELECT job, more FROM runs WHERE ${UNFINISHED}`).all();
}

/** Waits until no run waits, works or is parked. */
export function untilRunsEnd(box) {
  return until(() => unfinishedRuns(box).length === 0);
}

/** Waits until `status` says that the job `later` waits for the job `earlier`. */
export function untilBehind(box, later, earlier) {
  const isBehind = ({ job, more }) => job === later && more.includes(`"why":"job ${earlier}"`);
  const line = new RegExp(`job ${later} waits (after 1 step )?for job ${earlier}`);
  return until(async () =>
    unfinishedRuns(box).some(isBehind) && line.test((await box.run(["status"])).stdout)
  );
}
