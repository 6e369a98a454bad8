// A job's condition in words, with what to do about it. Pure.

import { formatDuration, localTime } from "../base/clock.ts";
import { shortPath } from "../base/files.ts";
import { count, shellWord } from "../base/text.ts";
import type { Condition } from "./condition.ts";

export interface Wording {
  /** What follows the job's name in a sentence. */
  what: string;
  fix?: string;
}

/** One of our commands on one job, as a person would type it. */
export function commandFor(name: string, label: string): string {
  return `claude-quota-guard ${name} ${shellWord(label)}`;
}

export function wordingOf(condition: Condition, label: string, now: number): Wording {
  const resume = `run: ${commandFor("resume", label)}`;
  const retire = `if it is retired, run: ${commandFor("unschedule", label)}`;
  const read = (log: string | undefined): string => `read ${shortPath(log ?? "its output")}`;
  switch (condition.kind) {
    case "unreadable":
      return { what: `has a state that cannot be used: ${condition.message}` };
    case "running":
      return {
        what: `has been running for ${formatDuration(now - condition.since)}`,
        fix: `to watch it, run: ${commandFor("logs", label)} --follow`,
      };
    case "waiting":
    case "interrupted": {
      const { kind, since, reason, until } = condition;
      const how = kind === "waiting" ? "waiting for Claude" : `paused in mid-run (${reason})`;
      const limit = until ? `, and gives up at ${localTime(until)}` : "";
      return { what: `has been ${how} since ${localTime(since)}${limit}` };
    }
    case "owed":
      return {
        what: `was ended while it waited, and its firing of ${localTime(condition.since)} is owed`,
        fix: condition.restart ? "none needed: tick starts it again once Claude works" : undefined,
      };
    case "logged-out":
      return {
        what: `has had no login since ${localTime(condition.since)}, though it works for others`,
        fix: "run claude setup-token, and give the job that token as CLAUDE_CODE_OAUTH_TOKEN",
      };
    case "paused":
      return {
        what: `is paused${condition.until ? ` until ${localTime(condition.until)}` : ""}`,
        fix: `to end the pause, ${resume}`,
      };
    case "held":
      return {
        what: `is held, because ${condition.reason}`,
        fix: `check its work, then ${resume}`,
      };
    case "broken":
      return {
        what: `cannot start: ${condition.message}`,
        fix: `correct its command line or, ${retire}`,
      };
    case "failing":
      return {
        what: `is failing: ${count(condition.times, "time")} in a row (${condition.last?.cause})`,
        fix: `${read(condition.last?.log)}; once it is fixed, ${resume}`,
      };
    case "stalled":
      return {
        what: `has been deferred ${condition.times} times in a row (${condition.last.cause})`,
        fix: read(condition.last.log),
      };
    case "hung":
      return {
        what: `has probably hung: running for ${formatDuration(now - condition.since)}`,
        fix: `end it with: kill ${condition.pid}`,
      };
    case "vanished":
      return {
        what: `has a run that vanished, begun ${localTime(condition.since)}`,
        fix: "none needed: its next firing reports that, and runs",
      };
    case "overdue":
      return {
        what: `is overdue: it has not fired since ${localTime(condition.since)}, ` +
          `and is expected every ${formatDuration(condition.expectedEvery)}`,
        fix: "check its scheduler entry; if you stopped it for a while, run: " +
          `${commandFor("pause", label)}; ${retire}`,
      };
  }
}
