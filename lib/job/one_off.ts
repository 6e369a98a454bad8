// A job that fires once. Its entry would fire every year, so its runs decide whether a firing counts.

import type { Alert } from "../alert/alert.ts";
import { flushRaised, raise, raiseOnce } from "../alert/outbox.ts";
import { MINUTE, now } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import { isTakenFurther } from "../claude/taken_further.ts";
import { executablePath } from "../config/executable.ts";
import type { Settings } from "../config/settings.ts";
import { forgetAlerted, noteAlerted } from "../db/alerted.ts";
import { database } from "../db/database.ts";
import { findJob, lastRunWith, readJob, updateJob } from "../db/jobs.ts";
import { lastingNeeds } from "../db/needs.ts";
import { runsAfter } from "../db/runs.ts";
import {
  type Blocker,
  type EndedRun,
  type Job,
  jobKey,
  newId,
  type Run,
  TAKEN_FURTHER,
} from "../db/schema.ts";
import { commandFor, keptLines, logsLine } from "../run/alerts.ts";
import { logTail } from "../run/log.ts";
import { oneOffKey } from "../run/only_run.ts";
import { afterOnlyFiring } from "./alerts/alerts.ts";
import { isOfJob, openEntries } from "./questions/questions.ts";
import type { Recovered } from "./start/recovery.ts";
import { atTerminal, type FiredJob, lastOption } from "./state.ts";
import { hasOpenTask } from "./tasks/task_list.ts";
import { plainReason } from "./wording.ts";
import { keepIgnoredFiles } from "./worktree/removal.ts";

/** After these skips it is still to run, and `tick` starts it when it can. */
const POSTPONING = ["paused", "held", "already-running"];
const RESULTS = ["ok", "failed", "deferred", "vanished", "stopped"];

/** The run that has used up a one-off job's firing, if one has. */
export function onlyRun(settings: Settings, { label, one_off }: Job): Run | undefined {
  if (!one_off) return undefined;
  return runsAfter(settings, label, one_off.after)
    .findLast((run) => run.state !== "skipped" || !POSTPONING.includes(run.reason ?? ""));
}

/** A person's `run` always fires. A scheduler's firing has to be the one that is due. */
export function isScheduledOneOff({ options }: FiredJob): boolean {
  return options.at !== undefined && !atTerminal();
}

function isDue({ settings, options }: FiredJob, at: number, before: Recovered): boolean {
  const job = findJob(settings, options.label);
  if (!job?.one_off) {
    // Its state has been forgotten, after a good run or with the database.
    const hasRun = (lastRunWith(settings, options.label, RESULTS)?.at ?? 0) >= at - MINUTE;
    return !hasRun && now() >= at - MINUTE && now() <= at + options.giveUpAfter;
  }
  if (before.restarted) return true;
  return now() >= job.one_off.at - MINUTE && onlyRun(settings, job) === undefined;
}

/** Whether this firing goes ahead. Call it with the job's lock held. */
export function mayFire(firing: FiredJob, before: Recovered): boolean {
  const { settings, options: { label, at } } = firing;
  if (at === undefined) return true;
  const isScheduled = isScheduledOneOff(firing);
  if (isScheduled && !isDue(firing, at, before)) return false;
  const { saved } = updateJob(settings, label, (job) => {
    // However its last run ended, the end of this one is news.
    forgetAlerted(settings, oneOffKey(label), jobKey(label, "vanished"));
    return { ...job, one_off: job.one_off ?? { at, after: newId() } };
  });
  if (saved || !isScheduled) return true;
  // A run that left no record would be made up for by `tick`, and so be done twice.
  warn(`job ${label} fires only once, so it waits until the guard can write its state`);
  raise(settings, {
    headline: `${label} is put off, since its run could not be recorded`,
    title: `job ${label} is PUT OFF`,
    needsYou: true,
    lines: ["It must not run twice. It starts at the first tick that can write."],
  }, { remembered: false });
  return false;
}

/** Keeps a scheduled `-c` off a conversation that the person has gone on with. */
export function whyNotContinued(firing: FiredJob, { one_off }: Job): Blocker | undefined {
  const conversation = isScheduledOneOff(firing) ? one_off?.conversation : undefined;
  if (!conversation || !isTakenFurther(conversation.transcript, conversation.size)) {
    return undefined;
  }
  return { reason: TAKEN_FURTHER };
}

/** When a job runs next, to follow "It runs". */
export function whenItRuns(settings: Settings, job: Job): string {
  const run = onlyRun(settings, job);
  return run && !run.live
    ? `only when you run: ${commandFor("run", job.label)}`
    : "at its next firing.";
}

/** Lets a one-off job fire once more, as a reply from the phone has asked. */
export function fireAgain(settings: Settings, { label, one_off }: Job): void {
  if (!one_off) return;
  updateJob(settings, label, (job) => ({ ...job, one_off: { at: now(), after: newId() } }));
}

function whatHappened({ state, reason = "" }: EndedRun): string {
  if (reason === TAKEN_FURTHER) {
    return `did not ${
      state === "skipped" ? "run" : "go on"
    }: you have taken its conversation further`;
  }
  if (state === "skipped") return `did not run, because of ${plainReason(reason)}`;
  if (state === "stopped") return "was stopped";
  if (state === "ok") return "has run, and its list still has open tasks";
  return `did not finish: ${reason || state}`;
}

function unfinishedAlert(label: string, run: EndedRun): Alert {
  const { next, commands } = afterOnlyFiring(label);
  const isOwnDoing = run.reason === TAKEN_FURTHER || run.state === "stopped";
  return {
    headline: `${label} ${whatHappened(run)}`,
    title: `job ${label} did NOT FINISH`,
    needsYou: !isOwnDoing,
    listing: { kind: "unfinished", command: commandFor("run", label) },
    lines: [next, ...keptLines(run), run.log ? logsLine(label) : ""],
    commands,
    quote: logTail(run.log),
  };
}

/**
 * Alerts of how a one-off job's run has ended, unless another alert has. Says whether the job can be
 * removed. It stays while it has a hold, a question or a warning, which would be removed with it.
 */
async function finishAfter(settings: Settings, job: Job, run: EndedRun): Promise<boolean> {
  const { label } = job;
  const tasks = lastOption(job, "tasks");
  const isDone = run.state === "ok" && !(tasks && await hasOpenTask(tasks));
  const hasAsked = openEntries(settings).some((entry) => isOfJob(entry, label));
  const needsPerson = job.hold !== undefined || hasAsked ||
    lastingNeeds(settings, jobKey(label, "")).some(({ key }) => key !== oneOffKey(label));
  // `review` needs the job, so the tick after that removes it.
  if (isDone && !needsPerson && lastOption(job, "at")) return job.worktree?.to_review === undefined;

  const isAlerted = isDone || job.hold !== undefined || (run.state === "failed" && job.streak > 0);
  database(settings).write(() => {
    const { one_off } = findJob(settings, label) ?? {};
    if (!one_off || one_off.after > run.id || one_off.stays_after === run.id) return;
    updateJob(settings, label, (job) => ({ ...job, one_off: { ...one_off, stays_after: run.id } }));
    if (isAlerted) return;
    // Its question has been alerted, but the job must stay listed once that is answered.
    if (hasAsked && run.state === "ok") noteAlerted(settings, oneOffKey(label));
    raiseOnce(settings, oneOffKey(label), unfinishedAlert(label, run));
  });
  return false;
}

/** For the end of a firing, and for `tick`. Says whether the job is now to be removed. */
export async function finishOneOff(settings: Settings, label: string): Promise<boolean> {
  const job = findJob(settings, label);
  const run = job && onlyRun(settings, job);
  if (!run || run.live || job.one_off?.stays_after === run.id) return false;
  return await finishAfter(settings, job, run);
}

function hasHadItsRun(settings: Settings, label: string): boolean {
  const job = findJob(settings, label);
  return job !== undefined && onlyRun(settings, job) !== undefined;
}

/**
 * Neither a job nor `tick` may write a scheduler's files, so `unschedule` does. It gets a session of
 * its own, since launchd ends the job whose entry is removed.
 */
export async function removeOneOff(settings: Settings, label: string): Promise<void> {
  // The person may have scheduled it anew while its result was being sent.
  if (!hasHadItsRun(settings, label)) return;
  const args = ["unschedule", label, "--yes"];
  const streams = { stdin: "null", stdout: "null", stderr: "null" } as const;
  try {
    await keepIgnoredFiles(settings, readJob(settings, label));
    // Under launchd, this process does not outlive the removal.
    await flushRaised(settings);
    const command = new Deno.Command(executablePath(), { args, detached: true, ...streams });
    await command.spawn().status;
  } catch {
    // The alert below says so.
  }
  if (!hasHadItsRun(settings, label)) return;
  raiseOnce(settings, oneOffKey(label), {
    headline: `${label} has finished, but its entry could not be removed`,
    title: `job ${label} was NOT REMOVED`,
    needsYou: true,
    listing: { command: commandFor("unschedule", label) },
    lines: ["It will not fire again.", `Next: to see why, run: ${commandFor("unschedule", label)}`],
  });
}
