// What would break if the guard were gone.

import { listJobs } from "../job/state.ts";
import { realPath } from "../base/files.ts";
import { installedExecutable, shortPath, userPath } from "../base/paths.ts";
import { pathFolders } from "../process/programs.ts";
import { safeLine } from "../base/redact.ts";
import type { Settings } from "../config/settings.ts";
import { ownEntries } from "../schedule/own/own_entries.ts";
import type { OwnEntry } from "../schedule/own/own_entry.ts";
import { isGuarded } from "../schedule/survey/claude_call.ts";
import { readCrontab } from "../schedule/cron/crontab.ts";
import { entriesOnDisk } from "../schedule/scheduler.ts";
import { schedulers } from "../schedule/schedulers.ts";

export interface Dependents {
  /** Jobs that `schedule` made. */
  ours: string[];
  /** The user's own entries and links, and jobs that something unknown starts. */
  others: string[];
}

function usesGuard({ job, calls, command, launch }: OwnEntry): boolean {
  return job !== undefined || calls.some(isGuarded) ||
    [command, ...Object.values(launch.env)].some((text) => text.includes("claude-quota-guard"));
}

function titleOf({ where, file, command, schedule, job }: OwnEntry): string {
  const line = `crontab: ${safeLine(`${schedule} ${command}`, 70)}`;
  return (file ? where : line) + (job ? ` (job ${safeLine(job.label, 60)})` : "");
}

/** Links named claude that a person made to the installed executable. */
function usersLinks(): string[] {
  const guard = realPath(installedExecutable());
  return [...new Set([...pathFolders(), userPath("~/.local/bin")])]
    .map((folder) => `${folder}/claude`)
    .filter((path) => guard && realPath(path) === guard && !path.includes("claude-quota-guard"));
}

/** `leaving` are the labels of the jobs that are about to stop using it. */
export async function findDependents(settings: Settings, leaving: string[]): Promise<Dependents> {
  const ours = new Map<string, string>();
  for (const scheduler of Object.values(schedulers(settings))) {
    for (const { label, name } of await entriesOnDisk(scheduler)) {
      if (label !== null) ours.set(label, shortPath(scheduler.where(name)));
    }
  }
  for (const { label } of await readCrontab().catch(() => [])) {
    if (label) ours.set(label, "crontab");
  }
  const own = (await ownEntries(settings)).filter(usesGuard);
  const others = own.filter(({ job }) => !job || !leaving.includes(job.label)).map(titleOf);
  const placed = [...ours.keys(), ...own.map(({ job }) => job?.label), ...leaving];
  const unplaced = listJobs(settings).map(({ job }) => job.label)
    .filter((label) => !placed.includes(label));
  return {
    ours: Array.from(ours, ([label, where]) => `${label} (${where})`),
    others: [
      ...others,
      ...usersLinks().map((path) => `${shortPath(path)}, a link to the guard`),
      ...unplaced.map((label) => `${label}, which has run with --job`),
    ],
  };
}
