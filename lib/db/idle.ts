// An idle run is a good run that called no claude, of a job that sometimes does: an empty poll.

import type { Settings } from "../config/settings.ts";
import { reading } from "./database.ts";
import { endedRunsWhere } from "./run_rows.ts";
import { type EndedRun, UNFINISHED } from "./schema.ts";

/** The jobs that have ever called claude. */
const CALLERS = "SELECT label FROM jobs WHERE jobs.more ->> 'accounts' IS NOT NULL";

/** Conditions on a row of `runs`. A run's cost and conversation outlast its calls' records. */
const CALLED = `(runs.cost IS NOT NULL OR EXISTS (SELECT 1 FROM calls WHERE calls.run = runs.id)
  OR runs.more ->> 'conversation' IS NOT NULL)`;
/** A run from format 1 has no `ended_at`, and may have lost the records of its calls. */
export const IDLE = `(state = 'ok' AND NOT ${CALLED} AND runs.job IN (${CALLERS})
  AND runs.more ->> 'ended_at' IS NOT NULL)`;

/** The ids of the idle runs that fired in a period. */
export function idleRunsSince(settings: Settings, since: number, until = Infinity): Set<string> {
  const sql = `SELECT id FROM runs INDEXED BY runs_by_time WHERE at >= ? AND at < ? AND ${IDLE}`;
  return new Set(reading(settings).all<{ id: string }>(sql, since, until).map(({ id }) => id));
}

export function isIdle(settings: Settings, run: string): boolean {
  return reading(settings).all(`SELECT 1 FROM runs WHERE id = ? AND ${IDLE}`, run).length > 0;
}

/** A job's latest runs that have ended and did call claude, the last one first. */
export function lastWorkingRuns(settings: Settings, label: string, most: number): EndedRun[] {
  return endedRunsWhere(
    reading(settings),
    `?1 IN (${CALLERS}) AND job = ?1 AND (state = 'skipped') = 0 AND NOT ${UNFINISHED}
     AND ${CALLED} ORDER BY rowid DESC LIMIT ?2`,
    label,
    most,
  );
}
