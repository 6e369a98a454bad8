// The entries of ASK.md. They are read by the line and not as CommonMark, since a status line must
// count them at no cost. An agent can edit the file too, so only three edits decide anything: a
// tick, a line that starts with `Answer:`, and deleting an entry. Pure.

import { safeLine } from "../../base/redact.ts";
import {
  BOX,
  endOfText,
  indentOf,
  linesOf,
  type LineSpan,
  outdent,
} from "../tasks/checklist_file.ts";

/** How the entry of a hold begins, and that of a task which an earlier release took from its list. */
export const HELD = "The job is held";
export const MOVED = "This task failed";
/** What follows a task's name in our own questions about it. */
export const HAS_FAILED = "has failed";
export const SEEMS_NOT_DONE = "seems not to be done";

export const HEADING = "# Questions for you\n\n" +
  'To reply, add a line that starts with "Answer:" under the question. ' +
  "Tick or delete an entry once you have dealt with it.\n\n";

const STAMP = /^\W*(?:x\W*)?(\d{4}-\d\d-\d\d \d\d:\d\d) /i;
const TASK_LINE = /^\s*Task:.*\(id ([\da-f]{8}-[\da-f]{8})\)/;
const CHOICE_LINE = /^\s*Choice: (.+)/;
const QUOTED = /^\s*> ?/;
const ANSWER = /^\s*answer:/i;
const OTHER_BLOCK = /^(#{1,6}\s|<!--|([-*_])\2\2+\s*$|[-*+]\s)/;

/** What we store of an entry, where no edit of its file can reach. */
export interface QuestionRecord {
  number: number;
  path: string;
  stamp: string;
  text: string;
  /** How many entries above it have the same stamp and text. */
  twin: number;
  /** The text that it had at first, if it has been reworded since. */
  asked?: string;
  tasks: string[];
  /** What it takes to restore it if its file is deleted, while it is open or its reply is unused. */
  copy?: { choices: string[]; reply: string };
}

/** Its span runs to the next entry or heading. */
export interface AskEntry extends LineSpan, Omit<QuestionRecord, "number" | "copy"> {
  /** Absent until it is recorded. A number stands for one wording, so rewording loses it. */
  number?: number;
  /** A `task` is our own question about a task. */
  kind: "question" | "task" | "hold" | "moved";
  /** When we wrote it. Empty if someone else did. */
  stamp: string;
  /** Its first line after the stamp, with the job's label in brackets if it has one. */
  text: string;
  ticked: boolean;
  /** The ids of the tasks that wait for it. */
  tasks: string[];
  choices: string[];
  /** The output or the like that is quoted under it. */
  quote: string;
  reply: string;
  /** What follows the reply, and may be its rest or an agent's note. */
  afterReply: string;
  /** It has not been deleted, but can no longer be read as an entry. */
  isBroken?: boolean;
}

export interface AskingTask {
  id: string;
  title: string;
}

export function taskLine({ id, title }: AskingTask): string {
  return `Task: ${title} (id ${id})`;
}

/** A reply as it is written: a backslash keeps any later line from being read as an entry. */
export function escapeReply(reply: string): string {
  const isEntry = (line: string): boolean => BOX.test(line) && STAMP.test(line);
  return linesOf(reply).map((line, at) => at > 0 && isEntry(line) ? `\\${line}` : line).join("");
}

export function answerLines(reply: string): string {
  return `Answer: ${escapeReply(reply).replace(/\n(?=.)/g, "\n  ")}`;
}

/** What still counts of a file that has gone, as after `git clean`. Empty if nothing does. */
export function textFromRecords(records: QuestionRecord[]): string {
  const entries = records.flatMap(({ stamp, text, copy }) => {
    if (!copy) return [];
    const { choices, reply } = copy;
    const notes = choices.map((choice) => `Choice: ${choice}`);
    if (reply) notes.push(answerLines(reply));
    const first = `- [${reply ? "x" : " "}] ${stamp && `${stamp} `}${text}\n`;
    return first + notes.map((note) => `${note.replace(/^(?=.)/gm, "  ")}\n`).join("");
  });
  return entries.length > 0 ? HEADING + entries.join("") : "";
}

/** A reply to a hold may well be "not yet", so only a tick closes that. */
export function isOpen({ ticked, reply, kind }: AskEntry): boolean {
  return !ticked && (reply === "" || kind === "hold");
}

export function firstWording({ asked, text }: Pick<AskEntry, "asked" | "text">): string {
  return asked ?? text;
}

function kindOf(text: string): AskEntry["kind"] {
  if (!text.startsWith("(")) return "question";
  if (new RegExp(`^\\(.*?\\) The task ".*" (${HAS_FAILED} \\d|${SEEMS_NOT_DONE})`).test(text)) {
    return "task";
  }
  if (text.includes(`) ${HELD}, because `)) return "hold";
  return new RegExp(`\\) ${MOVED} \\d+ times? \\(`).test(text) ? "moved" : "question";
}

/** Each `Answer:` line, with the lines after it that are indented beyond it and beyond a note. */
function replyIn(first: string, lines: string[]): Pick<AskEntry, "reply" | "afterReply"> {
  const replies: string[] = [];
  const after: string[] = [];
  for (let at = 0; at < lines.length; at++) {
    if (!ANSWER.test(lines[at])) {
      const isOurs = TASK_LINE.test(lines[at]) || CHOICE_LINE.test(lines[at]);
      if (replies.length > 0 && !isOurs) after.push(lines[at]);
      continue;
    }
    const start = at;
    const margin = Math.max(indentOf(lines[at]), indentOf(first) + 2);
    while (at + 1 < lines.length && (!lines[at + 1].trim() || indentOf(lines[at + 1]) > margin)) {
      at++;
    }
    const rest = outdent(lines.slice(start + 1, at + 1));
    replies.push([lines[start].replace(ANSWER, "").trim(), ...rest].join("\n").trim());
  }
  return { reply: replies.join("\n").trim(), afterReply: outdent(after).join("\n").trim() };
}

function quoteIn(lines: string[]): string {
  const answer = lines.findIndex((line) => ANSWER.test(line));
  return lines.slice(0, answer < 0 ? undefined : answer).filter((line) => QUOTED.test(line))
    .map((line) => line.replace(QUOTED, "").trimEnd()).join("\n");
}

/** An entry's lines, with what `BOX` has found in the first. */
interface EntrySpan extends LineSpan {
  box: RegExpExecArray;
}

function toEntry(path: string, lines: string[], span: EntrySpan): AskEntry {
  const end = endOfText(lines, span);
  const [first, ...rest] = lines.slice(span.start, end);
  const [box, _indent, _bullet, mark] = span.box;
  const headline = first.slice(box.length).trim();
  const text = headline.replace(STAMP, "");
  return {
    path,
    start: span.start,
    end,
    stamp: STAMP.exec(headline)?.[1] ?? "",
    text,
    twin: 0,
    kind: kindOf(text),
    ticked: /x/i.test(mark),
    tasks: rest.flatMap((line) => TASK_LINE.exec(line)?.[1] ?? []),
    choices: rest.flatMap((line) => CHOICE_LINE.exec(line)?.[1] ?? []),
    quote: quoteIn(rest),
    ...replyIn(first, rest),
  };
}

/** The last line of the code block or comment that starts at the margin here, if it ever ends. */
function endOfHidden(lines: string[], start: number): number | undefined {
  const opener = /^\ufeff?(<!--|`{3,}(?!.*`)|~{3,})/.exec(lines[start])?.[1];
  if (!opener) return undefined;
  const isComment = opener === "<!--";
  for (let at = isComment ? start : start + 1; at < lines.length; at++) {
    if (isComment ? lines[at].includes("-->") : lines[at].trimStart().startsWith(opener)) return at;
  }
}

function spansIn(lines: string[]): EntrySpan[] {
  const spans: EntrySpan[] = [];
  let current: EntrySpan | undefined;
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at];
    const box = BOX.exec(line);
    const hasText = box !== null && line.slice(box[0].length).trim() !== "";
    // A box that is indented under an entry is part of a note, unless it has our stamp.
    const isInNote = current !== undefined &&
      indentOf(line) >= indentOf(lines[current.start]) + 2 && !STAMP.test(line);
    if (hasText && !isInNote) {
      current = { start: at, end: at + 1, box };
      spans.push(current);
    } else if (OTHER_BLOCK.test(line)) {
      current = undefined;
    }
    at = endOfHidden(lines, at) ?? at;
    if (current) current.end = at + 1;
  }
  return spans;
}

function keyOf({ twin, stamp, text }: Pick<AskEntry, "twin" | "stamp" | "text">): string {
  return `${twin} ${stamp} ${text}`;
}

/** A closed entry has only the tasks in its record, so an edit cannot give its answer to another. */
function applyRecord(entry: AskEntry, record: QuestionRecord): void {
  const asked = firstWording(record);
  entry.asked = entry.number ? record.asked : asked;
  entry.kind = kindOf(asked);
  entry.tasks = [...new Set([...record.tasks, ...isOpen(entry) ? entry.tasks : []])];
}

function brokenEntry(record: QuestionRecord, start: number): AskEntry {
  return {
    ...record,
    start,
    end: start + 1,
    kind: kindOf(firstWording(record)),
    isBroken: true,
    ticked: false,
    choices: [],
    quote: "",
    reply: "",
    afterReply: "",
  };
}

/** Whether a line is what an edit has left of a recorded entry's first line. */
function isTraceOf(record: QuestionRecord, line: string): boolean {
  const { stamp, text } = record;
  const hasWording = line.includes(text) || line.includes(firstWording(record));
  // An earlier edit may have taken its stamp.
  if (!stamp) return hasWording;
  return line.includes(`${stamp} `) || (hasWording && !STAMP.test(line));
}

/** The entries of one file, given its records. `text` is undefined if it cannot be read. */
export function entriesIn(
  path: string,
  text: string | undefined,
  records: QuestionRecord[],
): AskEntry[] {
  if (text === undefined) {
    return records.filter(({ tasks }) => tasks.length > 0).map((record) => brokenEntry(record, 0));
  }
  const lines = linesOf(text);
  const entries = spansIn(lines).map((span) => toEntry(path, lines, span));
  for (const twins of Map.groupBy(entries, keyOf).values()) {
    for (const [index, entry] of twins.entries()) entry.twin = index;
  }
  const missing = new Map(records.map((record) => [keyOf(record), record]));
  const taken = new Set<number>();
  for (const entry of entries) {
    // A record is redacted, and what was typed by hand is not.
    const record = missing.get(keyOf(entry)) ??
      missing.get(keyOf({ ...entry, text: missing.size ? safeLine(entry.text, Infinity) : "" }));
    if (!record) continue;
    missing.delete(keyOf(record));
    taken.add(entry.start);
    entry.number = record.number;
    applyRecord(entry, record);
  }
  for (const record of missing.values()) {
    const stopsWork = record.tasks.length > 0 || kindOf(firstWording(record)) === "hold";
    if (!stopsWork) continue;
    const start = lines.findIndex((line, at) => !taken.has(at) && isTraceOf(record, line));
    if (start < 0) continue;
    taken.add(start);
    const reworded = entries.find((entry) => entry.start === start);
    if (reworded) applyRecord(reworded, record);
    else entries.push(brokenEntry(record, start));
  }
  return entries;
}
