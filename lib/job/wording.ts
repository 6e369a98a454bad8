// A job's conditions, and the reasons for its skips and waits, in words. Pure.

import { formatDuration, localTime } from "../base/clock.ts";
import { shortPath } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { count } from "../base/text.ts";
import { API_ERROR, AUTH, BILLING, QUOTA, REPEATED } from "../circuit/state.ts";
import {
  type Blocker,
  EARLIER_RUN,
  REPO_BUSY,
  REPO_HELD,
  TAKEN_FURTHER,
  TREE_CHANGED,
} from "../db/schema.ts";
import { commandFor } from "../run/alerts.ts";
import type { Condition } from "./condition.ts";

const PLAIN_REASONS = new Map([
  [QUOTA, "a usage limit"],
  [AUTH, "a failed login"],
  [BILLING, "a billing problem"],
  [API_ERROR, "an API error"],
  [REPEATED, "repeated failures"],
  [EARLIER_RUN, "an earlier run"],
  [REPO_BUSY, "a busy repository"],
  [REPO_HELD, "another job's hold on its repository"],
  [TREE_CHANGED, "a changed work tree"],
  ["no-spare", "a lack of spare quota"],
  ["yield", "a quota fuller than --yield-at"],
  ["budget", "a spent --budget"],
  ["start-limit", "the limit of --max-starts"],
  ["already-running", "a run that had not ended"],
  ["backoff", "a back-off after failures"],
  ["degraded", "a diagnosis of failures"],
  ["broken", "a broken command line"],
  [TAKEN_FURTHER, "a conversation that has gone on since"],
  ["held", "a hold"],
  ["paused", "a pause"],
]);

/** The reason of a skip or an outage, to follow "because of". One given to --open stays as it is. */
export function plainReason(reason: string): string {
  return PLAIN_REASONS.get(reason) ?? safeLine(reason, 80);
}

/** What a waiter waits for, to follow "waits for". */
export function describeBlocker({ reason, why }: Blocker): string {
  if (reason === EARLIER_RUN) return `${why} to finish first`;
  if (reason === TREE_CHANGED) return "your resume or stop";
  if (reason === REPO_BUSY) return `${why ?? "another job"} to leave its repository`;
  return PLAIN_REASONS.has(reason) ? `the end of ${plainReason(reason)} (${reason})` : reason;
}

export interface Wording {
  /** What follows the job's name in a sentence. */
  what: string;
  fix?: string;
  /** The one command to start with, where a person has something to do. */
  command?: string;
}

export function wordingOf(condition: Condition, label: string, now: number): Wording {
  const resume = `run: ${commandFor("resume", label)}`;
  const retire = `if it is retired, run: ${commandFor("unschedule", label)}`;
  const read = (log: string | undefined): string => `read ${shortPath(log ?? "its output")}`;
  const run = (name: string): string => commandFor(name, label);
  switch (condition.kind) {
    case "running":
      return {
        what: `has been running for ${formatDuration(now - condition.since)}`,
        fix: `to watch it, run: ${run("logs")} --follow`,
      };
    case "waiting": {
      const { blocker, since, until } = condition;
      return {
        what: `has been waiting for ${describeBlocker(blocker)} since ${localTime(since)}, ` +
          `and gives up at ${localTime(until)}`,
      };
    }
    case "parked": {
      const what = `is parked: it was ended while it waited for ${
        describeBlocker(condition.blocker)
      }`;
      if (!condition.restarts) {
        return { what, fix: `to start it again, run: ${run("run")}`, command: run("run") };
      }
      return {
        what: `${what}, and will be started again`,
        fix: "none needed: tick starts it again once Claude works",
      };
    }
    case "calls-failing":
      return {
        what: `is running, and its last ${condition.times} calls have failed`,
        fix: `see why with: ${run("logs")}`,
        command: run("logs"),
      };
    case "logged-out":
      return {
        what: `has had no login since ${localTime(condition.since)}, though it works for others`,
        fix: "run claude setup-token, and give the job that token as CLAUDE_CODE_OAUTH_TOKEN",
        command: "claude setup-token",
      };
    case "paused":
      return {
        what: `is paused${condition.until ? ` until ${localTime(condition.until)}` : ""}`,
        fix: `to end the pause, ${resume}`,
        command: run("resume"),
      };
    case "held":
      return {
        what: `is held, because ${condition.reason}`,
        fix: `check its work, then ${resume}`,
        command: run("resume"),
      };
    case "changed":
      return {
        what: `waits for you, because ${shortPath(condition.root)} was changed while it waited`,
        fix: `to let it go on there, ${resume}; to end it, run: ${run("stop")}`,
        command: run("resume"),
      };
    case "unreadable":
      return {
        what: `cannot be read from the database (${condition.message})`,
        fix: "run: claude-quota-guard health",
      };
    case "broken":
      return {
        what: `cannot start: ${condition.message}`,
        fix: `correct its command line or, ${retire}`,
        command: run("jobs"),
      };
    case "failing": {
      const goOn = run(condition.firesOnce ? "run" : "resume");
      return {
        what: `is failing: ${count(condition.times, "time")} in a row (${condition.last?.reason})`,
        fix: `${read(condition.last?.log)}; once it is fixed, run: ${goOn}`,
        command: run("logs"),
      };
    }
    case "stalled":
      return {
        what: `has been deferred ${condition.times} times in a row (${condition.last.reason})`,
        fix: read(condition.last.log),
        command: run("logs"),
      };
    case "hung":
      return {
        what: `has probably hung: running for ${formatDuration(now - condition.since)}`,
        fix: `end it with: ${run("stop")}`,
        command: run("stop"),
      };
    case "vanished":
      return {
        what: `has a run that vanished, begun ${localTime(condition.since)}`,
        fix: `see what it left half done with: ${run("logs")}`,
        command: run("logs"),
      };
    case "alerted": {
      const { headline, next, command = run("logs") } = condition.need;
      const own = `${label} `;
      const advice = next?.replace(/\.$/, "") ?? `see: ${command}`;
      return {
        what: headline.startsWith(own) ? headline.slice(own.length) : `needs you: ${headline}`,
        fix: `${advice} (to dismiss this, ${resume})`,
        command,
      };
    }
    case "overdue":
      return {
        what: `is overdue: it has not fired since ${localTime(condition.since)}, ` +
          `and is expected every ${formatDuration(condition.expectedEvery)}`,
        fix: "check its scheduler entry; if you stopped it for a while, run: " +
          `${run("pause")}; ${retire}`,
        command: run("jobs"),
      };
  }
}
