// The open questions, numbered as `answer` takes them.

import { shortPath } from "../../base/files.ts";
import { safeLine } from "../../base/redact.ts";
import { count, shellWord } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import type { AskEntry } from "../../job/questions/ask_file.ts";
import { openEntries } from "../../job/questions/questions.ts";
import { paint, wrap } from "./layout.ts";

const SHOWN_IN_STATUS = 5;
const LENGTH_IN_STATUS = 140;
const HOW = 'Reply with: claude-quota-guard answer NUMBER "your reply"';

/** A command that gives this reply. */
export function answerCommand(number: number, reply: string): string {
  return `claude-quota-guard answer ${number} ${reply === "--" ? "-- " : ""}${shellWord(reply)}`;
}

function numbered(entry: AskEntry, length: number): string[] {
  const number = (entry.number ? `${entry.number}.` : "-").padStart(4);
  const text = safeLine(entry.text, length);
  const [first, ...rest] = wrap(text, " ".repeat(number.length + 1));
  return [`${number} ${first?.trimStart() ?? ""}`, ...rest];
}

/** Every question in full, with when and where it was asked. */
export function questionList(entries: AskEntry[]): string[] {
  if (entries.length === 0) return ["No question is open."];
  const lines = entries.flatMap((entry) => {
    const { stamp, path, start, choices } = entry;
    return [
      ...numbered(entry, Infinity),
      ...choices.map((choice) => `     Choice: ${safeLine(choice, Infinity)}`),
      paint(`     ${stamp && `${stamp}, `}${shortPath(path)}:${start + 1}`, "dim"),
    ];
  });
  return [...lines, "", HOW];
}

/** The section of `status`, which is empty with no question open. */
export function questionLines(settings: Settings): string[] {
  const entries = openEntries(settings);
  if (entries.length === 0) return [];
  const more = entries.length - SHOWN_IN_STATUS;
  return [
    "",
    paint(count(entries.length, "open question"), "bold"),
    ...entries.slice(0, SHOWN_IN_STATUS)
      .flatMap((entry) => numbered(entry, LENGTH_IN_STATUS)),
    ...more > 0 ? [`  And ${more} more, which claude-quota-guard answer lists.`] : [],
    ...entries.every(({ number }) => number)
      ? []
      : ["  claude-quota-guard answer gives each a number."],
    `  ${HOW}`,
  ];
}
