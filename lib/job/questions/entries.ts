// The entries of ASK.md. They are read by the line and not as CommonMark, since a reply counts
// however it is typed under its question, and a status line must count them at no cost. Pure.

import { BOX, endOfText, indentOf, linesOf, outdent, type Span } from "../tasks/lines.ts";

/** How the entries that are not questions begin. Only these have details quoted under them. */
export const HELD = "The job is held";
export const MOVED = "This task failed";

const STAMP = /^(\d{4}-\d\d-\d\d \d\d:\d\d) /;
const TASK_LINE = /^\s*Task:.*\(id ([\da-f]{8}-[\da-f]{8})\)/;
const REPLY_LABEL = /^\s*(?:answer|reply):[^\S\n]*/i;

/** Its span runs to the next entry or heading. */
export interface Entry extends Span {
  kind: "question" | "hold" | "moved";
  /** When we wrote it. Empty if someone else did. */
  stamp: string;
  /** Its first line after the stamp, with the job's label in brackets if it has one. */
  text: string;
  ticked: boolean;
  /** The ids of the tasks that wait for it. */
  tasks: string[];
  /** What a person has written under it. */
  reply: string;
}

export interface Asker {
  id: string;
  title: string;
}

export function taskLine({ id, title }: Asker): string {
  return `Task: ${title} (id ${id})`;
}

/** A note under a hold may well say "not yet", so only a tick closes that. */
export function isOpen({ ticked, reply, kind }: Entry): boolean {
  return !ticked && (reply === "" || kind === "hold");
}

function kindOf(text: string): Entry["kind"] {
  if (!text.startsWith("(")) return "question";
  if (text.includes(`) ${HELD}, because `)) return "hold";
  return new RegExp(`\\) ${MOVED} \\d+ times? \\(`).test(text) ? "moved" : "question";
}

function toEntry(lines: string[], span: Span): Entry {
  const end = endOfText(lines, span);
  const [first, ...rest] = lines.slice(span.start, end);
  const [box, , , mark] = BOX.exec(first)!;
  const headline = first.slice(box.length).trim();
  const text = headline.replace(STAMP, "");
  const [stamp, kind] = [STAMP.exec(headline)?.[1] ?? "", kindOf(text)];
  const isOurs = (line: string): boolean =>
    TASK_LINE.test(line) || (kind !== "question" && /^\s*>/.test(line));
  const theirs = rest.filter((line) => !isOurs(line));
  // Under an entry that we did not write, unlabelled text may be the rest of the question.
  const from = stamp ? 0 : theirs.findIndex((line) => REPLY_LABEL.test(line));
  return {
    ...{ start: span.start, end, kind, stamp, text, ticked: /x/i.test(mark) },
    tasks: rest.flatMap((line) => TASK_LINE.exec(line)?.[1] ?? []),
    reply: from < 0 ? "" : outdent(theirs.slice(from)).join("\n").replace(REPLY_LABEL, "").trim(),
  };
}

/** The last line of the code block or comment that starts at the margin here, if it ever ends. */
function endOfHidden(lines: string[], start: number): number | undefined {
  const opener = /^\ufeff?(<!--|`{3,}(?!.*`)|~{3,})/.exec(lines[start])?.[1];
  if (!opener) return undefined;
  const end = lines.findIndex((line, index) =>
    opener === "<!--"
      ? index >= start && line.includes("-->")
      : index > start && line.trimStart().startsWith(opener)
  );
  return end < 0 ? undefined : end;
}

export function entriesIn(text: string): Entry[] {
  const lines = linesOf(text);
  const spans: Span[] = [];
  let current: Span | undefined;
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at];
    // A box further in is part of a reply, unless it has our stamp.
    const box = BOX.exec(line)?.[0];
    const isEntry = box && line.slice(box.length).trim() &&
      (!current || indentOf(line) < indentOf(lines[current.start]) + 2 ||
        STAMP.test(line.slice(box.length).trimStart()));
    if (isEntry) spans.push(current = { start: at, end: at + 1 });
    else if (/^(#{1,6}\s|<!--|([-*_])\2\2+\s*$)/.test(line)) current = undefined;
    at = endOfHidden(lines, at) ?? at;
    if (current) current.end = at + 1;
  }
  return spans.map((span) => toEntry(lines, span));
}
