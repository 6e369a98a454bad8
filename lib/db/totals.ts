// Counts and sums over a period of history.

import { now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { reading } from "./database.ts";
import { ENDED } from "./history.ts";
import { IDLE } from "./idle.ts";
import { type IncidentRecord, INCIDENTS, type RunResult } from "./schema.ts";

export interface RunCount {
  job: string;
  result: RunResult;
  runs: number;
}

/** With how many of them were idle. */
export type RunCountWithIdle = RunCount & { idle: number };

export function idleAmong(counts: RunCountWithIdle[]): number {
  return counts.reduce((sum, { idle }) => sum + idle, 0);
}

export function runsWith(counts: RunCount[], results: RunResult[]): number {
  return counts.reduce((sum, { result, runs }) => results.includes(result) ? sum + runs : sum, 0);
}

/**
 * How many runs of each job that fired in a period came to each result. With `sinceScheduled`, those
 * of an earlier job with the same label are left out.
 */
export function countRuns(
  settings: Settings,
  since: number,
  until = Infinity,
  { sinceScheduled = false } = {},
): RunCountWithIdle[] {
  const own = "AND rowid > coalesce((SELECT more ->> 'after_row' FROM jobs WHERE label = job), 0)";
  return reading(settings).all(
    `SELECT job, state AS result, count(*) AS runs, sum(${IDLE}) AS idle
     FROM runs INDEXED BY runs_by_time
     WHERE at >= ? AND at < ? AND ${ENDED} ${sinceScheduled ? own : ""} GROUP BY job, state`,
    since,
    until,
  );
}

/** How often each job was skipped for an incident, the most first. */
export function countSkips(settings: Settings, incident: string): RunCount[] {
  return reading(settings).all(
    `SELECT job, state AS result, count(*) AS runs FROM runs
     WHERE incident = ? AND ${ENDED} GROUP BY job ORDER BY runs DESC`,
    incident,
  );
}

export interface JobSpend {
  /** Null for the calls made outside any job. */
  label: string | null;
  runs: number;
  calls: number;
  cost_usd: number;
  tokens: number;
  calls_without_cost: number;
}

/** What each job used, dearest first. A diagnosis counts towards its job, and a probe to none. */
export function spendByJob(
  settings: Settings,
  { since, until = Infinity, account }: { since: number; until?: number; account?: string },
): JobSpend[] {
  const spent = reading(settings).all<JobSpend>(
    `SELECT job AS label, 0 AS runs, sum(type = 'call') AS calls,
       round(total(cost), 6) AS cost_usd, total(tokens) AS tokens,
       sum(type = 'call' AND cost IS NULL) AS calls_without_cost
     FROM calls WHERE at >= ?1 AND at < ?2 AND type != 'probe' AND kind != 'refused'
       AND (?3 IS NULL OR account = ?3) GROUP BY job`,
    since,
    until,
    account ?? null,
  );
  const jobs = new Map(spent.map((job) => [job.label, { ...job }]));
  for (const { job: label, result, runs } of countRuns(settings, since, until)) {
    if (result === "skipped") continue;
    const unused = { label, runs: 0, calls: 0, cost_usd: 0, tokens: 0, calls_without_cost: 0 };
    const job = jobs.get(label) ?? unused;
    jobs.set(label, { ...job, runs: job.runs + runs });
  }
  return [...jobs.values()]
    .sort((a, b) => b.cost_usd - a.cost_usd || b.tokens - a.tokens || b.calls - a.calls);
}

/** The latest record of each incident from `since` on. `current` are those that are not closed yet. */
export function incidentsSince(
  settings: Settings,
  since: number,
  current: IncidentRecord[],
): IncidentRecord[] {
  const all = [
    ...INCIDENTS.where(reading(settings), "at >= ? ORDER BY rowid", since),
    ...current.filter(({ until }) => until >= since),
  ];
  return [...new Map(all.map((record) => [record.incident, record])).values()]
    .sort((a, b) => a.opened_at - b.opened_at);
}

/** The time from `since` to `now` during which any of these was open. They come oldest first. */
export function secondsDown(
  incidents: Pick<IncidentRecord, "opened_at" | "until">[],
  since: number,
  now: number,
): number {
  let down = 0;
  let counted = since;
  for (const { opened_at, until } of incidents) {
    down += Math.max(0, Math.min(until, now) - Math.max(opened_at, counted));
    counted = Math.max(counted, until);
  }
  return down;
}

export interface Totals {
  incidents: number;
  /** Time during which any circuit was open. */
  down_seconds: number;
  runs: number;
  runs_idle: number;
  runs_failed: number;
  runs_deferred: number;
  runs_skipped: number;
  calls: number;
  calls_failed: number;
  calls_refused: number;
  calls_without_cost: number;
  probes: number;
  spend_usd: number;
}

export function totalsSince(
  settings: Settings,
  { since, job, current }: { since: number; job?: string; current: IncidentRecord[] },
): Totals {
  const incidents = incidentsSince(settings, since, current);
  const counts = countRuns(settings, since).filter((count) => !job || count.job === job);
  const runs = (...results: RunResult[]): number => runsWith(counts, results);
  const ran = "type = 'call' AND kind != 'refused'";
  // A run's cost is that of its calls, so only the calls count.
  const [calls] = reading(settings).all<Totals>(
    `SELECT total(${ran}) AS calls, total(${ran} AND kind NOT IN ('ok', 'plan-back')) AS calls_failed,
       total(kind = 'refused') AS calls_refused,
       total(${ran} AND cost IS NULL) AS calls_without_cost,
       total(type = 'probe') AS probes, round(total(cost), 6) AS spend_usd
     FROM calls WHERE at >= ?1 AND (?2 IS NULL OR job = ?2)`,
    since,
    job ?? null,
  );
  return {
    ...calls,
    incidents: incidents.length,
    down_seconds: secondsDown(incidents, since, now()),
    runs: runs("ok", "failed", "deferred", "vanished", "stopped"),
    runs_idle: idleAmong(counts),
    runs_failed: runs("failed", "vanished"),
    runs_deferred: runs("deferred"),
    runs_skipped: runs("skipped"),
  };
}
