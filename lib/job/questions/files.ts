// Where questions are: every ASK.md that we have written to. Nothing here writes to one.

import * as is from "../../store/shape.ts";
import { attempt } from "../../base/errors.ts";
import { readText, realPath, statOf } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";
import { Store } from "../../store/store.ts";
import { entriesIn, type Entry, isOpen } from "./entries.ts";

const MOST_FILES = 500;

export interface FiledEntry extends Entry {
  path: string;
}

function askFiles({ paths }: Settings): Store<{ paths: string[] }> {
  const shape = is.object({ paths: is.array(is.string) });
  return new Store(paths.askFiles, { decode: shape });
}

export function isRemembered(settings: Settings, path: string): boolean {
  return askFiles(settings).load().value.paths.includes(path);
}

export async function remember(settings: Settings, path: string): Promise<void> {
  if (isRemembered(settings, path)) return;
  await askFiles(settings).update((known) => {
    known.paths = [...known.paths.filter(statOf), path].slice(-MOST_FILES);
  });
}

/** The files that exist, each once by whichever link it was reached. */
function existing({ paths }: Settings, listed: string[]): string[] {
  return [...new Set([...listed, paths.spareAsk].flatMap((path) => realPath(path) ?? []))];
}

function entriesAt(path: string): FiledEntry[] {
  return entriesIn(readText(path) ?? "").map((entry) => ({ ...entry, path }));
}

/** The entries of every file that can be read, oldest first, so that a new one renumbers none. */
export function allEntries(settings: Settings, ...alsoIn: string[]): FiledEntry[] {
  return existing(settings, [...askFiles(settings).load().value.paths, ...alsoIn])
    .flatMap((path) => attempt(() => entriesAt(path)) ?? [])
    .sort((one, other) => Number(one.stamp > other.stamp) - Number(one.stamp < other.stamp));
}

/** The open entries, in the order in which `answer` numbers them. */
export function openEntries(settings: Settings): FiledEntry[] {
  return allEntries(settings).filter(isOpen);
}

/** How many questions are open in each file that has any. Throws if it cannot tell. */
export function openQuestions(settings: Settings): { path: string; open: number }[] {
  const { value, problem } = askFiles(settings).load();
  if (problem) throw new Error(problem.message);
  return existing(settings, value.paths)
    .map((path) => ({ path, open: entriesAt(path).filter(isOpen).length }))
    .filter(({ open }) => open > 0);
}
