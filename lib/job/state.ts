// A job as its next firing, and every view, finds it.

import { now } from "../base/clock.ts";
import { redactWords } from "../base/redact.ts";
import { keepStart } from "../base/text.ts";
import { type Account, accountOfCommand, currentAccount } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { BY_HAND } from "../config/variables.ts";
import { database, reading } from "../db/database.ts";
import { allJobs, findJob, latestSkip, readJob, recentRuns, updateJob } from "../db/jobs.ts";
import { type AlertedNeed, lastingNeeds } from "../db/needs.ts";
import { unfinishedRuns } from "../db/runs.ts";
import {
  type EndedRun,
  type Job,
  jobKey,
  type ParkedRun,
  type Run,
  type RunningRun,
  type WaitingRun,
} from "../db/schema.ts";
import type { Asleep } from "../db/watch.ts";
import { asItStands } from "../run/standing.ts";
import type { Worktree } from "../worktree/worktree.ts";
import { afterFiring } from "./cadence.ts";
import { fileNameOf } from "./label.ts";
import type { JobOptionName, JobOptions } from "./options.ts";
import { afterRelease } from "./policy.ts";
import { isHoldTicked } from "./questions/holds.ts";
import { worktreeOf } from "./worktree/state.ts";

/** Where one job's things are kept outside the database. */
export interface JobFiles {
  /** The name of its lock, which is held for the length of a run and never removed. */
  lock: string;
  logs: string;
}

export async function jobFiles({ paths }: Settings, label: string): Promise<JobFiles> {
  const name = await fileNameOf(label, "state");
  return { lock: `job-${name}`, logs: `${paths.logs}/${name}` };
}

export interface StoredJob {
  job: Job;
  /** Its latest runs that have ended and were not skipped, oldest first. */
  runs: EndedRun[];
  /** Its last skip, unless a run has ended since. */
  skipped?: EndedRun;
  /** The run that is running or waiting now, and those that are parked. */
  current?: RunningRun | WaitingRun;
  parked: ParkedRun[];
  /** What has been alerted of it, and still needs a person. */
  needs: AlertedNeed[];
  /** Why some of this could not be read from the database. */
  unreadable?: string;
}

function withRuns(settings: Settings, stored: Job, unfinished: Run[]): StoredJob {
  const job = stored.hold && isHoldTicked(settings, stored) ? afterRelease(stored) : stored;
  const open = unfinished.filter((run) => run.job === job.label)
    .map((run) => asItStands(settings, run));
  const runs = recentRuns(settings, job);
  const vanished = open.filter((run) => run.live === undefined)
    .filter(({ id, state }) => state !== "skipped" && !runs.some((run) => run.id === id));
  return {
    job,
    runs: [...runs, ...vanished],
    skipped: vanished.length > 0 ? undefined : latestSkip(settings, job),
    current: open.find((run) => run.state === "running" || run.state === "waiting"),
    parked: open.filter((run) => run.state === "parked"),
    needs: lastingNeeds(settings, jobKey(job.label, "")),
    unreadable: reading(settings).unreadable,
  };
}

/** Writes nothing. A hold that is ticked in ASK.md is over, and a run with no process is gone. */
export function storedJob(settings: Settings, label: string): StoredJob {
  return withRuns(settings, readJob(settings, label), unfinishedRuns(settings));
}

export function listJobs(settings: Settings): StoredJob[] {
  const unfinished = unfinishedRuns(settings);
  return allJobs(settings).map((job) => withRuns(settings, job, unfinished));
}

const WORDS_KEPT = 60;
const LONGEST_WORD = 4000;

/** The job's command line, as far as it may be stored. */
export function lineOf({ folder, words }: JobOptions): NonNullable<Job["line"]> {
  const kept = redactWords(words).slice(0, WORDS_KEPT).map((word) => keepStart(word, LONGEST_WORD));
  return { folder, words: kept, exact: words.every((word, index) => word === kept[index]) };
}

/** The value that a job's last run had for an option. */
export function lastOption({ line }: Job, name: JobOptionName): string | undefined {
  const options = line?.words.slice(0, line.words.indexOf("--")) ?? [];
  return options.find((word) => word.startsWith(`--${name}=`))?.slice(`--${name}=`.length);
}

/** Whether its last run had --overflow. */
export function hasOverflow({ job }: StoredJob): boolean {
  return lastOption(job, "overflow") !== undefined;
}

/** A job that has fired: what its process knows from the start, whether it runs or is skipped. */
export interface FiredJob {
  settings: Settings;
  options: JobOptions;
  /** The account that its command line uses, as far as that shows. */
  account: Account;
  files: JobFiles;
  /** With --worktree, where its command runs. */
  worktree?: Worktree;
  /** When the machine slept, as the watchdog has seen. */
  asleep(): Asleep;
  /** Replaces the stored job with what `change` makes of it, and returns that. */
  save(change: (job: Job) => Job): Job;
  /** Stores that the job has fired, which `save` does too. */
  noteFired(): void;
}

/** Whether a person started this, and not a scheduler. */
export function atTerminal(): boolean {
  return Deno.stdin.isTerminal() || Deno.stderr.isTerminal() || Deno.env.has(BY_HAND);
}

export async function accountOfJob({ command }: JobOptions): Promise<Account> {
  return await accountOfCommand(command) ?? await currentAccount();
}

export async function beginFiring(
  settings: Settings,
  options: JobOptions,
  asleep: () => Asleep,
): Promise<FiredJob> {
  const { label, expectEvery } = options;
  // The firing is noted with the first save, so that a skip costs one write.
  let noted = atTerminal();
  let lastSaved: Job | undefined;
  function save(change: (job: Job) => Job): Job {
    // It has been unscheduled since, and must stay forgotten.
    if (lastSaved && !findJob(settings, label) && !database(settings).problem) return lastSaved;
    const { result, saved } = updateJob(settings, label, (stored) => {
      const expect_every = expectEvery ?? stored.expect_every;
      return change(noted ? stored : { ...afterFiring(stored, now()), expect_every });
    });
    noted = true;
    if (saved) lastSaved = result;
    return result;
  }
  // Opened before the job's lock is taken, or the import of format 1 would see that lock and take
  // it for a run of the first release.
  database(settings);
  function noteFired(): void {
    save((job) => job);
  }
  const files = await jobFiles(settings, label);
  const account = await accountOfJob(options);
  const worktree = options.worktree ? await worktreeOf(label, options.folder) : undefined;
  return { settings, options, account, files, worktree, asleep, save, noteFired };
}
