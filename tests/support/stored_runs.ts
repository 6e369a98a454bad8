// Waits that look at the database first, so that no poll has to start `status`.

import { DatabaseSync } from "node:sqlite";
import { statOf } from "../../lib/base/files.ts";
import { UNFINISHED } from "../../lib/db/schema.ts";
import { until } from "./sandbox.ts";

function unfinishedRuns(box) {
  using db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
  return db.prepare(`SELECT job, more FROM runs WHERE ${UNFINISHED}`).all();
}

const WAITING_JOBS = `SELECT job FROM runs
  WHERE ${UNFINISHED} AND (state = 'waiting' OR more LIKE '%"state":"waiting"%')`;

/** False if the database shows that nothing waits. */
export function mayBeWaiting(box, label) {
  if (!statOf(box.paths.database)) return false;
  try {
    using db = new DatabaseSync(box.paths.database, { readOnly: true });
    return db.prepare(WAITING_JOBS).all().some(({ job }) => (label ?? job) === job);
  } catch {
    return true;
  }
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
