// What the person is told of a job.

import type { Alert } from "../../alert/alert.ts";
import { noteNeed } from "../../alert/needs.ts";
import { raise, raiseOnce } from "../../alert/outbox.ts";
import { formatDuration, HOUR, now, zonedTime } from "../../base/clock.ts";
import { shortPath } from "../../base/files.ts";
import { redact } from "../../base/redact.ts";
import { count } from "../../base/text.ts";
import { conversationLines } from "../../claude/continuation.ts";
import type { Settings } from "../../config/settings.ts";
import { alertedAt, noteAlerted } from "../../db/alerted.ts";
import { updateJob } from "../../db/jobs.ts";
import { type EndedRun, type Job, jobKey } from "../../db/schema.ts";
import type { Asleep } from "../../db/watch.ts";
import { commandFor, keptLines, logsLine } from "../../run/alerts.ts";
import { logTail } from "../../run/log.ts";
import { looksHung, usualSeconds } from "../cadence.ts";
import { lastFailure } from "../condition.ts";
import type { JobOptions } from "../options.ts";
import type { PolicyNews } from "../policy.ts";
import { atTerminal, type StoredJob } from "../state.ts";

const LEFTOVERS_SHOWN = 20;

/** Where to look into a run. */
function traceLines({ label }: Job, run: EndedRun | undefined): string[] {
  const log = logsLine(label, { failed: run?.state === "failed" });
  const conversation = run?.conversation;
  return [...keptLines(run), log, ...conversation ? conversationLines(conversation) : []];
}

/** A failure's facts, for every alert that speaks of one. */
function failureLines(job: Job, run: EndedRun | undefined): string[] {
  return [
    `Cause: ${run?.reason}.`,
    `Streak: ${count(job.streak, "failure")} in a row.`,
    ...traceLines(job, run),
  ];
}

/** The next step for a job that has had its one firing. */
export function afterOnlyFiring(label: string): { next: string; commands: string[] } {
  return {
    next: "Next: it does not fire again, so run it or unschedule it.",
    commands: [`To run it: ${commandFor("run", label)}`],
  };
}

/** The next step that a failure's alert gives. */
function afterFailure(news: PolicyNews, job: Job): { next: string; commands: string[] } {
  if (job.one_off) return afterOnlyFiring(job.label);
  if (news === "failed") {
    const next = "Next: it runs again at its next firing. You will hear when it recovers.";
    return { next, commands: [] };
  }
  const next = "Next: fix it. Its next firing explains instead of running, and then it backs off.";
  return { next, commands: [resumeLine(job)] };
}

function resumeLine({ label }: Job): string {
  return `Once it is fixed, run: ${commandFor("resume", label)}`;
}

export function leftoverList(leftovers: string[]): string {
  const more = leftovers.length - LEFTOVERS_SHOWN;
  const lines = leftovers.slice(0, LEFTOVERS_SHOWN);
  if (more > 0) lines.push(`and ${more} more`);
  return lines.join("\n");
}

export function heldAlert(job: Job, run: EndedRun | undefined, leftovers: string[]): Alert {
  return {
    headline: `${job.label} is held: ${job.hold?.reason}`,
    needsYou: true,
    title: `job ${job.label} HELD`,
    subject: job.hold && { kind: "hold", job: job.label, at: job.hold.at },
    lines: [
      `It will not run, because ${job.hold?.reason}.`,
      job.hold?.repo
        ? `Until it is resumed, no other job starts in ${shortPath(job.hold.repo)}.`
        : "",
      "Next: check its work, and then resume it.",
      ...traceLines(job, run),
    ],
    commands: [`To resume it, tick its entry in ASK.md or run: ${commandFor("resume", job.label)}`],
    log: run?.log,
    ...leftovers.length > 0
      ? { quote: leftoverList(leftovers), keep: "start" }
      : { quote: logTail(run?.log) },
  };
}

interface PolicySubject {
  job: Job;
  before: Job;
  run: EndedRun;
  leftovers: string[];
  /** The run was idle, and the one before it had failed at its work. */
  isUntried: boolean;
}

export function policyAlert(news: PolicyNews, subject: PolicySubject): Alert {
  const { job, before, run, leftovers, isUntried } = subject;
  if (news === "held") return heldAlert(job, run, leftovers);
  const name = `job ${job.label}`;
  const story = { topic: name, cause: "outcome" };
  if (news === "recovered") {
    const how = before.streak
      ? `It ran well after ${count(before.streak, "failure")} in a row.`
      : "It starts again, and ran well.";
    return {
      ...story,
      headline: `${job.label} ${isUntried ? "has had an idle run" : "works again"}`,
      title: `${name} RECOVERED`,
      lines: [
        how,
        isUntried ? "But it called no claude, so the work that failed is still untried." : "",
      ],
      good: true,
    };
  }
  const { next, commands } = afterFailure(news, job);
  return {
    ...story,
    headline: `${job.label} failed: ${run.reason}`,
    needsYou: true,
    title: `${name} FAILED`,
    subject: { kind: "failure", job: job.label },
    lines: [next, ...failureLines(job, run)],
    commands,
    quote: logTail(run.log),
    log: run.log,
  };
}

/** The alert of a job that keeps failing, with Claude's diagnosis or else its last output. */
export function degradedAlert(
  { job, runs }: StoredJob,
  diagnosis: { text?: string; problem?: string },
): Alert {
  const log = lastFailure(runs)?.log;
  return {
    headline: `${job.label} keeps failing: ${lastFailure(runs)?.reason}`,
    needsYou: true,
    title: `job ${job.label} DEGRADED`,
    subject: { kind: "failure", job: job.label },
    also: job.streak > 1 ? [`job ${job.label} FAILED ${job.streak} times in a row`] : [],
    lines: [
      `It was not run this time, and is tried again from ${zonedTime(job.backoff_until)}.`,
      "Next: fix it.",
      ...failureLines(job, lastFailure(runs)),
    ],
    commands: [resumeLine(job)],
    caption: diagnosis.text
      ? "Claude's diagnosis and plan, from a read-only look:"
      : `There is no diagnosis (${diagnosis.problem}). Its last output:`,
    quote: diagnosis.text ?? logTail(log),
    keep: diagnosis.text ? "start" : "end",
    log,
  };
}

function startLimitAlert(
  label: string,
  maxStarts: NonNullable<JobOptions["maxStarts"]>,
  until: number,
): Alert {
  return {
    headline: `${label} starts too often`,
    needsYou: true,
    title: `job ${label} is starting too often (start-limit)`,
    lines: [
      `It has started ${count(maxStarts.count, "time")} in ${formatDuration(maxStarts.seconds)}.`,
      `Firings beyond that rate are skipped. It can start again at ${zonedTime(until)}.`,
      "Next: check its schedule. With launchd, look for KeepAlive.",
    ],
  };
}

function brokenAlert(label: string, message: string): Alert {
  return {
    headline: `${label} cannot start`,
    needsYou: true,
    title: `job ${label} CANNOT START`,
    lines: [message, "Next: fix its plist, unit or crontab line. Until then it never runs."],
  };
}

/** Alerts of a skip for --max-starts, unless the job has had another such skip lately. */
export function alertOfStartLimit(
  settings: Settings,
  { label, maxStarts }: JobOptions,
  until: number,
): void {
  if (!maxStarts) return;
  const key = jobKey(label, "start-limit");
  const quiet = Math.abs(now() - (alertedAt(settings, key) ?? 0));
  const goodWhile = Math.max(HOUR, 2 * maxStarts.seconds);
  const alert = startLimitAlert(label, maxStarts, until);
  if (quiet > goodWhile) raise(settings, alert);
  const listing = { command: commandFor("jobs", label), until: now() + goodWhile };
  noteNeed(settings, key, { ...alert, listing });
  noteAlerted(settings, key);
}

export function alertIfHung(settings: Settings, stored: StoredJob, asleep: Asleep): void {
  const { job: { label }, current, runs } = stored;
  if (current?.state !== "running" || !looksHung(current, runs, now(), asleep)) return;
  const usual = usualSeconds(runs);
  const usually = usual === undefined ? "" : `, and usually takes ${formatDuration(usual)}`;
  const soFar = formatDuration(now() - current.began_at);
  raiseOnce(settings, jobKey(label, "hung"), {
    headline: `${label} has probably hung`,
    needsYou: true,
    title: `job ${label} has probably HUNG`,
    lines: [
      `It has been running for ${soFar}${usually}. Its other firings are skipped.`,
      logsLine(label),
      `Next: if so, end it with: ${commandFor("stop", label)}`,
    ],
    quote: logTail(current.log),
  });
}

/** Alerts once of a job that cannot start, unless a person is there to read the message. */
export function alertOfBrokenJob(settings: Settings, label: string, mistake: string): void {
  if (atTerminal()) return;
  const message = redact(mistake);
  updateJob(settings, label, (job) => {
    if (job.broken?.message !== message) raise(settings, brokenAlert(label, message));
    return { ...job, broken: { at: now(), message } };
  });
}
