// History: saving calls and runs, keeping the file's size bounded, and reading a period back.

import { DAY, now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import type { Connection } from "./connection.ts";
import { database, reading } from "./database.ts";
import { idleRunsSince } from "./idle.ts";
import { monthStart } from "./payments.ts";
import { endedRunsWhere, rowOf, runsWhere } from "./run_rows.ts";
import {
  type CallRecord,
  CALLS,
  type EndedRun,
  type IncidentRecord,
  INCIDENTS,
  type Run,
  type RunResult,
  RUNS,
  UNFINISHED,
} from "./schema.ts";

const MOST_BYTES = 64 * 1024 * 1024;
const SIZE_CHECKED_EVERY = 128;
/** Rows are read in parts, so that a slow reader neither fills our memory nor blocks a writer. */
const PART_SECONDS = DAY;

/** A condition on `runs`: those of a job that have ended. */
export const ENDED = `job IS NOT NULL AND NOT ${UNFINISHED}`;

/** Drops the oldest sixteenth of history when the file is full. Call it with each new rowid. */
export function keepHistoryBounded(db: Connection, rowid: number): void {
  if (rowid % SIZE_CHECKED_EVERY !== 0) return;
  const [size] = db.all<{ bytes: number }>(
    `SELECT (page_count - freelist_count) * page_size AS bytes
     FROM pragma_page_count, pragma_freelist_count, pragma_page_size`,
  );
  if (!size || size.bytes <= MOST_BYTES) return;
  const [oldestKept] = db.all<{ at: number }>(
    `SELECT at FROM calls UNION ALL SELECT at FROM runs ORDER BY at
     LIMIT 1 OFFSET ((SELECT count(*) FROM calls) + (SELECT count(*) FROM runs)) / 16`,
  );
  const at = oldestKept?.at ?? 0;
  db.run("DELETE FROM calls WHERE at < ?", at);
  db.run("DELETE FROM incidents WHERE at < ?", at);
  // Payments stay while they count towards the month's cap or that of an unfinished run.
  db.run(
    `DELETE FROM payments WHERE at < ? AND run NOT IN (SELECT id FROM runs WHERE ${UNFINISHED})`,
    Math.min(at, monthStart(now())),
  );
  // A job that seldom runs keeps the runs that its usual cost is learnt from.
  db.run(
    `DELETE FROM runs WHERE at < ? AND NOT ${UNFINISHED} AND rowid NOT IN (
       SELECT runs.rowid FROM jobs JOIN runs ON runs.rowid IN (
         SELECT rowid FROM runs WHERE job = label AND (state = 'skipped') = 0
         ORDER BY rowid DESC LIMIT 20))`,
    at,
  );
}

/**
 * A job's latest run is the one with the highest rowid. So a run that has ended keeps its rowid, even
 * if a call that it left in the background adds to its cost much later.
 */
export function saveRun(db: Connection, run: Run): void {
  const [stored] = db.all<{ unfinished: number }>(
    `SELECT ${UNFINISHED} AS unfinished FROM runs WHERE id = ?`,
    run.id,
  );
  if (stored && !stored.unfinished) RUNS.saveInPlace(db, rowOf(run));
  else keepHistoryBounded(db, RUNS.save(db, rowOf(run)));
}

export function saveCall(settings: Settings, record: CallRecord): void {
  const db = database(settings);
  db.write(() => keepHistoryBounded(db, CALLS.save(db, record)));
}

/** The calls that used an account's quota from `since` on, oldest first. Our own are left out. */
export function callsSince(
  settings: Settings,
  account: string,
  since: number,
): Pick<CallRecord, "at" | "cost" | "job">[] {
  return reading(settings).all<{ at: number; cost: number | null; job: string | null }>(
    `SELECT at, cost, job FROM calls
     WHERE at >= ? AND account = ? AND type = 'call' AND (kind = 'ok' OR cost > 0)
       AND more ->> 'paid' IS NULL ORDER BY at`,
    since,
    account,
  ).map(({ at, cost, job }) => ({ at, cost: cost ?? undefined, job: job ?? undefined }));
}

const SHOWN = [
  "type",
  "at",
  "kind",
  "account",
  "model",
  "job",
  "run",
  "exit",
  "seconds",
  "cost",
  "tokens",
  "circuit",
  "conversation",
  "models",
  "credential",
  "turns",
  "denied",
  "paid",
] as const;

function shown(record: CallRecord): HistoryRecord {
  return Object.fromEntries(SHOWN.map((key) => [key, record[key]])) as HistoryRecord;
}

/** A line of `history --json`. It only ever gains fields. */
export type HistoryRecord =
  | Pick<CallRecord, typeof SHOWN[number]>
  | ({ type: "incident" } & IncidentRecord)
  | (
    & { type: "run"; job: string; result: RunResult; run: string; idle?: true }
    & Pick<EndedRun, "at" | "reason" | "exit" | "seconds" | "cost" | "incident">
  );

/** A call that waited outside a job is a run too, but history shows only its call. */
function runRecord(run: EndedRun, idleRuns: Set<string>): HistoryRecord[] {
  const { id, at, job, state, reason, exit, seconds, cost, incident } = run;
  if (job === undefined) return [];
  const which = {
    type: "run",
    at,
    job,
    result: state,
    idle: idleRuns.has(id) || undefined,
  } as const;
  return [{ ...which, reason, exit, seconds, cost, run: id, incident }];
}

/** The records from `since` on, oldest first. With a `job`, only its calls and runs. */
export function* readHistory(
  settings: Settings,
  since: number,
  job: string | null = null,
): Generator<HistoryRecord[]> {
  const db = reading(settings);
  const nextFrom = (time: number): number | null =>
    db.all<{ at: number | null }>(
      `SELECT min(at) AS at FROM (SELECT min(at) AS at FROM calls WHERE at >= ?1
       UNION ALL SELECT min(at) FROM runs WHERE at >= ?1
       UNION ALL SELECT min(at) FROM incidents WHERE at >= ?1)`,
      time,
    )[0]?.at ?? null;
  for (let from = nextFrom(since); from !== null; from = nextFrom(from + PART_SECONDS)) {
    const span = [from, from + PART_SECONDS];
    const when = "at >= ?1 AND at < ?2";
    // The plus keeps SQLite from using the index by job, where the one by time is the quicker.
    const whose = "(?3 IS NULL OR +job = ?3)";
    const idle = idleRunsSince(settings, from, from + PART_SECONDS);
    const records: HistoryRecord[] = [
      ...INCIDENTS.where(db, when, ...span).map((row) => ({ type: "incident" as const, ...row })),
      ...CALLS.where(db, `${when} AND ${whose}`, ...span, job)
        .map(shown),
      ...endedRunsWhere(db, `${when} AND ${whose} AND ${ENDED}`, ...span, job).flatMap((run) =>
        runRecord(run, idle)
      ),
    ];
    yield records.sort((a, b) => a.at - b.at);
  }
}

export function hasHistory(settings: Settings, job: string): boolean {
  return reading(settings).all("SELECT 1 FROM runs WHERE job = ? LIMIT 1", job).length > 0;
}

/** The runs of jobs that were under way at any time from `since` on, oldest first. */
export function runsDuring(settings: Settings, since: number): Run[] {
  // Rowids are in the order of change, so the search for those that have ended since stops early.
  return runsWhere(
    reading(settings),
    `job IS NOT NULL AND rowid IN (
       SELECT rowid FROM runs WHERE at >= ?1
       UNION SELECT rowid FROM runs WHERE ${UNFINISHED}
       UNION SELECT rowid FROM runs WHERE more ->> 'ended_at' >= ?1 AND rowid > coalesce((
         SELECT rowid FROM runs WHERE more ->> 'ended_at' < ?1 - ${DAY}
         ORDER BY rowid DESC LIMIT 1), 0)
     ) ORDER BY at`,
    since,
  );
}

/** Each job's last conversation from `since` on that no outage cut short, and when it ended. */
export function lastConversations(
  settings: Settings,
  since: number,
): { job: string; at: number; transcript: string; ms: number | null }[] {
  return reading(settings).all(
    `SELECT job, at, more ->> 'transcript' AS transcript, more ->> 'ms' AS ms, max(rowid)
     FROM calls INDEXED BY calls_by_time
     WHERE at >= ? AND type = 'call' AND circuit IS NULL AND transcript IS NOT NULL GROUP BY job`,
    since,
  );
}

/** When a job was first skipped for a reason, after a time. */
export function firstSkipFor(
  settings: Settings,
  { label, reason, after }: { label: string; reason: string; after: number },
): number | undefined {
  return reading(settings).all<{ at: number | null }>(
    `SELECT min(at) AS at FROM runs
     WHERE job = ? AND (state = 'skipped') = 1 AND reason = ? AND at > ?`,
    label,
    reason,
    after,
  )[0]?.at ?? undefined;
}

/** Whether only jobs have called an account lately, and a later run of each has worked on another. */
export function haveCallersMovedOn(settings: Settings, account: string, since: number): boolean {
  const callers = reading(settings).all<{ moved: number }>(
    `SELECT EXISTS (
       SELECT 1 FROM calls WHERE rowid > last.row AND job = last.job AND run != last.run
         AND type = 'call' AND kind = 'ok' AND account != ?1
     ) AS moved FROM (
       SELECT job, run, max(rowid) AS row FROM calls
       WHERE at >= ?2 AND account = ?1 AND type = 'call' GROUP BY job
     ) AS last`,
    account,
    since,
  );
  return callers.length > 0 && callers.every(({ moved }) => moved);
}
