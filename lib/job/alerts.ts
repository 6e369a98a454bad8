import type { Alert } from "../alert/alert.ts";
import { formatDuration, zonedTime } from "../base/clock.ts";
import { count } from "../base/text.ts";
import { conversationLines } from "../call/conversation_words.ts";
import { commandFor } from "./condition_words.ts";
import type { Outcome, Report } from "./ladder/outcome.ts";
import { usualSeconds } from "./lateness.ts";
import { logTail } from "./log.ts";
import type { JobOptions } from "./options.ts";
import { type Job, lastFailure, type Run } from "./state.ts";

const LEFTOVERS_SHOWN = 20;

export function logLine(log: string | undefined): string {
  return log ? `Log: ${log}` : "";
}

/** Where to look into a run. */
function traceLines({ log, conversation }: Partial<Run> = {}): string[] {
  return [logLine(log), ...conversation ? conversationLines(conversation) : []];
}

/** A failure's facts, for every alert that speaks of one. */
function failureLines(job: Job): string[] {
  const run = lastFailure(job);
  return [
    `Cause: ${run?.cause}.`,
    `Streak: ${count(job.streak, "failure")} in a row.`,
    ...traceLines(run),
  ];
}

export function leftoverList(leftovers: string[]): string {
  const more = leftovers.length - LEFTOVERS_SHOWN;
  return [...leftovers.slice(0, LEFTOVERS_SHOWN), ...more > 0 ? [`and ${more} more`] : []].join(
    "\n",
  );
}

export function runAlert(
  report: Report,
  { job, before, outcome }: { job: Job; before: Job; outcome: Outcome },
): Alert {
  const name = `job ${job.label}`;
  const quote = logTail(outcome.log);
  const story = { topic: name, cause: report === "streak" ? "streak" : "outcome" };
  switch (report) {
    case "failed":
    case "streak": {
      const next = report === "failed"
        ? "Next: it runs again at its next firing. You will hear when it recovers."
        : "Next: its next firing explains instead of running, and then it backs off. " +
          `Once it is fixed, run: ${commandFor("resume", job.label)}`;
      const title = `${name} FAILED${job.streak > 1 ? ` ${job.streak} times in a row` : ""}`;
      return { ...story, title, lines: [...failureLines(job), next], quote };
    }
    case "recovered":
      return {
        ...story,
        title: `${name} RECOVERED`,
        lines: [
          before.streak
            ? `It ran well after ${count(before.streak, "failure")} in a row.`
            : "It starts again, and ran well.",
        ],
        good: true,
      };
    case "vanished":
      return {
        title: `${name} VANISHED`,
        lines: [
          `Its run of ${
            zonedTime(outcome.at)
          } never ended: the guard was killed, or the machine stopped.`,
          ...traceLines(outcome),
          "Next: it is running again now. Check what that run left half done.",
        ],
        quote,
      };
    case "held":
      return {
        title: `${name} HELD`,
        lines: [
          `It will not run, because ${job.hold?.reason}.`,
          ...traceLines(outcome),
          `Next: check its work, then tick its entry in ASK.md or run: ${
            commandFor("resume", job.label)
          }`,
        ],
        ...outcome.leftovers?.length
          ? { quote: leftoverList(outcome.leftovers), keep: "start" }
          : { quote },
      };
  }
}

/** The alert of a firing that explains. Without a diagnosis, it has the plain facts. */
export function degradedAlert(job: Job, diagnosis: { text?: string; problem?: string }): Alert {
  const log = lastFailure(job)?.log;
  return {
    title: `job ${job.label} DEGRADED`,
    lines: [
      ...failureLines(job),
      `It was not run this time, and is tried again from ${zonedTime(job.backoff_until)}.`,
      `Next: fix it, then run: ${commandFor("resume", job.label)}`,
      diagnosis.text
        ? "Claude's diagnosis and plan, from a read-only look:"
        : `There is no diagnosis (${diagnosis.problem}). Its last output:`,
    ],
    quote: diagnosis.text ?? logTail(log),
    keep: diagnosis.text ? "start" : "end",
  };
}

export function hungAlert(job: Job, now: number): Alert {
  const { at, pid, log } = job.running!;
  const usual = usualSeconds(job);
  return {
    title: `job ${job.label} has probably HUNG`,
    lines: [
      `It has been running for ${formatDuration(now - at)}${
        usual === undefined ? "" : `, and usually takes ${formatDuration(usual)}`
      }. Its other firings are skipped.`,
      logLine(log),
      `Next: if so, end it with: kill ${pid}`,
    ],
    quote: logTail(log),
  };
}

export function startLimitAlert({ label, maxStarts }: JobOptions, until: number): Alert {
  return {
    title: `job ${label} is starting too often (start-limit)`,
    lines: [
      `It has started ${count(maxStarts!.count, "time")} in ${formatDuration(maxStarts!.seconds)}.`,
      `Firings beyond that rate are skipped. It can start again at ${zonedTime(until)}.`,
      "Next: check its schedule. With launchd, look for KeepAlive.",
    ],
  };
}

export function thenAlert(label: string, cause: string, log: string | undefined): Alert {
  return {
    title: `job ${label}: its --then command FAILED`,
    lines: [
      `The job ran well, but the command after it did not: ${cause}.`,
      logLine(log),
      "Next: fix that command. This is told again only after it has worked once.",
    ],
    quote: logTail(log),
  };
}

export function brokenAlert(label: string, message: string): Alert {
  return {
    title: `job ${label} CANNOT START`,
    lines: [message, "Next: fix its plist, unit or crontab line. Until then it never runs."],
  };
}
