// Counting back through a job's runs, as `logs --back` does. A run under way comes first, and a
// firing that never began does not count.

import type { Settings } from "../config/settings.ts";
import { reading } from "./database.ts";
import { runsWhere } from "./run_rows.ts";
import { type Run, UNFINISHED } from "./schema.ts";

const BEGUN = `job = ?1 AND (state = 'skipped') = 0
  AND (NOT ${UNFINISHED} OR more ->> 'began_at' IS NOT NULL)`;

/** The run that is `back` runs before the last, or so many failures before the last failure. */
export function runBack(
  settings: Settings,
  label: string,
  { back, failed }: { back: number; failed: boolean },
): Run | undefined {
  const which = failed ? "AND state IN ('failed', 'vanished')" : "";
  const clause = `${BEGUN} ${which} ORDER BY ${UNFINISHED} DESC, rowid DESC LIMIT 1 OFFSET ?2`;
  return runsWhere(reading(settings), clause, label, back)[0];
}

/** How far back a run that has ended is. */
export function howFarBack(settings: Settings, label: string, run: string): number {
  const sql = `SELECT count(*) AS later FROM runs
    WHERE ${BEGUN} AND (${UNFINISHED} OR rowid > (SELECT rowid FROM runs WHERE id = ?2))`;
  return reading(settings).all<{ later: number }>(sql, label, run)[0]?.later ?? 0;
}
