// How a job stands, for every view and check, and that in words. Pure.

import { formatDuration, localTime } from "../base/clock.ts";
import { shortPath } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { count } from "../base/text.ts";
import { API_ERROR, AUTH, BILLING, QUOTA, REPEATED } from "../circuit/state.ts";
import { isPaused } from "../db/jobs.ts";
import type { AlertedNeed } from "../db/needs.ts";
import {
  type Blocker,
  EARLIER_RUN,
  type EndedRun,
  type Job,
  type ParkedRun,
  REPO_BUSY,
  REPO_HELD,
  type RunningRun,
  TREE_CHANGED,
  type WaitingRun,
} from "../db/schema.ts";
import type { Asleep } from "../db/watch.ts";
import { commandFor } from "../run/alerts.ts";
import { deadlineOf, willRestart } from "../db/run_facts.ts";
import { FAILURES_WORTH_AN_ALERT } from "../run/machine.ts";
import { looksHung, type Overdue, overdue } from "./cadence.ts";
import type { StoredJob } from "./state.ts";

const STALLED_AFTER = 5;

export type Condition =
  | { kind: "running" | "vanished" | "logged-out"; since: number }
  | { kind: "waiting"; since: number; blocker: Blocker; until: number }
  | { kind: "parked"; since: number; blocker: Blocker; until: number; restarts: boolean }
  | { kind: "hung"; since: number }
  | { kind: "paused"; until?: number }
  | { kind: "held"; reason: string }
  | { kind: "changed"; root: string }
  | { kind: "broken" | "unreadable"; message: string }
  | { kind: "failing"; times: number; last?: EndedRun; firesOnce?: boolean }
  | { kind: "calls-failing"; times: number }
  | { kind: "stalled"; times: number; last: EndedRun }
  | { kind: "alerted"; need: AlertedNeed }
  | { kind: "overdue" } & Overdue;

/** The conditions that the JSON's `state` can name. With none of them, a job is idle. */
const STATES = [
  "unreadable",
  "running",
  "waiting",
  "paused",
  "held",
  "broken",
  "parked",
  "overdue",
] as const;

export type JobState = typeof STATES[number] | "idle";

function activity(run: RunningRun | WaitingRun | ParkedRun, job: Job, now: number): Condition {
  if (run.state === "running") return { kind: "running", since: run.began_at };
  const wait = { ...run.wait, until: deadlineOf(run) };
  if (run.state === "waiting") return { kind: "waiting", ...wait };
  return { kind: "parked", ...wait, restarts: willRestart(run, job, now) };
}

export function lastFailure(runs: EndedRun[]): EndedRun | undefined {
  return runs.findLast(({ state }) => state === "failed");
}

/** What keeps its runs from going well. Only the gravest counts. */
function trouble({ job, runs, current }: StoredJob): Condition | undefined {
  if (job.hold) return { kind: "held", reason: job.hold.reason };
  if (job.broken) return { kind: "broken", message: job.broken.message };
  if (job.login_fails !== undefined) return { kind: "logged-out", since: job.login_fails };
  if (job.streak > 0) {
    const firesOnce = job.one_off !== undefined;
    return { kind: "failing", times: job.streak, last: lastFailure(runs), firesOnce };
  }
  const times = current?.live.streaks.failures ?? 0;
  if (times >= FAILURES_WORTH_AN_ALERT) return { kind: "calls-failing", times };
  // Tasks that keep meeting a passing fault blame nobody, and with no circuit nobody is told.
  const deferred = runs.slice(-STALLED_AFTER).filter(({ state }) => state === "deferred");
  const last = deferred.at(STALLED_AFTER - 1);
  if (!last || last.circuit) return undefined;
  return { kind: "stalled", times: STALLED_AFTER, last };
}

/** All that holds of a job now. Nothing holds of one that is idle and well. */
export function conditionsOf(stored: StoredJob, now: number, asleep: Asleep): Condition[] {
  const { job, runs, current, parked, unreadable } = stored;
  if (unreadable) return [{ kind: "unreadable", message: unreadable }];
  const paused = isPaused(job, now);
  const last = runs.at(-1);
  // A job is not expected to have fired while it was paused.
  const fired_at = Math.max(job.fired_at, job.paused?.until ?? 0);
  const late = !current && !paused && !job.broken &&
    overdue({ ...job, fired_at }, last?.state === "vanished" ? undefined : last, now, asleep);
  const change = (current ?? parked.at(0))?.live.tree_change;
  const found: (Condition | false | undefined)[] = [
    current && activity(current, job, now),
    paused && { kind: "paused", until: job.paused?.until },
    change && { kind: "changed", root: change.root },
    trouble(stored),
    current?.state === "running" && looksHung(current, runs, now, asleep) &&
    { kind: "hung", since: current.began_at },
    !current && last?.state === "vanished" && { kind: "vanished", since: last.at },
    !current && !change && parked[0] && activity(parked[0], job, now),
    late && { kind: "overdue", ...late },
    ...stored.needs.map((need): Condition => ({ kind: "alerted", need })),
  ];
  return found.filter((condition) => !!condition);
}

export function stateOf(conditions: Condition[]): JobState {
  return STATES.find((state) => conditions.some(({ kind }) => kind === state)) ?? "idle";
}

export const TAKEN_FURTHER = "taken-further";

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
    case "waiting":
      return {
        what: `has been waiting for ${describeBlocker(condition.blocker)} since ${
          localTime(condition.since)
        }, and gives up at ${localTime(condition.until)}`,
      };
    case "parked":
      return {
        what: `is parked: it was ended while it waited for ${describeBlocker(condition.blocker)}${
          condition.restarts ? ", and will be started again" : ""
        }`,
        fix: condition.restarts
          ? "none needed: tick starts it again once Claude works"
          : `to start it again, run: ${run("run")}`,
        command: condition.restarts ? undefined : run("run"),
      };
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
    case "failing":
      return {
        what: `is failing: ${count(condition.times, "time")} in a row (${condition.last?.reason})`,
        fix: `${read(condition.last?.log)}; once it is fixed, run: ${
          run(condition.firesOnce ? "run" : "resume")
        }`,
        command: run("logs"),
      };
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
