// The report as one message, and sending it once a day. It is never stored: it quotes the agents.

import type { Alert } from "../alert/alert.ts";
import { sendNow } from "../alert/outbox.ts";
import { failuresOf, wasDelivered } from "../alert/send.ts";
import { DAY, HOUR, localDay, now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { tryLock } from "../base/lock.ts";
import { warn } from "../base/output.ts";
import { safeLine } from "../base/redact.ts";
import { count } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import { Stored } from "../db/database.ts";
import { briefDetails, stoppedLines, weekLines } from "./delay_wording.ts";
import type { JobReport } from "./jobs.ts";
import { needsHeadline } from "./needs.ts";
import { readPeriod, type Report } from "./report.ts";
import {
  byInterest,
  commitLine,
  isRoutine,
  lastFailureLines,
  lastWordsHeading,
  NO_RUN,
  otherLines,
  periodOf,
  resultsAndCost,
  summaryOf,
  uncommittedLines,
} from "./wording.ts";

const COMMITS_SHOWN = 5;
const LINE_LENGTH = 500;

/** What gives way when a channel has no room, first things first. */
const DROPPED = ["commit", "routine job", "quote", "note", "outage detail", "job", "need"] as const;

interface Part {
  lines: string[];
  /** Absent if it always stays. */
  noun?: typeof DROPPED[number];
}

function jobParts(job: JobReport): Part[] {
  const title = `${job.label}: ${resultsAndCost(job)}`;
  if (isRoutine(job)) return [{ lines: [title], noun: "routine job" }];
  const commits = job.commits.length > 0 ? `, ${count(job.commits.length, "commit")}` : "";
  const quote = job.last_words?.split("\n").map((line) => `> ${line}`);
  const parts: Part[] = [
    { lines: [title + commits, ...lastFailureLines(job), ...uncommittedLines(job)], noun: "job" },
  ];
  if (quote) parts.push({ lines: [lastWordsHeading(job), ...quote], noun: "quote" });
  for (const commit of job.commits.slice(-COMMITS_SHOWN)) {
    parts.push({ lines: [`• ${commitLine(commit)}`], noun: "commit" });
  }
  return parts;
}

function partsOf(report: Report): Part[] {
  const { needs_you: needs, jobs } = report;
  return [
    ...needs.map(({ text, command }): Part => ({ lines: [text, `→ ${command}`], noun: "need" })),
    { lines: ["", jobs.length > 0 ? `Jobs: ${summaryOf(report)}` : NO_RUN] },
    ...byInterest(jobs).flatMap(jobParts),
    ...otherLines(report).map((line): Part => ({ lines: [line], noun: "note" })),
    { lines: ["", ...stoppedLines(report)] },
    ...briefDetails(report).map((line): Part => ({ lines: [line], noun: "outage detail" })),
    { lines: weekLines(report) },
  ];
}

function leftOutLines(gone: Part[], { since, until }: Report): string[] {
  if (gone.length === 0) return [];
  const counts = [...Map.groupBy(gone, ({ noun }) => noun!)].reverse().map(([noun, { length }]) =>
    count(length, noun === "need" ? "thing" : noun) + (noun === "need" ? " for you to do" : "")
  );
  const all = `claude-quota-guard report --since ${Math.ceil((until - since) / HOUR)}h`;
  return ["", `Left out: ${counts.join(", ")}. For all of it, run: ${all}`];
}

export function messageFor(report: Report): Alert {
  const needsYou = report.needs_you.length > 0;
  // Half a command may do something else than the whole.
  const safe = (line: string): string => safeLine(line, line[0] === "→" ? Infinity : LINE_LENGTH);
  const parts = partsOf(report).map((part) => ({ ...part, lines: part.lines.map(safe) }));
  const order = DROPPED.flatMap((noun) => parts.filter((part) => part.noun === noun).reverse());
  function without(amount: number): Alert {
    const gone = new Set<Part>(order.slice(0, amount));
    return {
      headline: `Report. ${needsHeadline(report.needs_you)}`,
      title: `report, ${periodOf(report)}`,
      needsYou,
      good: !needsYou,
      lines: [
        ...parts.flatMap((part) => gone.has(part) ? [] : part.lines),
        ...leftOutLines([...gone], report),
      ],
      shorter: amount < order.length ? () => without(amount + 1) : undefined,
    };
  }
  return without(0);
}

/** The last time that the local clock showed `time`. */
function lastAt(time: string, now: number): number {
  const [hours, minutes] = time.split(":").map(Number);
  const on = (day: number): number =>
    new Date(now * 1000).setHours(24 * day + hours, minutes, 0, 0) / 1000;
  return on(0) <= now ? on(0) : on(-1);
}

/** Where the report that is due starts, if one is. The first waits for today's time. Pure. */
export function dueSince(time: string, sentAt: number, now: number): number | undefined {
  const due = lastAt(time, now);
  // One that was sent in the future was sent by a wrong clock.
  if (sentAt > 0 && sentAt <= now + HOUR) return sentAt < due ? sentAt : undefined;
  return localDay(due) === localDay(now) || now - due < HOUR ? now - DAY : undefined;
}

/** The watchdog's part. A report that is not delivered is made anew by the next tick. */
export async function sendDailyReport(settings: Settings): Promise<void> {
  if (!settings.reportAt) return;
  using lock = attempt(() => tryLock(settings.paths.lock("report")));
  const store = new Stored(settings, "report", () => ({ sent_at: 0 }));
  const since = dueSince(settings.reportAt, store.read().sent_at, now());
  // If it could not be noted as sent, every tick would send one.
  if (!lock || since === undefined || !store.update(() => {}).saved) return;
  const { report } = await readPeriod(settings, since);
  const deliveries = await sendNow(settings, messageFor(report));
  if (wasDelivered(deliveries)) store.update((kept) => kept.sent_at = report.until);
  else if (deliveries.length > 0) warn(`The report was not sent: ${failuresOf(deliveries)}`);
}
