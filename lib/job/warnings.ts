// What a run's calls show about its job, and what of that is alerted once though nothing failed.

import type { Alert } from "../alert/alert.ts";
import { noteNeed } from "../alert/needs.ts";
import { raise, raiseOnce } from "../alert/outbox.ts";
import { localTime, now } from "../base/clock.ts";
import { count, dollars } from "../base/text.ts";
import { NOT_TRUSTED } from "../claude/undone_work.ts";
import { describeKind } from "../claude/wordings.ts";
import { alertedAt, alertedKeys, forgetAlerted, noteAlerted } from "../db/alerted.ts";
import { lastWorkingRuns } from "../db/idle.ts";
import { endNeed, storedNeeds } from "../db/needs.ts";
import { type EndedRun, type Job, jobKey } from "../db/schema.ts";
import { commandFor, keptLines, logsLine } from "../run/alerts.ts";
import { deniedAlert, deniedPrograms, deniedTools } from "./denied_alert.ts";
import { metBudget } from "./result.ts";
import type { RunningJob } from "./supervise.ts";
import type { Work } from "./tasks/run_tasks.ts";

const NOT_DONE = "not-done";
const DENIED = "denied ";
/** What a good run does not show to be over. A set of denied tools is never alerted again. */
const LASTING = /^(denied |then$|land$|start-limit$|background$)/;
/** These need nobody after a good run that is free of them, though they are not alerted again. */
const UNTIL_A_CLEAN_RUN = /^(denied |background$|unfinished$)/;

/** Each warning that holds of this run, by a key under which it is alerted once. */
function warningsOf(
  { options, run, tally }: RunningJob,
  work: Work,
): Map<string, Alert> {
  const { records, swallowed } = tally;
  // A failure's own alert gives these.
  const isToldAsFailure = work.result === "failed" && !work.blameless;
  const undone = isToldAsFailure ? [] : tally.undone;
  const outOfBudget = !isToldAsFailure && options.budget !== undefined &&
    (work.heldBack === "budget" || metBudget(records.at(-1)));
  const { label } = options;
  const name = `job ${label}`;
  const warnings = new Map<string, Alert>();
  const tools = deniedTools(records);
  if (tools.length > 0) warnings.set(DENIED + tools, deniedAlert(label, records));
  if (swallowed.length > 0) {
    const ways = swallowed.map(({ kind, cause }) =>
      kind === "refused" ? "was refused" : cause ?? describeKind(kind)
    );
    const all = swallowed.length + records.filter(({ kind }) => kind === "ok").length;
    warnings.set("swallowed", {
      headline: `${label} ended well, but ${swallowed.length} of ${count(all, "call")} failed`,
      // An outage has its own alert, and ends without this job's help.
      needsYou: swallowed.some(({ kind, circuit }) => kind !== "refused" && !circuit),
      listing: { command: commandFor("history", label) },
      title: `${name}: ${swallowed.length} of ${count(all, "call")} FAILED`,
      lines: [
        `The run counts as ok, since it ended well. But claude ${[...new Set(ways)].join(", ")}.`,
        logsLine(label),
        `Next: see which with: ${commandFor("history", options.label)}`,
      ],
    });
  }
  if (work.lastWords?.say === "not-done") {
    warnings.set(NOT_DONE, notDoneAlert(label, work.lastWords.quote, work.kept));
  }
  for (const cause of undone) {
    const lines = [
      "The task stays open, and starts anew in the job's next run. This is told once.",
      logsLine(label),
      "Next: mend the cause.",
    ];
    warnings.set(cause, {
      headline: `${label} left a task undone: ${cause}`,
      needsYou: true,
      title: `${name}: a task was NOT DONE: ${cause}`,
      lines,
    });
  }
  for (const { text, next, failsTask } of records.flatMap(({ warnings = [] }) => warnings)) {
    // The alert of the denial says this.
    if (text === NOT_TRUSTED.text) continue;
    const lines = ["The call counts as ok. This is told once.", logsLine(label), `Next: ${next}.`];
    if (!failsTask || !options.tasks) {
      warnings.set(text, {
        headline: `In ${label}, Claude ${text}`,
        needsYou: true,
        title: `${name}: claude ${text}`,
        lines,
      });
    }
  }
  const isUnguarded = records.some(({ call }) => call === undefined);
  if (isUnguarded && !outOfBudget && (run.read()?.cost ?? 0) > (options.budget ?? Infinity)) {
    warnings.set("over-budget", {
      headline: `${label} has passed its budget of ${dollars(options.budget!)}`,
      needsYou: true,
      title: `${name} has PASSED its budget of ${dollars(options.budget!)}`,
      lines: [
        "A call that goes around the guard cannot be stopped once it has begun. This is told once.",
        "Next: call claude by name in its script.",
      ],
    });
  }
  if (outOfBudget) {
    warnings.set("budget", {
      headline: `${label} has spent its budget of ${dollars(options.budget ?? 0)}`,
      title: `${name} has spent its budget of ${dollars(options.budget ?? 0)}`,
      lines: [
        "The rest of its work is left for its next run.",
        "Next: raise --budget, or nothing.",
      ],
    });
  }
  return warnings;
}

function notDoneAlert(label: string, lastWords: string, kept: string | undefined): Alert {
  return {
    headline: `${label} ended well, but its agent says that the work is not done`,
    needsYou: true,
    title: `job ${label}: its agent says that the work is NOT DONE`,
    lines: [
      "A tool failed, and these were its last words. The run counts as ok. This is told once.",
      ...keptLines({ kept: kept ? [kept] : [] }),
      `Next: see what failed with: ${commandFor("logs", label)}`,
    ],
    quote: lastWords,
  };
}

function billedToKey(label: string, cost: number | undefined): Alert {
  return {
    headline: `${label} now costs real money, on an API key`,
    needsYou: true,
    listing: { kind: "account", command: commandFor("jobs", label) },
    title: `job ${label} is now billed to an API KEY`,
    lines: [
      `It ran on a login before, and now costs real money${
        cost ? `: ${dollars(cost)} a call` : ""
      }.`,
      "Next: if that is a mistake, take ANTHROPIC_API_KEY or apiKeyHelper out of its settings.",
    ],
  };
}

function loginFails(label: string): Alert {
  return {
    headline: `${label} cannot log in to Claude`,
    needsYou: true,
    title: `job ${label} CANNOT LOG IN`,
    lines: [
      "The same login works for other calls, so nothing else is stopped. On macOS, cron and ssh " +
      "cannot read the Keychain.",
      logsLine(label),
      "Next: run claude setup-token, and give the job that token as CLAUDE_CODE_OAUTH_TOKEN.",
    ],
  };
}

/** A poll that found nothing to do shows nothing of how its calls go. */
function isEmptyPoll({ options, tally }: RunningJob, job: Job): boolean {
  return tally.records.length === 0 && job.accounts !== undefined && !options.tasks;
}

/** The run before this one, if that failed at work which this one has not tried again. */
export function untriedFailure(running: RunningJob, job: Job, work: Work): EndedRun | undefined {
  const { settings, options, runs } = running;
  const last = runs.at(-1);
  if (work.result !== "ok" || last?.state !== "failed" || !isEmptyPoll(running, job)) return;
  return lastWorkingRuns(settings, options.label, 1).find(({ id }) => id === last.id);
}

function untriedAlert(label: string, { at, reason }: EndedRun): Alert {
  return {
    headline: `${label} has been idle since it failed on ${localTime(at)}: ${reason}`,
    needsYou: true,
    listing: { kind: "unfinished", command: `${commandFor("logs", label)} --failed` },
    title: `job ${label} FAILED`,
    lines: [],
  };
}

/** Forgets the warnings that this run shows to be over, so that they are news if they come back. */
function endWarnings(running: RunningJob, job: Job, work: Work, warnings: string[]): void {
  const { settings, options, run } = running;
  const prefix = jobKey(options.label, "");
  forgetAlerted(settings, `${prefix}vanished`, ...options.then ? [] : [`${prefix}then`]);
  if (work.result !== "ok" || isEmptyPoll(running, job)) return;
  for (const key of alertedKeys(settings, prefix)) {
    const what = key.slice(prefix.length);
    if (what === NOT_DONE && work.lastWords?.say === "unknown") continue;
    if (!warnings.includes(what) && !LASTING.test(what)) forgetAlerted(settings, key);
  }
  const beganAt = run.read()?.began_at ?? 0;
  for (const { key, at, dismissed } of storedNeeds(settings, prefix)) {
    const isOver = UNTIL_A_CLEAN_RUN.test(key.slice(prefix.length)) && at < beganAt;
    if (isOver && !dismissed) endNeed(settings, key);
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
  const [warnings, isOk, prefix] = [
    warningsOf(running, work),
    work.result === "ok",
    jobKey(label, ""),
  ];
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
  } else if (good.length > 0) job.login_fails = undefined;
  return job;
}
