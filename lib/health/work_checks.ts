// Checks of whether work is getting done.

import { nextStep } from "../alert/circuit_alerts.ts";
import { describeScope } from "../circuit/file.ts";
import { openCircuits } from "../circuit/state.ts";
import { resumeCommand } from "../job/alerts.ts";
import { isLongSilence, looksHung, overdue } from "../job/lateness.ts";
import { type Job, lastFailure, type StoredJob, unfinishedRun } from "../job/state.ts";
import { DAY, HOUR } from "../base/clock.ts";
import { formatDuration } from "../base/duration.ts";
import { localTime } from "../base/local_time.ts";
import { shortPath } from "../base/paths.ts";
import { count, shellWord } from "../base/text.ts";
import type { Facts } from "./facts.ts";
import { type Finding, ok, orOk, red, unchecked, warning } from "./finding.ts";

export function circuits({ circuits: { value: state, problem }, now }: Facts): Finding[] {
  if (problem) return [unchecked(problem.message)];
  const open = openCircuits(state, now).map((circuit) => {
    const needsAPerson = !circuit.manual && ["auth", "billing"].includes(circuit.reason);
    const message = `open until ${localTime(circuit.open_until)}: ${circuit.reason} (${
      describeScope(state, circuit)
    })`;
    return (needsAPerson ? red : warning)(message, nextStep(circuit));
  });
  return orOk(open, "none is open");
}

export function lastSuccess({ circuits, watch: { value: watch }, jobs, now }: Facts): Finding[] {
  if (circuits.problem) return [unchecked(circuits.problem.message)];
  const { last_success, circuits: incidents } = circuits.value;
  if (last_success > 0 && now - last_success < DAY) {
    return [ok(`${formatDuration(now - last_success)} ago`)];
  }
  // An outage explains the silence, and the jobs get a day after it to succeed again.
  const excusedUntil = Math.max(
    last_success || watch.first_tick_at || now,
    watch.circuit_open_at,
    ...incidents.map(({ open_until }) => open_until),
  );
  return [warning(
    last_success > 0
      ? `no successful call for ${Math.floor((now - last_success) / HOUR)} hours`
      : "no successful call has been recorded yet",
    "see that your jobs fire and call claude through the guard: claude-quota-guard history",
    isLongSilence(jobs.map(({ job }) => job), { since: excusedUntil, now, asleep: watch.asleep })
      ? "stale"
      : undefined,
  )];
}

const STALLED_AFTER = 5;

/** Tasks that keep meeting a passing fault blame nobody, and with no circuit nobody is told. */
function isStalled({ runs, cut_short }: Job): boolean {
  const deferred = runs.slice(-STALLED_AFTER).filter(({ result }) => result === "deferred");
  return !cut_short && deferred.length === STALLED_AFTER;
}

function jobProblems({ job, active, problem }: StoredJob, { now, watch }: Facts): Finding[] {
  if (problem) return [unchecked(problem.message)];
  const name = `job ${job.label}`;
  const retire = `if it is retired, run: claude-quota-guard unschedule ${shellWord(job.label)}`;
  const failure = lastFailure(job);
  const findings: Finding[] = [];
  if (job.hold) {
    const fix = `check its work, then run: ${resumeCommand(job.label)}`;
    findings.push(red(`${name} is held, because ${job.hold.reason}`, fix));
  } else if (job.broken) {
    const fix = `correct its command line or, ${retire}`;
    findings.push(red(`${name} cannot start: ${job.broken.message}`, fix));
  } else if (job.streak > 0) {
    findings.push(red(
      `${name} is failing: ${count(job.streak, "time")} in a row (${failure?.cause})`,
      `read ${shortPath(failure?.log ?? "its output")}; once it is fixed, run: ${
        resumeCommand(job.label)
      }`,
    ));
  } else if (isStalled(job)) {
    const { cause, log } = job.runs.at(-1)!;
    const message = `${name} has been deferred ${STALLED_AFTER} times in a row (${cause})`;
    findings.push(red(message, `read ${shortPath(log ?? "its output")}`, `stalled ${job.label}`));
  }
  if (active && looksHung(job, now, watch.value.asleep)) {
    const { at, pid } = job.running!;
    const message = `${name} has probably hung: running for ${formatDuration(now - at)}`;
    findings.push(red(message, `end it with: kill ${pid}`));
  }
  const vanished = !active && unfinishedRun(job);
  if (vanished) {
    const message = `${name}'s run of ${localTime(vanished.at)} vanished`;
    findings.push(warning(message, "none needed: its next firing reports that, and runs"));
  }
  const late = active || job.broken ? undefined : overdue(job, now, watch.value.asleep);
  if (late) {
    findings.push(red(
      `${name} is overdue: it has not fired since ${localTime(late.since)}, and is expected every ${
        formatDuration(late.expectedEvery)
      }`,
      `check its scheduler entry or, ${retire}`,
      `overdue ${job.label}`,
    ));
  }
  return findings;
}

export function jobs(facts: Facts): Finding[] {
  if (facts.jobsFolder instanceof Error) return [unchecked(facts.jobsFolder.message)];
  const fine = `${count(facts.jobs.length, "job")}, none held, failing or overdue`;
  const problems = facts.jobs.flatMap((stored) => jobProblems(stored, facts));
  return orOk(problems, facts.jobs.length > 0 ? fine : "none has fired yet");
}

export function questions({ questions }: Facts): Finding[] {
  if (questions instanceof Error) return [unchecked(questions.message)];
  const open = questions.map(({ path, open }) =>
    warning(`${count(open, "open question")} in ${shortPath(path)}`, "deal with each, then tick it")
  );
  return orOk(open, "none is open");
}
