// The executable, its shim, and what depends on them. The real claude's files are never among them.

import { attempt } from "../base/errors.ts";
import {
  dirname,
  discard,
  home,
  installedExecutable,
  installedShim,
  realPath,
  shortPath,
  statOf,
  userPath,
} from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { guardIn, isGuard } from "../claude/locate.ts";
import { executablePath, VERSION } from "../config/executable.ts";
import type { Settings } from "../config/settings.ts";
import { allJobs } from "../db/jobs.ts";
import { ensureLink, pathFolders } from "../process/programs.ts";
import { type Change, isTaken, occupantOf, removeFile, toReplace } from "../schedule/change.ts";
import { readCrontab } from "../schedule/cron.ts";
import { entriesOnDisk } from "../schedule/entry.ts";
import { ownEntries, type OwnEntry } from "../schedule/own/entries.ts";
import { isGuarded } from "../schedule/own/survey.ts";
import { schedulers } from "../schedule/placement.ts";

/** Where the classic script waits, if it had our name, until `uninstall` puts it back. */
function classicBackup(): string {
  return `${installedExecutable()}.classic`;
}

function shimIsOurs(): boolean {
  const shim = installedShim();
  return attempt(() => Deno.readLinkSync(shim)) === installedExecutable() ||
    (isTaken(shim) && isGuard(shim));
}

/** Whether the executable and the shim are in place, for an entry to name them. */
export function isInstalled(): boolean {
  return statOf(installedShim()) !== undefined && guardIn(installedExecutable()) === "ours";
}

function inTheWay(path: string): Error {
  return new Error(`${path} is in the way, and is not ours: rename or remove it`);
}

/** By rename: running jobs keep the old file, and macOS crashes one that is overwritten. */
function copyExecutable(path: string, keepOldAs?: string): void {
  const draft = `${path}.draft`;
  if (!statOf(dirname(path))) Deno.mkdirSync(dirname(path), { recursive: true });
  try {
    discard(draft);
    Deno.copyFileSync(executablePath(), draft);
    Deno.chmodSync(draft, 0o755);
    if (keepOldAs) Deno.renameSync(path, keepOldAs);
    Deno.renameSync(draft, path);
  } finally {
    discard(draft);
  }
}

export async function installChanges(): Promise<Change[]> {
  const [path, shim] = [installedExecutable(), installedShim()];
  const occupant = await occupantOf(path);
  const backup = occupant === "classic" ? classicBackup() : undefined;
  if (occupant === "foreign") throw inTheWay(path);
  if (backup && isTaken(backup)) throw inTheWay(backup);
  if (isTaken(shim) && !shimIsOurs()) throw inTheWay(shim);
  const summary = occupant === "ours"
    ? `Replace ${shortPath(path)} with version ${VERSION}`
    : `Copy version ${VERSION} to ${shortPath(path)}`;
  return [{
    summary: summary + (backup ? `, keeping the classic guard as ${shortPath(backup)}` : ""),
    writes: [...toReplace(path), ...backup ? [backup] : []],
    apply: () => copyExecutable(path, backup),
  }, {
    summary: `Link ${shortPath(shim)} to it`,
    writes: [dirname(shim)],
    apply: () => ensureLink(path, shim),
  }];
}

function shimRemoval(): Change {
  const shim = installedShim();
  const shared = dirname(dirname(shim));
  return {
    summary: `Remove ${shortPath(shim)}`,
    writes: [shared],
    apply() {
      removeFile(shim);
      // Each goes only if it is empty.
      for (const folder of [dirname(shim), `${shared}/cron`, shared]) {
        attempt(() => Deno.removeSync(folder));
      }
    },
  };
}

async function executableRemoval(): Promise<Change> {
  const [path, backup] = [installedExecutable(), classicBackup()];
  const restore = await occupantOf(backup) === "classic";
  return {
    summary: `Remove ${shortPath(path)}${restore ? ", and put the classic guard back there" : ""}`,
    writes: [path, ...restore ? [backup] : []],
    apply: () => restore ? Deno.renameSync(backup, path) : removeFile(path),
  };
}

/** Where the packed form unpacks itself. A cache outside the home may serve other homes too. */
function cacheRemovals(): Change[] {
  const cache = userPath(`${Deno.env.get("XDG_CACHE_HOME") || "~/.cache"}/claude-quota-guard`);
  if (!cache.startsWith(`${home()}/`) || !statOf(cache)) return [];
  const summary = `Remove the unpacked runtime, ${shortPath(cache)}`;
  return [{ summary, writes: [cache], apply: () => discard(cache) }];
}

export async function uninstallChanges(): Promise<Change[]> {
  const installed = await occupantOf(installedExecutable()) === "ours";
  return [
    ...shimIsOurs() ? [shimRemoval()] : [],
    ...installed ? [await executableRemoval(), ...cacheRemovals()] : [],
  ];
}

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
  const unplaced = allJobs(settings).map(({ label }) => label)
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
