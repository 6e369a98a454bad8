// The scheduler entry behind each job, read from where the scheduler itself reads it.

import { attempt } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { shortPath, userPath } from "../base/paths.ts";
import type { Settings } from "../config/settings.ts";
import { ownEntries } from "./own/own_entries.ts";
import { scheduleOf } from "./own/own_entry.ts";
import { type Line, readCrontab } from "./cron/crontab.ts";
import { cronInvocation, variablesIn } from "./cron/invocation.ts";
import { readLine } from "./cron/read_line.ts";
import { type Definition, entryId, type Launch, markedLabel } from "./entry.ts";
import { agentLabel } from "./launchd/plist.ts";
import { readPlist } from "./launchd/read_plist.ts";
import { entriesOnDisk, type Scheduler, type SchedulerName } from "./scheduler.ts";
import { schedulers } from "./schedulers.ts";
import { readUnits } from "./systemd/read_units.ts";
import { unitName } from "./systemd/units.ts";
import { type Timing, timingsText } from "./timing.ts";
import { HOME_PREFIX } from "./word.ts";

export interface JobEntry {
  label: string;
  scheduler: SchedulerName;
  /** Where a person finds it. */
  where: string;
  /** What launchd or systemd calls it. */
  service?: string;
  /** It fires at each of these. */
  timings: Timing[];
  /** Its time in words, which may be known where there are no `timings`. */
  schedule?: string;
  /** What the scheduler starts. */
  launch?: Launch;
  /** The job's folder, and the words after its label. */
  line?: { folder: string; words: string[] };
  /** Set if `schedule` wrote it: the text of its files, and the guard's own command in them. */
  ours?: { texts: string[]; guard?: Launch };
  /** Its line is gone from the crontab, or is commented out. */
  notInCrontab?: boolean;
}

/** Undefined if it cannot be read, and then our copies of its lines stand in. */
type Crontab = Line[] | undefined;

function definitionIn(name: SchedulerName, [first, second]: string[]): Definition {
  if (name === "cron") return readLine(first, second);
  if (name === "launchd") return readPlist(first);
  return readUnits(first, second);
}

async function readOurs(
  scheduler: Scheduler,
  label: string,
  crontab: Crontab = [],
): Promise<JobEntry | undefined> {
  const { name } = await entryId(label);
  const texts = scheduler.paths(name).map((path) => attempt(() => readText(path)) ?? "");
  const isCron = scheduler.name === "cron";
  const place = isCron ? crontab.findIndex((line) => line.label === label) : -1;
  if (place >= 0) texts[0] = `${crontab[place].text}\n`;
  if (markedLabel(texts[0]) !== label) return undefined;
  const { timings, launch: guard } = definitionIn(scheduler.name, texts);
  const [, flag, , ...words] = guard?.command ?? [];
  const above = crontab.slice(0, place < 0 ? undefined : place);
  return {
    label,
    scheduler: scheduler.name,
    where: shortPath(scheduler.where(name)),
    service: { launchd: agentLabel(name), systemd: unitName(name, "service"), cron: undefined }[
      scheduler.name
    ],
    timings,
    schedule: timingsText(timings) || undefined,
    launch: isCron ? cronInvocation(texts[0], variablesIn(above)) : guard,
    line: guard && flag === "--job" ? { folder: guard.folder, words } : undefined,
    ours: { texts, guard },
  };
}

async function ourEntries(settings: Settings, only?: string): Promise<JobEntry[]> {
  const crontab: Crontab = await readCrontab().catch(() => undefined);
  const inCrontab = new Set(crontab?.map(({ label }) => label));
  const entries: JobEntry[] = [];
  for (const scheduler of Object.values(schedulers(settings))) {
    const isCron = scheduler.name === "cron";
    const labels = only ? [only] : [
      ...(await entriesOnDisk(scheduler)).map(({ label }) => label),
      ...isCron ? inCrontab : [],
    ];
    for (const label of new Set(labels)) {
      const entry = label && await readOurs(scheduler, label, crontab);
      if (entry) {
        entries.push({ ...entry, notInCrontab: isCron && crontab && !inCrontab.has(label) });
      }
    }
  }
  return entries;
}

/** The entries in which a person, or `adopt`, has written `--job`. */
async function wrappedEntries(settings: Settings): Promise<JobEntry[]> {
  return (await ownEntries(settings, { readsScripts: false })).flatMap((entry) => {
    const { job, scheduler, where, name, launch, folder } = entry;
    if (!job) return [];
    const command = job.command.map((word) => HOME_PREFIX.test(word) ? userPath(word) : word);
    return {
      label: job.label,
      scheduler,
      where,
      service: scheduler === "cron" ? undefined : name,
      timings: entry.timings(),
      schedule: scheduleOf(entry),
      launch,
      line: { folder, words: [...job.flags, "--", ...command] },
    };
  });
}

/** Every entry that runs a job, with those that `schedule` wrote first. */
export async function jobEntries(settings: Settings): Promise<JobEntry[]> {
  return (await Promise.all([ourEntries(settings), wrappedEntries(settings)])).flat();
}

export async function entryOf(settings: Settings, label: string): Promise<JobEntry | undefined> {
  const [ours] = await ourEntries(settings, label);
  return ours ?? (await wrappedEntries(settings)).find((entry) => entry.label === label);
}
