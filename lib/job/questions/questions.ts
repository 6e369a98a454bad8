// What waits for a person: asking, numbering and closing the entries of every ASK.md.

import { localClock, localDay, now } from "../../base/clock.ts";
import { attempt, messageOf, UsageError } from "../../base/errors.ts";
import {
  basename,
  dirname,
  openPrivate,
  readText,
  realPath,
  statOf,
  writeAll,
} from "../../base/files.ts";
import { warn, warnUnwritable } from "../../base/output.ts";
import { safeLine, safeText } from "../../base/redact.ts";
import type { Settings } from "../../config/settings.ts";
import { database, Stored } from "../../db/database.ts";
import { copyQuestions, readCopy } from "../../db/holds.ts";
import { keepOutOfGit } from "../../git/exclude.ts";
import {
  addToItem,
  editChecklist,
  lockChecklists,
  removeItem,
  tickItems,
  withEndingsOf,
} from "../tasks/checklist_file.ts";
import {
  answerLines,
  type AskEntry,
  type AskingTask,
  entriesIn,
  firstWording,
  HEADING,
  isOpen,
  type QuestionRecord,
  taskLine,
  textFromRecords,
} from "./ask_file.ts";

/** How a job tells `ask` which task is running: its id, a space and its title. */
export const ASKING_TASK = "CLAUDE_GUARD_ASKING_TASK";

const MOST_FILES = 500;
/** An earlier release numbered questions by their place. We start above any number that it gave. */
const NUMBERS_SKIPPED = 100;

/** All that we store about questions. */
interface StoredQuestions {
  /** Every ASK.md that we have written to. */
  paths: string[];
  /** The highest number ever given. */
  last_number?: number;
  records: QuestionRecord[];
}

export function storedQuestions(settings: Settings): Stored<StoredQuestions> {
  return new Stored<StoredQuestions>(
    settings,
    "questions",
    () => ({ paths: [], records: [], ...readCopy(settings.paths).questions }),
  );
}

/** Empty if the file has gone, and undefined if it cannot be read. */
export function textAt(path: string): string | undefined {
  const text = attempt(() => readText(path) ?? "");
  return text?.includes("\0") ? undefined : text;
}

/** A file's real path, even if the file has gone. Undefined if its folder has gone too. */
function placeOf(given: string): string | undefined {
  const path = realPath(given);
  if (path) return path;
  const folder = realPath(dirname(given));
  return folder && `${folder.replace(/\/$/, "")}/${basename(given)}`;
}

function recordsAt({ records }: StoredQuestions, path: string): QuestionRecord[] {
  return records.filter((record) => record.path === path);
}

/** A file that has gone is read from its records, so that its questions stay open. */
export function entriesAt(stored: StoredQuestions, given: string, text?: string): AskEntry[] {
  const path = placeOf(given) ?? given;
  const records = recordsAt(stored, path);
  return entriesIn(path, text ?? (statOf(path) ? textAt(path) : textFromRecords(records)), records);
}

/** Each file once. */
export function filesOf({ paths }: Settings, listed: string[]): string[] {
  return [...new Set([...listed, paths.spareAsk].flatMap((path) => placeOf(path) ?? []))];
}

function entriesOfAll(settings: Settings, stored: StoredQuestions, alsoIn: string[]): AskEntry[] {
  return filesOf(settings, [...stored.paths, ...alsoIn]).flatMap((path) => entriesAt(stored, path))
    .sort((one, other) =>
      Number(one.stamp > other.stamp) - Number(one.stamp < other.stamp) ||
      (one.number ?? 0) - (other.number ?? 0)
    );
}

/** The entries of every file, oldest first. */
export function allEntries(settings: Settings, ...alsoIn: string[]): AskEntry[] {
  return entriesOfAll(settings, storedQuestions(settings).read(), alsoIn);
}

export function openEntries(settings: Settings): AskEntry[] {
  return allEntries(settings).filter(isOpen);
}

/** How many questions are open in each file that has any. Throws if it cannot tell. */
export function openQuestions(settings: Settings): { path: string; open: number }[] {
  const stored = storedQuestions(settings).read();

  // A hold is reported with its job.
  const isQuestion = (entry: AskEntry): boolean => isOpen(entry) && entry.kind !== "hold";
  return filesOf(settings, stored.paths).map((path) => ({
    path,
    open: entriesAt(stored, path, readText(path)).filter(isQuestion).length,
  }))
    .filter(({ open }) => open > 0);
}

/** The number of a task's latest question, even if its entry has just been deleted. 0 for none. */
export function lastAskedBy(settings: Settings, task: string): number {
  const own = storedQuestions(settings).read().records.filter(({ tasks }) => tasks.includes(task));
  return Math.max(0, ...own.map(({ number }) => number));
}

interface Recording {
  /** A file that may be new to us, and whether we have just written to it. */
  alsoIn?: string;
  wrote?: boolean;
  /** Whether the task with this id is done. Its answers are not for a later one of the same name. */
  isDone?(id: string): boolean;
}

function copyOf(entry: AskEntry): QuestionRecord["copy"] {
  const choices = entry.choices.map((choice) => safeLine(choice, Infinity));
  if (isOpen(entry)) return { choices, reply: "" };
  const isAwaited = entry.tasks.length > 0 && entry.reply !== "";
  return isAwaited ? { choices, reply: safeText(entry.reply) } : undefined;
}

/** Gives each new entry the next number, and forgets those that have been deleted. */
export function recordEntries(
  settings: Settings,
  { alsoIn, wrote, isDone }: Recording = {},
): void {
  storedQuestions(settings).update((stored) => {
    const entries = entriesOfAll(settings, stored, alsoIn ? [alsoIn] : []);
    const isFirstUse = stored.paths.length + entries.length === 0;
    let last = stored.last_number ?? (isFirstUse ? 0 : NUMBERS_SKIPPED + entries.length);
    stored.records = entries
      .filter((entry) => entry.number || entry.tasks.length > 0 || isOpen(entry))
      .map((entry) => {
        const { path, stamp, twin, asked } = entry;
        if (entry.number === undefined) last++;
        const number = entry.number ?? last;
        const tasks = entry.tasks.filter((id) => isOpen(entry) || !isDone?.(id));
        const text = safeLine(entry.text, Infinity);
        return { number, path, stamp, twin, asked, tasks, text, copy: copyOf({ ...entry, tasks }) };
      });
    stored.last_number = last;
    if (alsoIn && wrote && !stored.paths.includes(alsoIn)) {
      const inUse = stored.paths.filter((path) => statOf(path) || entriesAt(stored, path).length);
      stored.paths = [...inUse, alsoIn].slice(-MOST_FILES);
    }
    if (database(settings).lasting) copyQuestions(settings.paths, stored);
  });
}

export interface Question {
  text: string;
  job?: string;
  /** The task that is to wait for it. */
  task?: AskingTask;
  choices?: string[];
  /** Output or the like, quoted under it. */
  details?: string;
}

/** The text of a question's entry. */
export function headline({ text, job }: Question): string {
  return safeLine(`${job ? `(${job}) ` : ""}${text}`, Infinity);
}

function findOpen(entries: AskEntry[], question: Question): AskEntry | undefined {
  const wanted = headline(question).toLowerCase();
  return entries.find((entry) =>
    isOpen(entry) && !entry.isBroken && firstWording(entry).toLowerCase() === wanted
  );
}

/** Appends the question, or has its task wait for the same one that is open. Says if it is new. */
function writeQuestion(settings: Settings, path: string, question: Question): boolean {
  const { task, choices = [], details = "" } = question;
  const existing = readText(path) ?? "";
  if (existing.includes("\0")) throw new Error("it is not UTF-8; save it as UTF-8 text");
  const openIn = (text: string): AskEntry | undefined =>
    findOpen(entriesAt(storedQuestions(settings).read(), path, text), question);
  if (openIn(existing)) {
    if (!task) return false;
    editChecklist(path, (text) => {
      const entry = openIn(text);
      return !entry || entry.tasks.includes(task.id)
        ? text
        : addToItem(text, entry, taskLine(task));
    });
    return false;
  }
  const quoted = safeText(details).trim();
  const lineEnd = /[\r\n]$/.test(existing) ? "" : "\n";
  const entry = [
    existing === "" ? HEADING : lineEnd,
    `- [ ] ${localDay(now())} ${localClock(now())} ${headline(question)}\n`,
    ...choices.map((choice) => `  Choice: ${safeLine(choice, Infinity)}\n`),
    task && `  ${taskLine(task)}\n`,
    quoted && `${quoted.replace(/^/gm, "  > ")}\n`,
  ].join("");
  append(settings, path, withEndingsOf(existing, entry));
  return true;
}

function append({ paths }: Settings, path: string, text: string): void {
  const mode = placeOf(path) === placeOf(paths.spareAsk) ? 0o600 : 0o644;
  using file = openPrivate(path, { append: true, mode });
  writeAll(file, text);
}

/** Writes a file again that has gone with something still open in it. Hold the lock meanwhile. */
function writeAgain(settings: Settings, path: string): void {
  if (statOf(path)) return;
  const text = textFromRecords(recordsAt(storedQuestions(settings).read(), placeOf(path) ?? path));
  if (text) append(settings, path, text);
}

/** Before and after a job's work: its ASK.md is there if it should be, on record and out of git. */
export async function tendAskFile(settings: Settings, path: string): Promise<void> {
  if (!statOf(path) && entriesAt(storedQuestions(settings).read(), path).length === 0) return;
  {
    using _lock = await lockChecklists(settings);
    attempt(() => writeAgain(settings, path));
    recordEntries(settings, { alsoIn: path });
  }
  await keepOutOfGit(path);
}

export interface Asked {
  /** Where it is written. Absent if it could be written nowhere. */
  path?: string;
  /** Absent if it could not be stored, since it might then be given twice. */
  number?: number;
  isNew: boolean;
}

/** Writes a question to `preferred` or, if that is read-only, to our own folder. */
export async function ask(
  settings: Settings,
  preferred: string,
  question: Question,
): Promise<Asked> {
  using _lock = await lockChecklists(settings);
  // First, so that the new entry is never taken for one that has just been deleted.
  recordEntries(settings, { alsoIn: preferred });
  const spare = settings.paths.spareAsk;
  for (const path of new Set([preferred, spare])) {
    try {
      writeAgain(settings, path);
      const isNew = writeQuestion(settings, path, question);
      recordEntries(settings, { alsoIn: path, wrote: true });
      await keepOutOfGit(path);
      const number = findOpen(entriesAt(storedQuestions(settings).read(), path), question)?.number;
      return { path, number: database(settings).lasting ? number : undefined, isNew };
    } catch (error) {
      if (path === spare) warnUnwritable(path, error);
      else warn(`Cannot write ${path} (${messageOf(error)}); using ${spare}`);
    }
  }
  return { isNew: true };
}

/** Ticks an entry where it is now, with any reply under it. Says whether it was still open. */
export async function closeEntry(
  settings: Settings,
  { path, number, stamp, text: wanted, isBroken, start }: AskEntry,
  reply?: string,
): Promise<boolean> {
  if (isBroken) {
    const fix = 'make that line start with "- [ ]" again, or delete it';
    throw new UsageError(`The entry at ${path}:${start + 1} cannot be read; ${fix}`, 1);
  }
  using _lock = await lockChecklists(settings);
  writeAgain(settings, path);
  const wasOpen = editChecklist(path, (text) => {
    const entry = entriesAt(storedQuestions(settings).read(), path, text).find((it) =>
      isOpen(it) && !it.isBroken && it.number === number && it.stamp === stamp && it.text === wanted
    );
    if (!entry) return text;
    return tickItems(reply ? addToItem(text, entry, answerLines(reply)) : text, [entry]);
  });
  // Its record must say that it is closed, or it would come back if the file were deleted.
  recordEntries(settings, { alsoIn: path });
  return wasOpen;
}

export async function removeEntry(settings: Settings, gone: AskEntry): Promise<void> {
  using _lock = await lockChecklists(settings);
  editChecklist(gone.path, (text) => {
    const entry = entriesAt(storedQuestions(settings).read(), gone.path, text).find((it) =>
      it.stamp === gone.stamp && it.text === gone.text && it.quote === gone.quote
    );
    return entry ? removeItem(text, entry) : text;
  });
  recordEntries(settings, { alsoIn: gone.path });
}

/** Whether an entry is a job's: by its label or, if it names no job, by its file. */
export function isOfJob(entry: AskEntry, job: string, askFile?: string): boolean {
  const text = firstWording(entry);
  if (text.startsWith(`${headline({ job, text: "" })} `)) return true;
  const namesAnotherJob = entry.stamp !== "" && text.startsWith("(");
  if (namesAnotherJob || !askFile) return false;
  return realPath(askFile) === entry.path;
}
