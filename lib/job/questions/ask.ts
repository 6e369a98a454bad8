// Writing to ASK.md, the checklist of what waits for a person.

import { now } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { openPrivate, readText, writeAll } from "../../base/files.ts";
import { localClock, localDay } from "../../base/local_time.ts";
import { warn, warnUnwritable } from "../../base/output.ts";
import { safeLine, safeText } from "../../base/redact.ts";
import type { Settings } from "../../config/settings.ts";
import { editChecklist, lockChecklists } from "../tasks/checklist_file.ts";
import { addToItem, tickItem, withEndingsOf } from "../tasks/lines.ts";
import { type Asker, entriesIn, type Entry, isOpen, taskLine } from "./entries.ts";
import { type FiledEntry, remember } from "./files.ts";

/** How it tells `ask` which task is running: its id, a space and its title. */
export const ASKING_TASK = "CLAUDE_GUARD_ASKING_TASK";

const HEADING = "# Questions for you\n\n" +
  "Type your reply under a question, or tick or delete an entry once you have dealt with it.\n\n";

export interface Question {
  text: string;
  job?: string;
  /** The task that is to wait for it. */
  task?: Asker;
  /** Output or the like, quoted under it. */
  details?: string;
  /** The user's own text that is being moved here. It is kept as it is, and always written. */
  moved?: string;
}

/** The text of a question's entry. */
export function headline({ text, job }: Question): string {
  return safeLine(`${job ? `(${job}) ` : ""}${text}`, Infinity);
}

function findOpen(text: string, wanted: string): Entry | undefined {
  return entriesIn(text)
    .find((entry) => isOpen(entry) && entry.text.toLowerCase() === wanted.toLowerCase());
}

/** Has one more task wait for a question that is open already. */
function join(path: string, question: Question, task: Asker): void {
  editChecklist(path, (text) => {
    const entry = findOpen(text, headline(question));
    return !entry || entry.tasks.includes(task.id) ? text : addToItem(text, entry, taskLine(task));
  });
}

/** Appends the question unless it is open already. Says whether it did. */
function append(path: string, question: Question, mode: number): boolean {
  const { task, moved, details = "" } = question;
  const existing = readText(path) ?? "";
  if (existing.includes("\0")) throw new Error("it is not UTF-8; save it as UTF-8 text");
  if (!moved && findOpen(existing, headline(question))) {
    if (task) join(path, question, task);
    return false;
  }
  const quoted = [moved, safeText(details).trim()].filter(Boolean).join("\n\n");
  const entry = [
    existing === "" ? HEADING : /[\r\n]$/.test(existing) ? "" : "\n",
    `- [ ] ${localDay(now())} ${localClock(now())} ${headline(question)}\n`,
    task && `  ${taskLine(task)}\n`,
    quoted && `${quoted.replace(/^/gm, "  > ")}\n`,
  ].join("");
  using file = openPrivate(path, { append: true, mode });
  writeAll(file, withEndingsOf(existing, entry));
  return true;
}

export interface Asked {
  /** Where it is written. Absent if it could be written nowhere. */
  path?: string;
  isNew: boolean;
}

/** Writes a question to `preferred` or, if that is read-only, to our own folder. */
export async function ask(
  settings: Settings,
  preferred: string,
  question: Question,
): Promise<Asked> {
  using _lock = await lockChecklists(settings);
  const spare = settings.paths.spareAsk;
  for (const path of new Set([preferred, spare])) {
    try {
      const isNew = append(path, question, path === spare ? 0o600 : 0o644);
      await remember(settings, path);
      return { path, isNew };
    } catch (error) {
      if (path === spare) warnUnwritable(path, error);
      else warn(`Cannot write ${path} (${messageOf(error)}); using ${spare}`);
    }
  }
  return { isNew: true };
}

/** Ticks an entry where it is now, with any reply under it. Says whether it was still open. */
export async function close(
  settings: Settings,
  { path, stamp, text: wanted, start }: FiledEntry,
  reply?: string,
): Promise<boolean> {
  using _lock = await lockChecklists(settings);
  return editChecklist(path, (text) => {
    const same = entriesIn(text)
      .filter((entry) => isOpen(entry) && entry.stamp === stamp && entry.text === wanted);
    const entry = same.find((entry) => entry.start === start) ?? same[0];
    if (!entry) return text;
    return tickItem(reply ? addToItem(text, entry, `Answer: ${reply}`) : text, entry);
  });
}
