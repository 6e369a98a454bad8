// What would break if the guard were gone.

import { listJobs } from "../job/state.ts";
import { attempt } from "../base/errors.ts";
import { namesIn, readText, realPath } from "../base/files.ts";
import { installedExecutable, shortPath, userPath } from "../base/paths.ts";
import { pathFolders } from "../process/programs.ts";
import { redact } from "../base/redact.ts";
import type { Settings } from "../config/settings.ts";
import { keepStart, oneLine } from "../base/text.ts";
import { usersAgents } from "../schedule/launchd/agents.ts";
import { isComment, readCrontab } from "../schedule/cron/crontab.ts";
import { markedLabel } from "../schedule/entry.ts";
import { entriesOnDisk } from "../schedule/scheduler.ts";
import { schedulers } from "../schedule/schedulers.ts";
import { unitsFolder } from "../schedule/systemd/systemd.ts";

/** The guard's name, the shim's path, or a flag that only the guard takes. */
const USES_GUARD = /claude-quota-guard|claude["', ]+--job\b/;

export interface Dependents {
  /** Jobs that `schedule` made. */
  ours: string[];
  /** The user's own entries and links, and jobs that something unknown starts. */
  others: string[];
}

function jobIn(definition: string): string {
  const label = /--job["',\s]+([^"'\s]+)/.exec(definition)?.[1];
  return label ? ` (job ${keepStart(oneLine(label), 60)})` : "";
}

function usersUnits(): [where: string, text: string][] {
  return namesIn(unitsFolder()).filter((name) => name.endsWith(".service")).map((name) => {
    const path = `${unitsFolder()}/${name}`;
    return [path, attempt(() => readText(path)) ?? ""];
  });
}

/** Links named claude that a person made to the installed executable. */
function usersLinks(): string[] {
  const guard = realPath(installedExecutable());
  return [...new Set([...pathFolders(), userPath("~/.local/bin")])]
    .map((folder) => `${folder}/claude`)
    .filter((path) => guard && realPath(path) === guard && !USES_GUARD.test(path));
}

export async function findDependents(settings: Settings): Promise<Dependents> {
  const ours = new Map<string, string>();
  const ourFiles = new Set<string>();
  for (const scheduler of Object.values(schedulers(settings))) {
    for (const { label, name } of await entriesOnDisk(scheduler)) {
      for (const path of scheduler.paths(name)) ourFiles.add(path);
      if (label !== null) ours.set(label, shortPath(scheduler.where(name)));
    }
  }

  const files = usersUnits();
  for (const read of await usersAgents()) {
    if ("agent" in read) files.push([read.file, JSON.stringify(read.agent)]);
  }
  const others = files.filter(([path, text]) => !ourFiles.has(path) && USES_GUARD.test(text))
    .map(([path, text]) => shortPath(path) + jobIn(text));
  for (const { text } of await readCrontab().catch(() => [])) {
    if (isComment(text) || !USES_GUARD.test(text)) continue;
    const label = markedLabel(text);
    if (label) ours.set(label, "crontab");
    if (label !== undefined) continue;
    others.push(`crontab: ${keepStart(oneLine(redact(text)), 70)}${jobIn(text)}`);
  }

  const unplaced = listJobs(settings).map(({ job }) => job.label)
    .filter((label) => !ours.has(label) && !others.some((line) => line.endsWith(`(job ${label})`)));
  return {
    ours: Array.from(ours, ([label, where]) => `${label} (${where})`),
    others: [
      ...others,
      ...usersLinks().map((path) => `${shortPath(path)}, a link to the guard`),
      ...unplaced.map((label) => `${label}, which has run with --job`),
    ],
  };
}
