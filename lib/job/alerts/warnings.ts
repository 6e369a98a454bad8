// What a run's calls show about its job, and what of that is alerted once though nothing failed.

import type { Alert } from "../../alert/alert.ts";
import { noteNeed } from "../../alert/needs.ts";
import { raise, raiseOnce } from "../../alert/outbox.ts";
import { now } from "../../base/clock.ts";
import { NOT_TRUSTED } from "../../claude/undone_work.ts";
import { alertedAt, alertedKeys, forgetAlerted, noteAlerted } from "../../db/alerted.ts";
import { lastWorkingRuns } from "../../db/idle.ts";
import { endNeed, storedNeeds } from "../../db/needs.ts";
import { findRun } from "../../db/runs.ts";
import { type EndedRun, type Job, jobKey } from "../../db/schema.ts";
import { metBudget } from "../attempts/result.ts";
import type { RunningJob } from "../attempts/supervise.ts";
import type { Work } from "../tasks/run_tasks.ts";
import { deniedAlert, deniedPrograms, deniedTools } from "./denied_alert.ts";
import {
  billedToKey,
  budgetSpentAlert,
  callWarningAlert,
  cutShort,
  loginFails,
  notDoneAlert,
  overBudgetAlert,
  swallowedAlert,
  taskUndoneAlert,
  untriedAlert,
} from "./warning_alerts.ts";

const NOT_DONE = "not-done";
const DENIED = "denied ";
const UNDONE = "undone ";
/** The keys of warnings that a good run does not make news again, such as a set of denied tools. */
const LASTING = /^(denied |then$|land$|start-limit$|background$)/;
/** The keys that leave "Needs you" after a good run in which their cause did not come up. */
const UNTIL_A_CLEAN_RUN = /^(denied |background$|unfinished$)/;
/** The keys of work that a task list has left. They are over once it has no task to run. */
const OF_OPEN_TASKS = /^(undone |unfinished$|budget$)/;

/** Each warning that holds of this run, by a key under which it is alerted once. */
function warningsOf({ options, run, tally }: RunningJob, work: Work): Map<string, Alert> {
  const { label, budget, tasks } = options;
  const { records } = tally;
  // The alert of a failed run gives its cause, so that needs no warning as well.
  const isAlertedAsFailure = work.result === "failed" && !work.blameless;
  const warnings = new Map<string, Alert>();
  const tools = deniedTools(records);
  if (tools.length > 0) warnings.set(DENIED + tools, deniedAlert(label, records));
  if (tally.swallowed.length > 0) warnings.set("swallowed", swallowedAlert(label, tally));
  if (work.lastWords?.say === "not-done") {
    warnings.set(NOT_DONE, notDoneAlert(label, work.lastWords.quote, work.kept));
  }
  if (!isAlertedAsFailure) {
    for (const cause of tally.undone) warnings.set(UNDONE + cause, taskUndoneAlert(label, cause));
  }
  for (const warning of records.flatMap(({ warnings = [] }) => warnings)) {
    const isInDeniedAlert = warning.text === NOT_TRUSTED.text;
    const hasFailedTask = warning.failsTask && tasks;
    if (isInDeniedAlert || hasFailedTask) continue;
    warnings.set(warning.text, callWarningAlert(label, warning));
  }
  if (budget === undefined) return warnings;

  const hasMetBudget = work.heldBack === "budget" || metBudget(records.at(-1));
  const hasUnguardedCall = records.some(({ call }) => call === undefined);
  if (hasMetBudget && !isAlertedAsFailure) {
    warnings.set("budget", budgetSpentAlert(label, budget));
  } else if (hasUnguardedCall && (run.read().cost ?? 0) > budget) {
    warnings.set("over-budget", overBudgetAlert(label, budget));
  }
  return warnings;
}

/** A run that found nothing to do shows nothing of how its job's calls go. */
function madeNoCall({ tally }: RunningJob, job: Job): boolean {
  return tally.records.length === 0 && job.accounts !== undefined;
}

function isEmptyPoll(running: RunningJob, job: Job): boolean {
  return madeNoCall(running, job) && !running.options.tasks;
}

/** The run before this one, if that has left work undone which this one has not tried again. */
export function untriedFailure(running: RunningJob, job: Job, work: Work): EndedRun | undefined {
  const { settings, options, runs } = running;
  const last = runs.at(-1);
  if (!last || work.result !== "ok" || !isEmptyPoll(running, job)) return;
  if (last.state !== "failed" && last.state !== "vanished" && !cutShort(options.label, last)) {
    return;
  }
  return lastWorkingRuns(settings, options.label, 1).find(({ id }) => id === last.id);
}

/** Lists the conversation of a parked run, if the run that has ended it found nothing to do. */
export function noteIfUntried({ settings, options, tally }: RunningJob, parkedId: string): void {
  const { label, tasks } = options;
  if (tasks || tally.records.length > 0) return;
  const run = findRun(settings, parkedId);
  if (!run || run.live || !cutShort(label, run)) return;
  noteNeed(settings, jobKey(label, "unfinished"), untriedAlert(label, run));
}

/** Forgets the warnings that this run shows to be over, so that they are news if they come back. */
function endWarnings(running: RunningJob, job: Job, work: Work, warnings: string[]): void {
  const { settings, options, run } = running;
  const prefix = jobKey(options.label, "");
  forgetAlerted(settings, `${prefix}vanished`);
  if (!options.then) forgetAlerted(settings, `${prefix}then`);
  if (work.result !== "ok" || isEmptyPoll(running, job)) return;
  const isTried = (key: string): boolean =>
    !madeNoCall(running, job) || OF_OPEN_TASKS.test(key.slice(prefix.length));
  for (const key of alertedKeys(settings, prefix).filter(isTried)) {
    const what = key.slice(prefix.length);
    if (what === NOT_DONE && work.lastWords?.say === "unknown") continue;
    if (!warnings.includes(what) && !LASTING.test(what)) forgetAlerted(settings, key);
  }
  const beganAt = run.read()?.began_at ?? 0;
  for (const { key, at, dismissed } of storedNeeds(settings, prefix)) {
    const isOver = UNTIL_A_CLEAN_RUN.test(key.slice(prefix.length)) && at < beganAt;
    if (isOver && isTried(key) && !dismissed) endNeed(settings, key);
  }
}

/** Bash is one tool, but a denied `git push` is news to someone who knows of a denied `curl`. */
function renewDenial({ settings, options: { label }, tally: { records } }: RunningJob): void {
  const keys = deniedPrograms(records).map((program) => jobKey(label, `${DENIED}Bash ${program}`));
  const unknown = keys.filter((key) => alertedAt(settings, key) === undefined);
  if (unknown.length > 0) forgetAlerted(settings, jobKey(label, DENIED + deniedTools(records)));
  for (const key of unknown) noteAlerted(settings, key);
}

/** Raises the warnings that are new, and gives the job with what its calls have shown. */
export function warnOfCalls(running: RunningJob, before: Job, work: Work): Job {
  const { settings, options: { label }, account, tally: { records }, log: { path: log } } = running;
  const warnings = warningsOf(running, work);
  const isOk = work.result === "ok";
  const prefix = jobKey(label, "");
  renewDenial(running);
  for (const [key, alert] of warnings) raiseOnce(settings, prefix + key, { ...alert, log });
  endWarnings(running, before, work, [...warnings.keys()]);
  const untried = untriedFailure(running, before, work);
  if (untried) noteNeed(settings, `${prefix}unfinished`, untriedAlert(label, untried));

  const job = { ...before };
  const good = records.filter(({ kind }) => kind === "ok");
  // A script that falls back from one account to another needs only the one that answered.
  const ids = [...new Set((isOk ? good : records).map(({ account }) => account))];
  if (ids.length > 0) job.accounts = { under: account.id, ids };
  const billed = records.filter(({ billed_to, kind, cost }) =>
    billed_to && (kind === "ok" || cost)
  );
  const onKey = billed.find(({ billed_to }) => billed_to === "key");
  if (onKey && before.billed_to === "login") {
    const alert = billedToKey(label, onKey.cost);
    raise(settings, alert);
    noteNeed(settings, `${prefix}billed`, alert);
  }
  job.billed_to = (onKey ?? billed[0])?.billed_to ?? before.billed_to;
  if (job.billed_to === "login") endNeed(settings, `${prefix}billed`);
  if (records.at(-1)?.login_is_jobs) {
    if (!before.login_fails) raise(settings, { ...loginFails(label), log });
    job.login_fails ??= now();
  } else if (good.length > 0) {
    job.login_fails = undefined;
  }
  return job;
}
