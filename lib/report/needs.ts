// What needs a person now, for `status` and the report. Changes nothing.

import { DAY, localTime } from "../base/clock.ts";
import { safeLine } from "../base/redact.ts";
import { capitalized, count } from "../base/text.ts";
import { describeScope } from "../circuit/file.ts";
import { AUTH, isOngoing, QUOTA, REPEATED, type State } from "../circuit/state.ts";
import { needsAnAdmin } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import { reading, startedAnewAt } from "../db/database.ts";
import { isPaused } from "../db/jobs.ts";
import { type AlertedNeed, isJobKey, lastingNeeds } from "../db/needs.ts";
import type { EndedRun } from "../db/schema.ts";
import type { Asleep } from "../db/watch.ts";
import { keyFailedAt } from "../gate/key_state.ts";
import { missingForOverflow } from "../gate/paying.ts";
import { runChecks } from "../health/checks.ts";
import { type Facts, gatherFacts } from "../health/facts.ts";
import { stuckAlerts } from "../health/setup_checks.ts";
import { cutShort } from "../job/alerts/warning_alerts.ts";
import { type Condition, conditionsOf } from "../job/condition.ts";
import { isHoldOf } from "../job/questions/holds.ts";
import { isOfJob, openEntries } from "../job/questions/questions.ts";
import type { StoredJob } from "../job/state.ts";
import { wordingOf } from "../job/wording.ts";
import { commandFor } from "../run/alerts.ts";
import { starvedSeconds } from "./starved.ts";

/** Nothing is spare on a week's first day, and a busy day or two may follow. */
const STARVED_AFTER = 3 * DAY;
const TEXT_LENGTH = 400;
const HEALTH = "claude-quota-guard health";
/** What these checks of `health` find is listed in words of its own, with a better command. */
const CHECKED_HERE = ["circuits", "jobs", "outbox"];

/** Each kind with the noun that counts it, the most pressing first. */
const KINDS = {
  "database": "unreadable database",
  "login": "failed login",
  "account": "account problem",
  "question": "open question",
  "held": "held job",
  "failed": "failed job",
  "unfinished": "unfinished run",
  "stuck": "stuck job",
  "review": "waiting review",
  "no-quota": "starved backlog",
  "alerts": "broken alert channel",
  "setup": "set-up problem",
  "warning": "warning",
};

export interface Need {
  /** Null if it is no one job's. */
  label: string | null;
  kind: keyof typeof KINDS;
  /** Redacted, and whole without the label. */
  text: string;
  command: string;
}

const KIND_OF_CONDITION: Partial<Record<Condition["kind"], Need["kind"]>> = {
  "logged-out": "login",
  "held": "held",
  "changed": "held",
  "broken": "failed",
  "failing": "failed",
  "calls-failing": "failed",
  "parked": "unfinished",
  "vanished": "unfinished",
  "stalled": "stuck",
  "hung": "stuck",
  "overdue": "stuck",
};

/** Whether a condition lasts until a person acts, or was their own doing or ends by itself. */
function needsAPerson(condition: Condition): boolean {
  return condition.kind in KIND_OF_CONDITION &&
    !(condition.kind === "parked" && condition.restarts);
}

function circuitNeeds(state: State, now: number): Need[] {
  return state.circuits.flatMap((circuit): Need[] => {
    const { manual, reason, detail, opened_at } = circuit;
    const since = `since ${localTime(opened_at)} (${describeScope(state, circuit)})`;
    if (manual) return [];
    if (reason === AUTH) {
      const text = `Claude has had no login ${since}`;
      return [{ label: null, kind: "login", text, command: "claude auth login" }];
    }
    const endsByItself = reason === REPEATED || (reason === QUOTA && !needsAnAdmin(detail));
    if (endsByItself || !isOngoing(circuit, now)) return [];
    const text = `Claude has refused calls ${since}: ${detail}. Once that is mended`;
    return [{ label: null, kind: "account", text, command: "claude-quota-guard recover" }];
  });
}

/** A hold has an entry too, which its job speaks for. */
function questionNeeds(settings: Settings, jobs: StoredJob[]): Need[] {
  return openEntries(settings).flatMap((entry): Need[] => {
    const { job } = jobs.find(({ job }) => isOfJob(entry, job.label)) ?? {};
    if (job?.hold && isHoldOf(job, entry)) return [];
    const reply = entry.number ? ` ${entry.number} "your reply"` : "";
    return [{
      label: job?.label ?? null,
      kind: "question",
      text: job ? `${job.label} asks: ${entry.text.replace(`(${job.label}) `, "")}` : entry.text,
      command: `claude-quota-guard answer${reply}`,
    }];
  });
}

function failedOnce(label: string, run: EndedRun | undefined): string {
  return `${label} failed${run ? ` on ${localTime(run.at)}: ${run.reason}` : ""}`;
}

/** What its last run has left that no condition tells of, such as a single task that failed. */
function lastRunNeed({ job: { label }, runs, current }: StoredJob): Need | undefined {
  const last = runs.at(-1);
  if (current || !last) return undefined;
  if (last.state === "failed") {
    const text = failedOnce(label, last);
    return { label, kind: "failed", text, command: commandFor("logs", label) };
  }
  const cut = cutShort(label, last);
  return cut && { label, kind: "unfinished", ...cut };
}

function starvedNeed(settings: Settings, stored: StoredJob, now: number): Need | undefined {
  const { label } = stored.job;
  const seconds = starvedSeconds(settings, stored, now);
  if (seconds < STARVED_AFTER) return undefined;
  const text = `${label} has had no spare quota for ${Math.floor(seconds / DAY)} days. ` +
    "Drop its --spare, or see what uses the quota";
  return { label, kind: "no-quota", text, command: "claude-quota-guard usage" };
}

function alertedNeed(need: AlertedNeed, label: string | null): Need {
  const { kind = "warning", headline, next } = need;
  const command = need.command ?? (label === null ? HEALTH : commandFor("logs", label));
  const whole = next ? `${headline}. ${capitalized(next)}` : headline;
  // The advice may hold a command, and half of one may do something else than the whole.
  return { label, kind, text: whole.length <= TEXT_LENGTH ? whole : headline, command };
}

function jobNeeds(settings: Settings, stored: StoredJob, now: number, asleep: Asleep): Need[] {
  const { label } = stored.job;
  const conditions = conditionsOf(stored, now, asleep);
  // A pause hides a job's troubles, unless they keep other work waiting.
  const keepsOthers = stored.job.hold?.repo !== undefined ||
    conditions.some(({ kind }) => kind === "changed");
  if (isPaused(stored.job, now) && !keepsOthers) return [];
  const needs = conditions.filter(needsAPerson).map((condition): Need => {
    const { what, command } = wordingOf(condition, label, now);
    const kind = KIND_OF_CONDITION[condition.kind]!;
    const isFirst = condition.kind === "failing" && condition.times === 1;
    const text = isFirst ? failedOnce(label, condition.last) : `${label} ${what}`;
    return { label, kind, text, command: command! };
  });
  if (needs.length === 0) {
    const isAtRest = conditions.every(({ kind }) => kind === "alerted");
    const need = starvedNeed(settings, stored, now) ?? (isAtRest && lastRunNeed(stored));
    if (need) needs.push(need);
  }
  // The run's own record has the better command for what it left unfinished.
  for (const alerted of stored.needs) {
    const isListed = alerted.kind === "unfinished" &&
      needs.some(({ kind }) => kind === "unfinished");
    if (!isListed) needs.push(alertedNeed(alerted, label));
  }
  return needs;
}

/** A job that is paused still has its work. */
function reviewNeeds({ job: { label, worktree } }: StoredJob): Need[] {
  if (worktree?.to_review === undefined) return [];
  const text = `${label} has ${count(worktree.to_review, "commit")} to review`;
  return [{ label, kind: "review", text, command: commandFor("review", label) }];
}

function alertNeeds({ outbox, now }: Facts): Need[] {
  const stuck = stuckAlerts({ outbox, now }).length;
  const text = `${count(stuck, "alert")} could not be sent (${outbox.last_failure})`;
  const command = "claude-quota-guard test-alert";
  return stuck > 0 ? [{ label: null, kind: "alerts", text, command }] : [];
}

function keyNeeds(settings: Settings): Need[] {
  const at = keyFailedAt(settings);
  if (at === undefined || missingForOverflow(settings).length > 0) return [];
  const text = `The overflow key failed on ${localTime(at)}. Once it or its command is mended`;
  return [{ label: null, kind: "account", text, command: "claude-quota-guard recover" }];
}

/** Without it, all the rest would look well. */
function databaseNeeds(settings: Settings, now: number): Need[] {
  const why = reading(settings).unreadable;
  if (why) {
    const text = `The database cannot be read (${why})`;
    return [{ label: null, kind: "database", text, command: HEALTH }];
  }
  // This very view may have found the damage, so there need not have been an alert yet.
  const damagedAt = startedAnewAt(settings);
  if (damagedAt === undefined || now >= damagedAt + DAY) return [];
  const text = `The guard's database was found damaged on ${localTime(damagedAt)}, and earlier ` +
    "failures and waiting runs are not known any more. Check the disk, and see that your jobs run";
  return [{ label: null, kind: "warning", text, command: "claude-quota-guard jobs" }];
}

/** Whatever else makes `health` RED, and is not among the `known` needs. */
function healthNeeds(facts: Facts, known: Need[]): Need[] {
  const isDatabaseKnown = known.some(({ kind }) => kind === "database");
  return runChecks(facts).flatMap(({ check, level, message, repeats }): Need[] => {
    const isKnown = CHECKED_HERE.includes(check) || (check === "state" && isDatabaseKnown) ||
      known.some(({ label, kind }) =>
        label === repeats && kind !== "question" && kind !== "review"
      );
    if (level !== "RED" || isKnown) return [];
    return [{ label: null, kind: "setup", text: capitalized(message), command: HEALTH }];
  });
}

export async function readNeeds(settings: Settings): Promise<Need[]> {
  const facts = await gatherFacts(settings, "view");
  const { jobs, circuits, watch, now } = facts;
  const ofNoJob = lastingNeeds(settings).filter(({ key }) => !isJobKey(key));
  const known = [
    ...circuitNeeds(circuits.value, now),
    ...keyNeeds(settings),
    ...questionNeeds(settings, jobs),
    ...jobs.flatMap((stored) => jobNeeds(settings, stored, now, watch.asleep)),
    ...jobs.flatMap(reviewNeeds),
    ...ofNoJob.map((need) => alertedNeed(need, null)),
    ...alertNeeds(facts),
    ...databaseNeeds(settings, now),
  ];
  const order = Object.keys(KINDS);
  return [...known, ...healthNeeds(facts, known)].map((need) => ({
    ...need,
    text: safeLine(need.text, TEXT_LENGTH),
  }))
    .sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
}

export function nounOf(kind: Need["kind"]): string {
  return KINDS[kind];
}

/** Such as `Needs you: 2 open questions, 1 held job.` */
export function needsHeadline(needs: Need[]): string {
  const counts = [...Map.groupBy(needs, ({ kind }) => kind)]
    .map(([kind, { length }]) => count(length, KINDS[kind]));
  return needs.length > 0 ? `Needs you: ${counts.join(", ")}.` : "Nothing needs you.";
}
