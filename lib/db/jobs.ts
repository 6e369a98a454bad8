// Queries on jobs, and on their latest runs.

import type { Settings } from "../config/settings.ts";
import { database, reading } from "./database.ts";
import { copyHolds, type Job, jobKey, JOBS, newJob, type Run, RUNS, UNFINISHED } from "./schema.ts";

/** The runs that a job's usual cost and duration are learnt from. */
const RECENT_RUNS = 20;

export function findJob(settings: Settings, label: string): Job | undefined {
  return JOBS.where(reading(settings), "label = ?", label)[0];
}

export function readJob(settings: Settings, label: string): Job {
  const lastRow = (): number =>
    reading(settings).all<{ last: number }>("SELECT max(rowid) AS last FROM runs")[0]?.last ?? 0;
  return findJob(settings, label) ?? { ...newJob(label), after_row: lastRow() };
}

export function allJobs(settings: Settings): Job[] {
  return JOBS.where(reading(settings), "true ORDER BY label");
}

export function updateJob(
  settings: Settings,
  label: string,
  change: (job: Job) => Job,
): { result: Job; saved: boolean } {
  const db = database(settings);
  const stops = ({ hold, paused }: Job): string => JSON.stringify([hold, paused]);
  const { result: [job, stopsChanged], saved } = db.write(() => {
    const before = readJob(settings, label);
    const [was, job] = [stops(before), change(before)];
    JOBS.save(db, job);
    return [job, was !== stops(job)] as const;
  });
  if (saved && stopsChanged && db.lasting) copyHolds(db, settings.paths);
  return { result: job, saved };
}

/** Forgets all but a job's history. Says whether that was saved. */
export function forgetJob(settings: Settings, label: string): boolean {
  const db = database(settings);
  const { saved } = db.write(() => {
    db.run("DELETE FROM jobs WHERE label = ?", label);
    db.run("DELETE FROM documents WHERE name = ?", `snapshot/${label}`);
    db.run("DELETE FROM alerted WHERE instr(key, ?) = 1", jobKey(label, ""));
  });
  if (saved) copyHolds(db, settings.paths);
  return saved;
}

/** A job's latest runs that have ended and were not skipped, oldest first. */
export function recentRuns(settings: Settings, { label, after_row }: Job): Run[] {
  return RUNS.where(
    reading(settings),
    `job = ? AND (state = 'skipped') = 0 AND rowid > ? AND NOT ${UNFINISHED}
     ORDER BY rowid DESC LIMIT ${RECENT_RUNS}`,
    label,
    after_row,
  ).reverse();
}

/** A job's last skip, unless a run has ended since. */
export function latestSkip(settings: Settings, { label, after_row }: Job): Run | undefined {
  return RUNS.where(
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
export function lastRunWith(settings: Settings, label: string, results: string[]): Run | undefined {
  return RUNS.where(
    reading(settings),
    `job = ? AND (state = 'skipped') = 0 AND state IN (SELECT value FROM json_each(?))
     ORDER BY rowid DESC LIMIT 1`,
    label,
    JSON.stringify(results),
  )[0];
}
