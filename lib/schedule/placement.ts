// Finds which scheduler has an entry, and puts it in or takes it out, whole or not at all.

import { attempt, messageOf } from "../base/errors.ts";
import { discard, openPrivate, readText, replaceFile, shortPath } from "../base/files.ts";
import type { Settings } from "../config/settings.ts";
import { type Change, isTaken, removeFile, toReplace } from "./change.ts";
import { cron, readCrontab } from "./cron.ts";
import {
  entriesOnDisk,
  type Entry,
  type EntryId,
  type EntryStanding,
  isRemoval,
  logOf,
  markedLabel,
  type Rewrite,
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

/** The text of each of an entry's files. A file that lacks its mark is somebody else's. */
function textsOf(scheduler: Scheduler, { name, label }: EntryId): Rewrite["before"] {
  return scheduler.paths(name).map((path) => attempt(() => readText(path)))
    .map((text) => markedLabel(text ?? "") === label ? text : undefined);
}

/** The schedulers that have this entry. A crontab line counts even if our copy of it is lost. */
export async function holdersOf(settings: Settings, id: EntryId): Promise<Scheduler[]> {
  const inCrontab = (await readCrontab().catch(() => [])).some(({ label }) => label === id.label);
  return Object.values(schedulers(settings)).filter((scheduler) =>
    textsOf(scheduler, id).some(Boolean) || (scheduler.name === "cron" && inCrontab)
  );
}

function titleOf({ label }: EntryId): string {
  return label === null ? "the watchdog (tick)" : `the job ${label}`;
}

function placeOf(scheduler: Scheduler, { name }: EntryId): string {
  return `${scheduler.name} (${shortPath(scheduler.where(name))})`;
}

/** The definition as a person would save it. Of several files, each is headed by its path. */
export function definitionText(scheduler: Scheduler, entry: Entry): string {
  const [texts, paths] = [scheduler.define(entry), scheduler.paths(entry.name)];
  const headed = texts.map((text, index) => `# ${paths[index]}\n${text}`);
  return (texts.length > 1 ? headed.join("\n") : texts[0]).trimEnd();
}

function rewriteOf(scheduler: Scheduler, id: EntryId, after: string[] = []): Rewrite {
  return { label: id.label, name: id.name, before: textsOf(scheduler, id), after };
}

function reversed(rewrite: Rewrite): Rewrite {
  return { ...rewrite, before: rewrite.after, after: rewrite.before };
}

function writeFiles(scheduler: Scheduler, rewrites: Rewrite[]): void {
  for (const rewrite of rewrites) {
    const present = textsOf(scheduler, rewrite);
    for (const [index, path] of scheduler.paths(rewrite.name).entries()) {
      const text = rewrite.after[index];
      if (text === present[index]) continue;
      if (text === undefined) removeFile(path);
      else replaceFile(path, text);
    }
  }
}

/** Makes all of the rewrites or, as far as it can, none. */
async function commit(scheduler: Scheduler, rewrites: Rewrite[]): Promise<void> {
  const update = (all: Rewrite[]): Promise<void> =>
    scheduler.update(all, () => writeFiles(scheduler, all));
  try {
    await update(rewrites);
  } catch (error) {
    const back = rewrites.map(reversed);
    // A crontab is written whole or not at all.
    const isLoaded = scheduler.name === "cron" || await update(back).then(() => true, () => false);
    writeFiles(scheduler, back);
    const old = back.find((rewrite) => !isRemoval(rewrite));
    if (isLoaded || !old) throw error;
    throw withNote(error, `If it is not loaded now, run: ${scheduler.loadCommand(old.name)}`);
  }
}

function withNote(error: unknown, note: string): Error {
  return new Error(`${messageOf(error).replace(/\.$/, "")}. ${note}`);
}

/** What it takes to change an entry's files, and to change them back. */
function writesOf(scheduler: Scheduler, id: EntryId, written = 0): string[] {
  return scheduler.paths(id.name).filter((path, index) => index < written || isTaken(path))
    .flatMap(toReplace).concat(scheduler.alsoWrites?.(id.name) ?? []);
}

/** An entry that is to take the place of what the `holders` have under its label. */
export interface Placing {
  entry: Entry;
  holders: Scheduler[];
}

/** Throws if the scheduler cannot take this entry. */
export function requirePlace(scheduler: Scheduler, entry: Entry): void {
  scheduler.define(entry);
  const ours = textsOf(scheduler, entry);
  const foreign = scheduler.paths(entry.name).find((path, index) => isTaken(path) && !ours[index]);
  if (foreign) throw new Error(`${foreign} is in the way, and is not ours: rename or remove it`);
}

/** Adds, replaces and removes any number of entries, with one update of their scheduler. */
export function batch(
  settings: Settings,
  scheduler: Scheduler,
  { placings = [], removals = [] }: { placings?: Placing[]; removals?: EntryId[] },
): Omit<Change, "summary"> {
  const moves = Object.values(schedulers(settings)).filter(({ name }) => name !== scheduler.name)
    .map((from) => ({
      from,
      ids: placings.filter(({ holders }) => holders.some(({ name }) => name === from.name))
        .map(({ entry }) => entry),
    })).filter(({ ids }) => ids.length > 0);

  async function apply(): Promise<void> {
    // The scheduler would create it readable by all.
    for (const { entry } of placings) openPrivate(entry.log, { append: true }).close();
    const placed = placings.map(({ entry }) =>
      rewriteOf(scheduler, entry, scheduler.define(entry))
    );
    await commit(scheduler, [...placed, ...removals.map((id) => rewriteOf(scheduler, id))]);
    for (const id of removals) discard(logOf(settings, id));
    for (const [index, { from, ids }] of moves.entries()) {
      await commit(from, ids.map((id) => rewriteOf(from, id))).catch(async (error) => {
        // No job may be left to fire in two schedulers.
        const stuck = moves.slice(index).flatMap(({ ids }) => ids.map(({ name }) => name));
        await commit(scheduler, placed.filter(({ name }) => stuck.includes(name)).map(reversed));
        throw error;
      });
    }
  }

  const writes = [
    settings.paths.schedulerLogs,
    ...placings.flatMap(({ entry }) => writesOf(scheduler, entry, scheduler.define(entry).length)),
    ...removals.flatMap((id) => writesOf(scheduler, id)),
    ...moves.flatMap(({ from, ids }) => ids.flatMap((id) => writesOf(from, id))),
  ];
  return { writes, apply };
}

export function removal(settings: Settings, scheduler: Scheduler, id: EntryId): Change {
  const summary = `Remove ${titleOf(id)} from ${placeOf(scheduler, id)}`;
  return { summary, ...batch(settings, scheduler, { removals: [id] }) };
}

export function placement(settings: Settings, scheduler: Scheduler, placing: Placing): Change {
  const { entry, holders } = placing;
  requirePlace(scheduler, entry);
  const { writes, apply } = batch(settings, scheduler, { placings: [placing] });
  const replaced = holders.map(({ name }) => name).join(" and ");
  return {
    summary:
      `Run ${titleOf(entry)} ${describeTiming(entry.timing)}, by ${placeOf(scheduler, entry)}` +
      (replaced && `, in place of its ${replaced} entry`),
    writes,
    async apply() {
      try {
        await apply();
      } catch (error) {
        throw withNote(error, replaced ? "The old entry is kept" : "Nothing is scheduled");
      }
    },
  };
}
