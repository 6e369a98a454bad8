// What `jobs` prints: each job with its schedule.

import { localTime } from "../../base/clock.ts";
import { redact, redactWords } from "../../base/redact.ts";
import { keepStart, oneLine } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import type { Asleep } from "../../job/cadence.ts";
import { isPaused } from "../../job/policy.ts";
import type { SchedulerName } from "../../schedule/entry.ts";
import { nextFiring } from "../../schedule/timing.ts";
import type { KnownJob } from "../known_jobs.ts";
import { ageOf, type JobSummary, lastResult, NO_JOB, stateColour, summarise } from "./jobs_view.ts";
import { type Colour, fit, paint, widthOf } from "./layout.ts";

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
    schedule: entry?.schedule ?? null,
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
