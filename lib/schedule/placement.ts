// Finds which scheduler has an entry, and puts it in or takes it out, whole or not at all.

import { attempt, messageOf } from "../base/errors.ts";
import { dirname, discard, openPrivate, readText, replaceFile, shortPath } from "../base/files.ts";
import type { Settings } from "../config/settings.ts";
import { type Change, isTaken, removeFile, toReplace } from "./change.ts";
import { cron, readCrontab } from "./crontab.ts";
import {
  entriesOnDisk,
  type Entry,
  type EntryId,
  type EntryStanding,
  logOf,
  markedLabel,
  type Scheduler,
  type SchedulerName,
} from "./entry.ts";
import { launchd } from "./launchd.ts";
import { hasUserManager, systemd } from "./systemd.ts";
import { describeTiming } from "./timing.ts";

export function schedulers(settings: Settings): Record<SchedulerName, Scheduler> {
  return { launchd, systemd, cron: cron(settings) };
}

/** The scheduler that works for this user on this machine, if any does. */
export async function detectScheduler(): Promise<SchedulerName | undefined> {
  if (Deno.build.os === "darwin") return "launchd";
  if (await hasUserManager()) return "systemd";
  return await readCrontab().then(() => "cron" as const, () => undefined);
}

export interface EntryState extends EntryStanding {
  /** Null for the tick entry. */
  label: string | null;
  scheduler: SchedulerName;
  /** The command that loads it again. */
  reload: string;
}

async function statesIn(scheduler: Scheduler): Promise<EntryState[]> {
  const ids = await entriesOnDisk(scheduler);
  const standings = ids.length > 0 ? await scheduler.ask(ids) : [];
  return ids.map(({ label, name }, index) => ({
    label,
    scheduler: scheduler.name,
    ...standings[index],
    reload: scheduler.loadCommand(name),
  }));
}

/** Every scheduler entry of ours. Writes nothing, and asks once each scheduler that has any. */
export async function entryStates(settings: Settings): Promise<EntryState[]> {
  return (await Promise.all(Object.values(schedulers(settings)).map(statesIn))).flat();
}

function isOurs(path: string, { label }: EntryId): boolean {
  return markedLabel(attempt(() => readText(path)) ?? "") === label;
}

function ourFiles(scheduler: Scheduler, id: EntryId): string[] {
  return scheduler.paths(id.name).filter((path) => isOurs(path, id));
}

/** The schedulers that have this entry. A crontab line counts even if our copy of it is lost. */
export async function holdersOf(settings: Settings, id: EntryId): Promise<Scheduler[]> {
  const inCrontab = (await readCrontab().catch(() => [])).some(({ label }) => label === id.label);
  return Object.values(schedulers(settings)).filter((scheduler) =>
    ourFiles(scheduler, id).length > 0 || (scheduler.name === "cron" && inCrontab)
  );
}

function titleOf({ label }: EntryId): string {
  return label === null ? "the watchdog (tick)" : `the job ${label}`;
}

function placeOf(scheduler: Scheduler, { name }: EntryId): string {
  return `${scheduler.name} (${shortPath(scheduler.where(name))})`;
}

function takeOut(scheduler: Scheduler, id: EntryId): Promise<void> {
  return scheduler.unload(id, () => ourFiles(scheduler, id).forEach(removeFile));
}

/** The definition as a person would save it. Of several files, each is headed by its path. */
export async function definitionText(scheduler: Scheduler, entry: Entry): Promise<string> {
  const [texts, paths] = [await scheduler.define(entry), scheduler.paths(entry.name)];
  const headed = texts.map((text, index) => `# ${paths[index]}\n${text}`);
  return (texts.length > 1 ? headed.join("\n") : texts[0]).trimEnd();
}

export function removal(settings: Settings, scheduler: Scheduler, id: EntryId): Change {
  return {
    summary: `Remove ${titleOf(id)} from ${placeOf(scheduler, id)}`,
    writes: [...scheduler.paths(id.name), logOf(settings, id)],
    async apply() {
      await takeOut(scheduler, id);
      discard(logOf(settings, id));
    },
  };
}

/** Writes and loads `entry`, in place of what the `holders` have under its label. */
export async function placement(
  entry: Entry,
  { scheduler, holders }: { scheduler: Scheduler; holders: Scheduler[] },
): Promise<Change> {
  const [texts, paths] = [await scheduler.define(entry), scheduler.paths(entry.name)];
  const foreign = paths.find((path) => isTaken(path) && !isOurs(path, entry));
  if (foreign) throw new Error(`${foreign} is in the way, and is not ours: rename or remove it`);
  const leaving = holders.filter(({ name }) => name !== scheduler.name);

  function writeFiles(texts: (string | undefined)[]): void {
    for (const [index, path] of paths.entries()) {
      if (texts[index] === undefined) removeFile(path);
      else replaceFile(path, texts[index]);
    }
  }

  /** Goes back to how things were, and says how that went. */
  async function undo(before: (string | undefined)[], loaded: boolean): Promise<string> {
    if (before[0] === undefined) {
      // A crontab is written whole or not at all, but a timer may be left half enabled.
      if (loaded || scheduler.name === "systemd") await takeOut(scheduler, entry).catch(() => {});
      writeFiles([]);
      return holders.length > 0 ? "The old entry is kept" : "Nothing is scheduled";
    }
    writeFiles(before);
    return await scheduler.load(entry).then(
      () => "The old entry is kept",
      () => `The old entry is kept; if it is not loaded, run: ${scheduler.loadCommand(entry.name)}`,
    );
  }

  async function apply(): Promise<void> {
    // The scheduler would create it readable by all.
    openPrivate(entry.log, { append: true }).close();
    const before = paths.map((path) => readText(path));
    // Loading again would make launchd end a run that is under way.
    const same = before.every((text, index) => text === texts[index]) &&
      scheduler.name === "launchd" && (await scheduler.ask([entry]))[0].loaded;
    let loaded = false;
    try {
      if (!same) {
        writeFiles(texts);
        await scheduler.load(entry);
      }
      loaded = true;
      for (const old of leaving) await takeOut(old, entry);
    } catch (error) {
      throw new Error(`${messageOf(error).replace(/\.$/, "")}. ${await undo(before, loaded)}`);
    }
  }

  const replaced = holders.map(({ name }) => name).join(" and ");
  return {
    summary:
      `Run ${titleOf(entry)} ${describeTiming(entry.timing)}, by ${placeOf(scheduler, entry)}` +
      (replaced && `, in place of its ${replaced} entry`),
    writes: [
      dirname(entry.log),
      ...paths.flatMap((path, index) => index < texts.length ? toReplace(path) : [path]),
      ...leaving.flatMap((old) => old.paths(entry.name)),
    ],
    apply,
  };
}
