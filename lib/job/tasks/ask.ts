// ASK.md: a checklist of what waits for a person. An entry is open until it is ticked or removed.

import * as is from "../../store/shape.ts";
import { now } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { openPrivate, readText, statOf, writeAll } from "../../base/files.ts";
import { localClock, localDay } from "../../base/local_time.ts";
import { warn, warnUnwritable } from "../../base/output.ts";
import { redact } from "../../base/redact.ts";
import type { Settings } from "../../config/settings.ts";
import { Store } from "../../store/store.ts";
import { oneLine, printable } from "../../base/text.ts";
import { type Item, openItems, tickItem } from "./checklist.ts";
import { editOpenItem, lockChecklists } from "./checklist_file.ts";
import { spareAskFile } from "../definition/options.ts";

/** How a job tells `ask` where its ASK.md is. */
export const ASK_FILE = "CLAUDE_GUARD_ASK_FILE";

const HEADING = "# Questions for you\n\nTick or delete an entry once you have dealt with it.\n\n";
const MOST_FILES = 500;

export interface Question {
  text: string;
  job?: string;
  /** Output or the like, quoted under it. */
  details?: string;
  /** The user's own text that is being moved here. It is kept as it is, and always written. */
  moved?: string;
}

/** The files that we have written questions to, so that `health` can find them. */
function askFiles({ paths }: Settings): Store<{ paths: string[] }> {
  const shape = is.object({ paths: is.array(is.string) });
  return new Store(paths.askFiles, { decode: shape });
}

function headline({ text, job }: Question): string {
  return redact(oneLine(`${job ? `(${job}) ` : ""}${text}`));
}

function isEntryFor(question: Question): (item: Item) => boolean {
  const wanted = headline(question).toLowerCase();
  return ({ text }) =>
    text.split("\n")[0].replace(/^\d{4}-\d\d-\d\d \d\d:\d\d /, "").toLowerCase() === wanted;
}

/** Appends the question unless it is open already. Says whether it did. */
function append(path: string, question: Question, mode: number): boolean {
  const existing = readText(path) ?? "";
  if (!question.moved && openItems(existing).some(isEntryFor(question))) return false;
  const details = [question.moved, redact(printable(question.details ?? "")).trim()]
    .filter(Boolean).join("\n\n");
  const entry = [
    existing === "" ? HEADING : existing.endsWith("\n") ? "" : "\n",
    `- [ ] ${localDay(now())} ${localClock(now())} ${headline(question)}\n`,
    details && `${details.replace(/^/gm, "  > ")}\n`,
  ].join("");
  using file = openPrivate(path, { append: true, mode });
  writeAll(file, existing.includes("\r\n") ? entry.replaceAll("\n", "\r\n") : entry);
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
  const spare = spareAskFile(settings);
  for (const path of new Set([preferred, spare])) {
    try {
      const isNew = append(path, question, path === spare ? 0o600 : 0o644);
      await askFiles(settings).update((known) => {
        const others = known.paths.filter((other) => other !== path && statOf(other));
        known.paths = [...others, path].slice(-MOST_FILES);
      });
      return { path, isNew };
    } catch (error) {
      if (path === spare) warnUnwritable(path, error);
      else warn(`Cannot write ${path} (${messageOf(error)}); using ${spare}`);
    }
  }
  return { isNew: true };
}

/** The entry that a hold writes, and that `resume` ticks. */
export function holdQuestion(job: string, reason: string, resume: string): Question {
  return { job, text: `The job is held, because ${reason}. Check its work, then run: ${resume}` };
}

export async function tickQuestion(
  settings: Settings,
  preferred: string,
  question: Question,
): Promise<void> {
  for (const path of new Set([preferred, spareAskFile(settings)])) {
    const change = { matches: isEntryFor(question), edit: tickItem };
    if (statOf(path)) await editOpenItem(settings, path, change);
  }
}

/** How many questions are open in each file that has any. Writes nothing, and throws if it cannot tell. */
export function openQuestions(settings: Settings): { path: string; open: number }[] {
  const { value, problem } = askFiles(settings).load();
  if (problem) throw new Error(problem.message);
  return [...new Set([...value.paths, spareAskFile(settings)])]
    .map((path) => ({ path, open: openItems(readText(path) ?? "").length }))
    .filter(({ open }) => open > 0);
}
