import { formatDuration, localDay, localTime } from "../../base/clock.ts";
import { dollars } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { countRuns, runsWith } from "../../db/history.ts";
import type { RunResult } from "../../db/schema.ts";
import type { Asleep } from "../../job/cadence.ts";
import { type Condition, conditionsOf, type JobState, stateOf } from "../../job/condition.ts";
import type { StoredJob } from "../../job/state.ts";
import { type Colour, fit, paint, widthOf, wrap } from "./layout.ts";

const DAYS = 14;
/** What the other columns leave of 80, for the label and the result. */
const FREE_COLUMNS = 42;

export const NO_JOB = "No job yet. See claude-quota-guard help schedule, or help adopt.";

/** One job, as `status --json` gives it. It only ever gains fields. */
export interface JobSummary {
  label: string;
  state: JobState;
  last_result: RunResult | null;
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
  /** Oldest first, ending today. */
  days: { day: string; ran: number; failed: number; skipped: number; cut_short: number }[];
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
      byJob: Map.groupBy(countRuns(settings, from, to), ({ job }) => job),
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

/** The table has no room for the end of a pause. Those who wait for Claude are listed above it. */
function pauseLines({ label, waiting_for, until }: JobSummary): string[] {
  if (waiting_for !== "resume") return [];
  return wrap(`${label} is paused until ${until ? localTime(until) : "you resume it"}.`, "");
}

export function stateColour(state: JobState): Colour | undefined {
  if (state === "idle" || state === "running") return undefined;
  return ["waiting", "parked", "paused"].includes(state) ? "yellow" : "red";
}

/** Its state, unless it is idle. */
function resultOf(job: JobSummary): [string, Colour?] {
  const [{ state }, colour] = [job, stateColour(job.state)];
  return state === "idle"
    ? lastResult(job)
    : [colour === "red" ? state.toUpperCase() : state, colour];
}

export function ageOf({ last_at }: JobSummary, now: number): string {
  return last_at === null ? "" : formatDuration(now - last_at).split(" ")[0];
}

export function lastResult({ last_result, last_reason }: JobSummary): [string, Colour?] {
  switch (last_result) {
    case null:
      return ["not fired yet", "dim"];
    case "ok":
      return ["ok", "green"];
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

function dayMark({ ran, failed, skipped, cut_short }: JobSummary["days"][number]): string {
  if (failed > 0) return paint("x", "red");
  if (cut_short > 0) return paint("/", "yellow");
  if (skipped > 0) return paint(ran > 0 ? "~" : "-", "yellow");
  return ran > 0 ? paint("o", "green") : paint(".", "dim");
}

export function jobLines(jobs: JobSummary[], now: number): string[] {
  if (jobs.length === 0) return ["", NO_JOB];
  const labelWidth = Math.min(26, Math.max(3, ...jobs.map(({ label }) => widthOf(label))));
  const row = (cells: string[], colour?: Colour): string => {
    const [label, result, age, streak, cost, days] = cells;
    return [
      fit(label, labelWidth),
      paint(fit(result, FREE_COLUMNS - labelWidth), colour),
      `${fit(age, 4, "right")} ${fit(streak, 6, "right")} ${fit(cost, 6, "right")}`,
      days,
    ].join("  ");
  };
  const rows = jobs.map((job) => {
    const [result, colour] = resultOf(job);
    const { cost_usd } = job;
    const cost = cost_usd === null
      ? "?"
      : cost_usd < 100
      ? dollars(cost_usd)
      : `$${Math.round(cost_usd)}`;
    return row(
      [job.label, result, ageOf(job, now), `${job.streak}`, cost, job.days.map(dayMark).join("")],
      colour,
    );
  });
  const pauses = jobs.flatMap(pauseLines);
  const costMissing = jobs.some(({ cost_usd }) => cost_usd === null);
  return [
    "",
    paint(row(["JOB", "LAST RESULT", "AGO", "STREAK", "COST", `LAST ${DAYS} DAYS`]), "bold"),
    ...rows,
    ...pauses.length > 0 ? ["", ...pauses] : [],
    "",
    paint("o ran   x failed   / cut short   - skipped   ~ some skipped   . did not fire", "dim"),
    ...costMissing ? [paint("? cost is known only where Claude reported one", "dim")] : [],
  ];
}
