// Each job's summary, and what `jobs` prints: all jobs with their schedules, or all about one.

import { formatDuration, localDay, localTime, MINUTE } from "../../base/clock.ts";
import { shortPath } from "../../base/files.ts";
import { redact, redactWords } from "../../base/redact.ts";
import { dollars, keepStart, oneLine, printable } from "../../base/text.ts";
import { describeScope } from "../../circuit/file.ts";
import { openCircuits, type State } from "../../circuit/state.ts";
import type { Settings } from "../../config/settings.ts";
import { isIdle } from "../../db/idle.ts";
import { isPaused } from "../../db/jobs.ts";
import { isForQuota } from "../../db/run_facts.ts";
import type { EndedRun, RunResult } from "../../db/schema.ts";
import { countRuns, idleAmong, runsWith } from "../../db/totals.ts";
import type { Asleep } from "../../db/watch.ts";
import { type Condition, conditionsOf, type JobState, stateOf } from "../../job/condition.ts";
import type { StoredJob } from "../../job/state.ts";
import { plainReason, type Wording, wordingOf } from "../../job/wording.ts";
import type { Quota } from "../../quota/file.ts";
import { commandFor } from "../../run/alerts.ts";
import { typed } from "../../schedule/compose.ts";
import type { SchedulerName } from "../../schedule/entry.ts";
import { nextFiring } from "../../schedule/timing.ts";
import type { KnownJob } from "../known_jobs.ts";
import { type Colour, fit, paint, widthOf } from "./layout.ts";

export const DAYS = 14;
export const NO_JOB = "No job yet. See claude-quota-guard help schedule, or help adopt.";

/** One job, as `status --json` gives it. It only ever gains fields. */
export interface JobSummary {
  label: string;
  state: JobState;
  last_result: RunResult | null;
  /** Whether that `ok` was of a run with nothing to do. */
  last_idle: boolean;
  last_reason: string | null;
  last_at: number | null;
  streak: number;
  hold_reason: string | null;
  /** While it is waiting, parked or paused: for what, and until when at the latest. */
  waiting_for: string | null;
  until: number | null;
  /** Of its last run. Null if neither a transcript nor JSON output gave it. */
  cost_usd: number | null;
  log: string | null;
  /** Oldest first, ending today. The idle runs are among those that `ran`. */
  days: {
    day: string;
    ran: number;
    idle: number;
    failed: number;
    skipped: number;
    cut_short: number;
  }[];
}

export function summarise(
  settings: Settings,
  jobs: StoredJob[],
  now: number,
  asleep: Asleep,
): JobSummary[] {
  const midnight = (daysOn: number): number =>
    new Date(now * 1000).setHours(24 * daysOn, 0, 0, 0) / 1000;
  const days = Array.from({ length: DAYS }, (_, index) => {
    const [from, to] = [midnight(index + 1 - DAYS), midnight(index + 2 - DAYS)];
    return {
      day: localDay(from),
      byJob: Map.groupBy(countRuns(settings, from, to, { sinceScheduled: true }), ({ job }) => job),
    };
  });
  return jobs.map((stored): JobSummary => {
    const { job, runs, skipped, current, parked } = stored;
    const [run, conditions] = [runs.at(-1), conditionsOf(stored, now, asleep)];
    const last = skipped ?? run;
    return {
      label: job.label,
      state: stateOf(conditions),
      last_result: last?.state as RunResult ?? null,
      last_idle: last !== undefined && isIdle(settings, last.id),
      last_reason: last?.reason ?? null,
      last_at: (skipped ? skipped.ended_at : run?.began_at) ?? last?.at ?? null,
      streak: job.streak,
      hold_reason: job.hold?.reason ?? null,
      ...waitOf(conditions),
      cost_usd: run?.cost ?? null,
      log: current?.log ?? parked[0]?.log ?? run?.log ?? null,
      days: days.map(({ day, byJob }) => {
        const sum = (...results: RunResult[]): number =>
          runsWith(byJob.get(job.label) ?? [], results);
        const cut_short = sum("deferred", "stopped");
        return {
          day,
          ran: sum("ok"),
          idle: idleAmong(byJob.get(job.label) ?? []),
          failed: sum("failed", "vanished"),
          skipped: sum("skipped"),
          cut_short,
        };
      }),
    };
  }).sort((a, b) => a.label < b.label ? -1 : 1);
}

function waitOf([first]: Condition[]): Pick<JobSummary, "waiting_for" | "until"> {
  if (first?.kind === "paused") return { waiting_for: "resume", until: first.until ?? null };
  if (first?.kind !== "waiting" && first?.kind !== "parked") {
    return { waiting_for: null, until: null };
  }
  return { waiting_for: first.blocker.reason, until: first.until };
}

export function stateColour(state: JobState): Colour | undefined {
  if (state === "idle" || state === "running") return undefined;
  return ["waiting", "parked", "paused"].includes(state) ? "yellow" : "red";
}

export function ageOf({ last_at }: JobSummary, now: number): string {
  return last_at === null ? "" : formatDuration(now - last_at).split(" ")[0];
}

export function lastResult(job: JobSummary): [string, Colour?] {
  const { last_result, last_idle, last_reason, state } = job;
  switch (last_result) {
    case null:
      return [
        ["running", "waiting", "parked"].includes(state) ? "none yet" : "not fired yet",
        "dim",
      ];
    case "ok":
      return last_idle ? ["idle: nothing to do"] : ["ok", "green"];
    case "failed":
      return [`FAILED: ${last_reason?.replace(/^claude /, "")}`, "red"];
    case "vanished":
      return ["VANISHED", "red"];
    case "deferred":
      return ["deferred: cut short", "yellow"];
    case "stopped":
      return ["stopped", "yellow"];
    case "skipped":
      return [`skipped: ${last_reason}`, "yellow"];
  }
}

// What `jobs` prints: each job with its schedule.

const CELL_LENGTH = 40;

/** One job, as `jobs --json` gives it. What is not known is null. It only ever gains fields. */
export interface ScheduledJob extends JobSummary {
  scheduler: SchedulerName | null;
  schedule: string | null;
  next_at: number | null;
  command: string[] | null;
  options: string[] | null;
  folder: string | null;
}

/** The first firing that no pause will skip. */
function nextAt({ job, entry }: KnownJob, now: number): number | undefined {
  if (job.one_off) {
    return job.one_off.at > now && !job.one_off.stays_after ? job.one_off.at : undefined;
  }
  const after = isPaused(job, now) ? job.paused?.until && job.paused.until - 1 : now;
  if (!entry || entry.notInCrontab || after === undefined) return undefined;
  const firings = entry.timings.filter((timing) => !("every" in timing) || job.fired_at > 0)
    .flatMap((timing) => nextFiring(timing, after, job.fired_at) ?? []);
  return firings.length > 0 ? Math.min(...firings) : undefined;
}

export function scheduledJobs(
  settings: Settings,
  jobs: KnownJob[],
  now: number,
  asleep: Asleep,
): ScheduledJob[] {
  const byLabel = new Map(jobs.map((known) => [known.job.label, known]));
  return summarise(settings, jobs, now, asleep).map((job) =>
    withSchedule(job, byLabel.get(job.label)!, now)
  );
}

function withSchedule(summary: JobSummary, known: KnownJob, now: number): ScheduledJob {
  const { job, entry } = known;
  const line = entry?.line ?? job.line;
  const words = line && redactWords(line.words);
  const end = words?.includes("--") ? words.indexOf("--") : undefined;
  return {
    ...summary,
    scheduler: entry?.scheduler ?? null,
    schedule: job.one_off ? "once" : entry?.schedule ?? null,
    next_at: nextAt(known, now) ?? null,
    command: words && end !== undefined ? words.slice(end + 1) : null,
    options: words?.slice(0, end) ?? null,
    folder: line?.folder ?? null,
  };
}

function cell(text: string): string {
  return keepStart(oneLine(text), CELL_LENGTH);
}

export function timetableLines(jobs: ScheduledJob[], now: number): string[] {
  if (jobs.length === 0) return [NO_JOB];
  const heads = ["JOB", "SCHEDULE", "NEXT", "STATE", "AGO", "LAST RESULT"];
  const rows = [
    heads.map((head): [string, Colour?] => [head, "bold"]),
    ...jobs.map((job): [string, Colour?][] => {
      const [result, colour] = lastResult(job);
      return [
        [job.label],
        [cell(job.schedule ?? "?")],
        [job.next_at ? localTime(job.next_at) : "-"],
        [job.state, stateColour(job.state)],
        [ageOf(job, now)],
        [cell(job.last_result === "failed" ? redact(result) : result), colour],
      ];
    }),
  ];
  const widths = heads.map((_, at) => Math.max(...rows.map((row) => widthOf(row[at][0]))));
  return rows.map((row) =>
    row.map(([text, colour], at) =>
      paint(at < row.length - 1 ? fit(text, widths[at]) : text, colour)
    )
      .join("  ")
  );
}

// What `jobs LABEL` prints.

const RUNS_SHOWN = 10;

interface AroundJob {
  now: number;
  asleep: Asleep;
  circuits: State;
  /** The command that loads its entry again, if that is not loaded. */
  reload?: string;
  /** The last word of the quota on it. */
  decision?: string;
  /** Those of its recent runs that had nothing to do. */
  idle: Set<EndedRun>;
}

/** What a job that fires once is waiting for, if it is not under way. */
export function oneOffWording({ job: { label, one_off }, current, parked }: StoredJob): Wording[] {
  if (!one_off || current || parked.length > 0) return [];
  if (!one_off.stays_after) return [{ what: `runs once, at ${localTime(one_off.at)}` }];
  const command = commandFor("run", label);
  const fix = `run: ${command}, or: ${commandFor("unschedule", label)}`;
  return [{ what: "has had its one firing, and does not fire again", fix, command }];
}

/** All that keeps it from running, or from running well. */
function hindrances(
  known: KnownJob,
  { now, asleep, circuits, reload, decision }: AroundJob,
): Wording[] {
  const { job: { label, backoff_until }, skipped, entry } = known;
  const found = conditionsOf(known, now, asleep).map((one) => wordingOf(one, label, now));
  if (known.current && decision?.startsWith("waits")) found.push({ what: decision });
  if (reload) {
    const how = !entry || entry.notInCrontab ? "is commented out or gone" : "is not loaded";
    found.push({
      what: `does not fire, because its ${entry?.scheduler ?? "cron"} entry ${how}`,
      fix: `to bring it back, run: ${reload}`,
    });
  }
  found.push(...oneOffWording(known));
  if (backoff_until > now) found.push({ what: `is backing off until ${localTime(backoff_until)}` });
  for (const circuit of openCircuits(circuits, now)) {
    const cause = `${circuit.reason} (${describeScope(circuits, circuit)})`;
    const certain = skipped?.reason === circuit.reason;
    found.push({
      what: `${certain ? "is" : "may be"} stopped by ${cause} until ${
        localTime(circuit.open_until)
      }`,
      fix: "see: claude-quota-guard status",
    });
  }
  if (skipped) {
    const { at, reason = "", why = `because of ${plainReason(reason)}` } = skipped;
    found.push({ what: `was skipped at ${localTime(at)} (${reason}): ${why}` });
  }
  return found;
}

function runLine(
  { at, state: result, reason: cause, seconds = 0, cost }: EndedRun,
  isIdle: boolean,
): string {
  const spent = `${formatDuration(seconds).padStart(7)}  ${
    (cost ? dollars(cost) : "").padStart(6)
  }`;
  return `  ${localTime(at).padEnd(16)}  ${spent}  ${isIdle ? "idle" : result}${
    cause ? `: ${oneLine(cause)}` : ""
  }`;
}

export function detailLines(known: KnownJob, job: ScheduledJob, around: AroundJob): string[] {
  const { entry, runs } = known;
  const { label, state, schedule, next_at, command, options, folder } = job;
  const facts = {
    Schedule: schedule ?? "not known",
    Entry: entry ? `${entry.scheduler} (${entry.where})` : "none found",
    Next: next_at && `${localTime(next_at)}, in ${formatDuration(next_at - around.now)}`,
    Command: command ? typed(command) : "not known",
    Folder: folder ? shortPath(folder) : "not known",
    Options: options && (typed(options) || "none"),
  };
  const sentences = hindrances(known, around)
    .flatMap(({ what, fix }) => [`It ${what}.`, ...fix ? [`  Next: ${fix}`] : []]);
  const recent = runs.length === 0 ? ["No run yet."] : [
    "Recent runs:",
    ...runs.slice(-RUNS_SHOWN).map((run) => runLine(run, around.idle.has(run))),
    `For the last one's output, run: ${commandFor("logs", label)}`,
  ];
  const body = [
    ...Object.entries(facts).filter(([, value]) => value)
      .map(([name, value]) => `  ${name.padEnd(8)}  ${value}`),
    ...sentences.length > 0 ? ["", ...sentences] : [],
    "",
    ...recent,
  ];
  const title = `${paint(label, "bold")}: ${paint(state, stateColour(state))}`;
  return [title, ...body.map((line) => redact(printable(line)))];
}

/** Why a job with --spare or --yield-at was last held back or let through. */
export function decisionOn(
  { job: { label }, skipped, current, runs }: StoredJob,
  quotas: Quota[],
): string | undefined {
  const last = quotas.flatMap(({ decided }) => Object.hasOwn(decided, label) ? decided[label] : [])
    .sort((a, b) => a.at - b.at).at(-1);
  const blocker = current?.state === "waiting" ? current.wait.blocker : undefined;
  if (blocker && isForQuota(blocker)) return `waits: ${blocker.why}`;
  if (skipped && !current) return skipped.why && `waits: ${skipped.why}`;
  // A decision that is older than the last run is from when the job had the flag.
  const began = (current ?? runs.at(-1))?.at ?? Infinity;
  if (last && last.at >= began - MINUTE) return `${last.held ? "stopped" : "ran"}: ${last.why}`;
}
