// How a jobs file and the schedulers' entries differ, and what would make them the same.

import { attempt, messageOf, UsageError } from "../base/errors.ts";
import { realPath, statOf } from "../base/files.ts";
import type { Settings } from "../config/settings.ts";
import { pathFolders, which } from "../process/programs.ts";
import { commandFor } from "../run/alerts.ts";
import { findBase } from "../worktree/base.ts";
import { checkoutOf } from "../worktree/worktree.ts";
import {
  differences,
  jobEntry,
  launchHere,
  pathInFolder,
  requireNoSecret,
  resolvedCommand,
  takeApart,
  type WantedJob,
  type WrittenJob,
} from "./compose.ts";
import { type Entry, type EntryId, entryId, type Scheduler, type SchedulerName } from "./entry.ts";
import { definitionIn, isOutdated, jobEntries, type JobEntry } from "./job_entries.ts";
import { defaultJobsFile, headerOf, jobsFileOf, MADE_BY, readJobsFile } from "./jobs_file.ts";
import {
  detectScheduler,
  entryStates,
  type Placing,
  requirePlace,
  schedulers,
} from "./placement.ts";
import { timingsText } from "./timing.ts";

/** What is to be done with one job. */
export interface JobStep {
  action: "add" | "change" | "take over" | "load" | "remove";
  id: EntryId & { label: string };
  /** Absent if there is none on this machine. */
  scheduler?: Scheduler;
  /** The entry that has the label now. */
  present?: JobEntry;
  /** All but a removal have this. */
  wanted?: Placing & { job: WantedJob; differences: string[] };
}

export interface Drift {
  path: string;
  labels: string[];
  /** With any of these, the steps are not whole, and none may be taken. */
  mistakes: string[];
  steps: JobStep[];
}

function isSameFile(path: string, other: string | undefined): boolean {
  return other !== undefined && (realPath(path) ?? path) === (realPath(other) ?? other);
}

/** A name that still leads to the entry's program, on the entry's PATH, means that program. */
function programOf({ command: [name], folder }: WantedJob, old?: WrittenJob): string {
  if (name.includes("/")) return pathInFolder(folder, name);
  const kept = old && which(name, pathFolders(old.guard.env.PATH));
  return kept && kept === old.command[0] ? kept : name;
}

/** A scheduler may keep a time in other words: cron has none for an interval. */
function holdsTiming(settings: Settings, present: JobEntry, entry: Entry): boolean {
  const texts = attempt(() => schedulers(settings)[present.scheduler].define(entry));
  const timings = texts && definitionIn(present.scheduler, texts).timings;
  return timings !== undefined && timingsText(timings) === timingsText(present.timings);
}

function ownEntryError({ label, where }: JobEntry): UsageError {
  return new UsageError(
    `An entry of your own has this label, in ${where}. Delete that entry to have this file run ` +
      `the job, or take it out of this file and change its options with: ${
        commandFor("schedule", label)
      }`,
  );
}

/** `chosen` is the scheduler that was asked for. Without it, an entry stays where it is. */
export async function driftOf(
  settings: Settings,
  path: string,
  chosen?: SchedulerName,
): Promise<Drift> {
  const { jobs, labels, mistakes } = readJobsFile(path);
  const [all, shell] = [schedulers(settings), await launchHere(settings)];
  const entries = Map.groupBy(await jobEntries(settings), ({ label }) => label);
  const states = await entryStates(settings);
  const hasNew = jobs.some(({ label }) => !entries.has(label));
  const usual = chosen ?? (hasNew ? await detectScheduler() : undefined);

  async function stepFor(written: WantedJob): Promise<JobStep | undefined> {
    const { label, command: [, ...args] } = written;
    const found = entries.get(label) ?? [];
    const own = found.find(({ ours }) => !ours);
    if (own) throw ownEntryError(own);
    const present: JobEntry | undefined = found[0];
    const old = takeApart(present);
    if (old?.flags.at) {
      const unschedule = commandFor("unschedule", label);
      throw new UsageError(
        `A job that fires once has this label: use another, or run: ${unschedule}`,
      );
    }
    const madeBy = present && jobsFileOf(present);

    requireNoSecret(settings, written.command);
    const { flags, folder } = written;
    if (flags.worktree !== undefined) await findBase(checkoutOf(folder), flags.base);
    const command = resolvedCommand(settings, shell, [programOf(written, old), ...args]);
    const job = { ...written, command };
    // Whichever shell it is applied from, a job keeps its account, its model and its proxy.
    const env = { ...old?.guard.env ?? shell.env, PATH: shell.env.PATH, [MADE_BY]: path };
    const entry = await jobEntry(settings, job, { ...shell, env });
    const name = chosen ?? present?.scheduler ?? usual;
    const scheduler = name && all[name];
    if (scheduler) requirePlace(scheduler, entry);

    const holders = found.map(({ scheduler }) => all[scheduler]);
    const timing = present && holdsTiming(settings, present, entry) ? job.timing : old?.timing;
    const lines = differences(old && { ...old, timing }, job);
    const wanted = { entry, holders, job, differences: lines };
    const step = { id: { label, name: entry.name }, scheduler, present, wanted };
    if (!present) return { ...step, action: "add" };
    if (!isSameFile(path, madeBy)) return { ...step, action: "take over" };
    if (
      lines.length > 0 || holders.some((holder) => holder !== scheduler) || isOutdated(present) ||
      old?.guard.command[0] !== shell.command[0]
    ) return { ...step, action: "change" };
    const isUnloaded = states.some((state) => state.label === label && state.loaded === false);
    return isUnloaded ? { ...step, action: "load" } : undefined;
  }

  const steps: JobStep[] = [];
  for (const job of jobs) {
    try {
      const step = await stepFor(job);
      if (step) steps.push(step);
    } catch (error) {
      mistakes.push(`${headerOf(job.label)}: ${messageOf(error)}`);
    }
  }
  for (const present of [...entries.values()].flat()) {
    const { label, scheduler } = present;
    if (labels.includes(label) || !isSameFile(path, jobsFileOf(present))) continue;
    const id = { ...await entryId(label), label };
    steps.push({ action: "remove", id, scheduler: all[scheduler], present });
  }
  return { path, labels, mistakes, steps };
}

/** For each jobs file that has made an entry, and for the default one if it is there. */
export async function allDrifts(settings: Settings): Promise<Drift[]> {
  const usual = defaultJobsFile(settings);
  const paths = [
    ...statOf(usual) ? [usual] : [],
    ...(await jobEntries(settings)).flatMap((entry) => jobsFileOf(entry) ?? []),
  ];
  const distinct = [...new Set(paths)]
    .filter((path, index, all) => all.findIndex((other) => isSameFile(path, other)) === index);
  return await Promise.all(distinct.map((path) => driftOf(settings, path)));
}
