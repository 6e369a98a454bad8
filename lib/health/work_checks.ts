// Checks of whether work is getting done.

import { DAY, formatDuration, HOUR, localTime } from "../base/clock.ts";
import { shortPath } from "../base/files.ts";
import { count } from "../base/text.ts";
import { nextStep, personsPart } from "../circuit/alerts.ts";
import { describeScope } from "../circuit/file.ts";
import { openCircuits } from "../circuit/state.ts";
import { isPaused } from "../db/jobs.ts";
import type { Job } from "../db/schema.ts";
import { missingForOverflow } from "../gate/paying.ts";
import { isLongSilence } from "../job/cadence.ts";
import { type Condition, conditionsOf } from "../job/condition.ts";
import { hasOverflow, type StoredJob } from "../job/state.ts";
import { wordingOf } from "../job/wording.ts";
import { type Facts, type Finding, ok, orOk, red, unchecked, warning } from "./facts.ts";
import { commentedOutFinding } from "./scheduler_checks.ts";

export function circuits({ circuits: { value: state, problem }, now }: Facts): Finding[] {
  if (problem) return [unchecked(problem.message)];
  const open = openCircuits(state, now).map((circuit) => {
    const person = circuit.resets_at === null ? personsPart(circuit) : undefined;
    const message = `open until ${
      person?.until ?? localTime(circuit.open_until)
    }: ${circuit.reason} (${describeScope(state, circuit)})`;
    return (person ? red : warning)(message, nextStep(circuit));
  });
  return orOk(open, "none is open");
}

function isUnloaded({ label }: Job, { entries }: Facts): boolean {
  return !(entries instanceof Error) &&
    entries.some((entry) => entry.label === label && entry.loaded === false);
}

function hasToldOfTrouble({ hold, broken, streak, login_fails }: Job): boolean {
  return Boolean(hold || broken || streak > 0 || login_fails);
}

/** When the guard last kept a job from running, or the job last failed. */
function lastExcuse({ job, skipped, runs }: StoredJob): number {
  const skippedAt = skipped && skipped.reason !== "already-running" ? skipped.at : 0;
  const last = runs.at(-1);
  return Math.max(job.paused?.until ?? 0, skippedAt, last?.state === "failed" ? last.at : 0);
}

export function lastSuccess(facts: Facts): Finding[] {
  const { circuits, watch, now } = facts;
  if (circuits.problem) return [unchecked(circuits.problem.message)];
  const { last_success, circuits: incidents } = circuits.value;
  if (last_success > 0 && now - last_success < DAY) {
    return [ok(`${formatDuration(now - last_success)} ago`)];
  }
  const { jobs } = facts;
  const expected = jobs.filter(({ job }) =>
    !isPaused(job, now) && !hasToldOfTrouble(job) && !isUnloaded(job, facts) &&
    !facts.commentedOut.includes(job.label) && !job.one_off
  );
  // What has been told explains the silence, and the jobs get a day after it to succeed again.
  const excusedUntil = Math.max(
    last_success || watch.first_tick_at || now,
    watch.circuit_open_at,
    ...incidents.map(({ open_until }) => open_until),
    ...expected.map(lastExcuse),
  );
  const allStopped = jobs.length > 0 && expected.length === 0;
  return [warning(
    last_success > 0
      ? `no successful call for ${Math.floor((now - last_success) / HOUR)} hours`
      : "no successful call has been recorded yet",
    "see that your jobs fire and call claude through the guard: claude-quota-guard history",
    !allStopped &&
      isLongSilence(expected.map(({ job }) => job), {
        since: excusedUntil,
        now,
        asleep: watch.asleep,
      })
      ? "stale"
      : undefined,
  )];
}

const HARMLESS: Condition["kind"][] = ["running", "waiting", "parked"];

function jobProblems(stored: StoredJob, facts: Facts): Finding[] {
  const { job } = stored;
  if (isPaused(job, facts.now)) return [];
  return conditionsOf(stored, facts.now, facts.watch.asleep).flatMap((condition) => {
    const { kind } = condition;

    if (HARMLESS.includes(kind)) return [];
    // The check of the scheduler's entries tells of that, and gives the cause.
    if (kind === "overdue" && isUnloaded(job, facts)) return [];
    if (kind === "overdue" && facts.commentedOut.includes(job.label)) {
      return [commentedOutFinding(job.label)];
    }
    const { what, fix = "" } = wordingOf(condition, job.label, facts.now);
    const news = kind === "overdue" || kind === "stalled" ? `${kind} ${job.label}` : undefined;
    const isMild = kind === "vanished" || (kind === "alerted" && condition.need.kind !== "failed");
    return [(isMild ? warning : red)(`job ${job.label} ${what}`, fix, news)];
  });
}

export function jobs(facts: Facts): Finding[] {
  if (facts.databaseProblem) return [unchecked(facts.databaseProblem)];
  const paused = facts.jobs.filter(({ job }) => isPaused(job, facts.now)).length;
  const rest = paused > 0 ? `${paused} paused, no other` : "none";
  const fine = `${count(facts.jobs.length, "job")}, ${rest} held, failing or overdue`;
  const problems = facts.jobs.flatMap((stored) => jobProblems(stored, facts));
  return orOk(problems, facts.jobs.length > 0 ? fine : "none has fired yet");
}

/** It says nothing while no job has --overflow. */
export function overflow({ jobs, settings, keyFails }: Facts): Finding[] {
  const labels = jobs.filter(hasOverflow).map(({ job }) => job.label).join(", ");
  const missing = missingForOverflow(settings).join(" and ");
  if (!labels) return [];
  if (missing) {
    const fix = `set it in ${shortPath(settings.configPath)}`;
    return [warning(`--overflow does nothing for ${labels} without ${missing}`, fix)];
  }
  const fix = "mend the key or overflow_key_command, and run: claude-quota-guard recover";
  return [
    keyFails ? warning("the key failed when it was last used", fix) : ok(`set up for ${labels}`),
  ];
}

export function questions({ questions, databaseProblem }: Facts): Finding[] {
  if (databaseProblem) return [unchecked(databaseProblem)];
  if (questions instanceof Error) return [unchecked(questions.message)];
  const open = questions.map(({ path, open }) =>
    warning(
      `${count(open, "open question")} in ${shortPath(path)}`,
      "run: claude-quota-guard answer",
    )
  );
  return orOk(open, "none is open");
}
