// Queries on jobs, and on their latest runs.

import type { Settings } from "../config/settings.ts";
import { database, reading } from "./database.ts";
import { copyJob, readCopy } from "./holds.ts";
import { endNeed, storedNeeds } from "./needs.ts";
import { endedRunsWhere } from "./run_rows.ts";
import { type EndedRun, type Job, jobKey, JOBS, newJob, UNFINISHED } from "./schema.ts";

/** The runs that a job's usual cost and duration are learnt from. */
const RECENT_RUNS = 20;

/** A job is held or paused if either the database or the copy says so. */
function withCopies(settings: Settings, label: string | null): Job[] {
  const stored = JOBS.where(reading(settings), "?1 IS NULL OR label = ?1", label);
  const jobs = new Map(stored.map((job) => [job.label, job]));
  for (const copied of readCopy(settings.paths).jobs) {
    if (label !== null && copied.label !== label) continue;
    jobs.set(copied.label, { ...newJob(copied.label), ...copied, ...jobs.get(copied.label) });
  }
  return [...jobs.values()];
}

export function isPaused({ paused }: Job, now: number): boolean {
  return paused !== undefined && now < (paused.until ?? Infinity);
}

export function findJob(settings: Settings, label: string): Job | undefined {
  return withCopies(settings, label)[0];
}

export function readJob(settings: Settings, label: string): Job {
  const lastRow = (): number =>
    reading(settings).all<{ last: number }>("SELECT max(rowid) AS last FROM runs")[0]?.last ?? 0;
  return findJob(settings, label) ?? { ...newJob(label), after_row: lastRow() };
}

export function allJobs(settings: Settings): Job[] {
  return withCopies(settings, null).sort((a, b) => a.label < b.label ? -1 : 1);
}

export function updateJob(
  settings: Settings,
  label: string,
  change: (job: Job) => Job,
): { result: Job; saved: boolean } {
  const { paths } = settings;
  const db = database(settings);
  const { result: { job, isCopyStale }, saved } = db.write(() => {
    const before = readJob(settings, label);
    const job = change({ ...before });
    JOBS.save(db, job);
    // A new hold stands even if the database cannot take it: there is half-done work behind it.
    const isNewlyHeld = job.hold && !before.hold;
    const isCopied = (db.lasting || isNewlyHeld) && copyJob(paths, label, job);
    if (isCopied && !isNewlyHeld) db.ifUnsaved(() => copyJob(paths, label, before));
    // A hold or a pause is not over until the copy says so too.
    const isLifted = (before.hold && !job.hold) || (before.paused && !job.paused);
    return { job, isCopyStale: isLifted && !isCopied };
  });
  return { result: job, saved: saved && !isCopyStale };
}

/** Forgets all but a job's history. Says whether that was saved. */
export function forgetJob(settings: Settings, label: string): boolean {
  const db = database(settings);
  const { saved } = db.write(() => {
    db.run("DELETE FROM jobs WHERE label = ?", label);
    db.run("DELETE FROM documents WHERE name = ?", `snapshot/${label}`);
    db.run("DELETE FROM alerted WHERE instr(key, ?) = 1", jobKey(label, ""));
    for (const { key } of storedNeeds(settings, jobKey(label, ""))) endNeed(settings, key);
  });
  return saved && db.write(() => copyJob(settings.paths, label)).result;
}

/** A job's latest runs that have ended and were not skipped, oldest first. */
export function recentRuns(settings: Settings, { label, after_row }: Job): EndedRun[] {
  return endedRunsWhere(
    reading(settings),
    `job = ? AND (state = 'skipped') = 0 AND rowid > ? AND NOT ${UNFINISHED}
     ORDER BY rowid DESC LIMIT ${RECENT_RUNS}`,
    label,
    after_row,
  ).reverse();
}

/** A job's last skip, unless a run has ended since. */
export function latestSkip(settings: Settings, { label, after_row }: Job): EndedRun | undefined {
  return endedRunsWhere(
    reading(settings),
    `job = ?1 AND (state = 'skipped') = 1 AND rowid > coalesce((
       SELECT rowid FROM runs WHERE job = ?1 AND (state = 'skipped') = 0 AND rowid > ?2
       AND NOT ${UNFINISHED} ORDER BY rowid DESC LIMIT 1
     ), ?2) ORDER BY rowid DESC LIMIT 1`,
    label,
    after_row,
  )[0];
}

/** The last run under a label that has one of these results, even if its job is forgotten. */
export function lastRunWith(
  settings: Settings,
  label: string,
  results: string[],
): EndedRun | undefined {
  return endedRunsWhere(
    reading(settings),
    `job = ? AND (state = 'skipped') = 0 AND state IN (SELECT value FROM json_each(?))
     ORDER BY rowid DESC LIMIT 1`,
    label,
    JSON.stringify(results),
  )[0];
}
