// The open questions, numbered as `answer` takes them.

import { shortPath } from "../../base/files.ts";
import { safeLine } from "../../base/redact.ts";
import { shellWord } from "../../base/text.ts";
import type { AskEntry } from "../../job/questions/ask_file.ts";
import { paint, wrap } from "./layout.ts";

const HOW = 'Reply with: claude-quota-guard answer NUMBER "your reply"';

/** A command that gives this reply. */
export function answerCommand(number: number, reply: string): string {
  return `claude-quota-guard answer ${number} ${reply === "--" ? "-- " : ""}${shellWord(reply)}`;
}

function numbered(entry: AskEntry): string[] {
  const number = (entry.number ? `${entry.number}.` : "-").padStart(4);
  const text = safeLine(entry.text, Infinity);
  const [first, ...rest] = wrap(text, " ".repeat(number.length + 1));
  return [`${number} ${first?.trimStart() ?? ""}`, ...rest];
}

/** Every question in full, with when and where it was asked. */
export function questionList(entries: AskEntry[]): string[] {
  if (entries.length === 0) return ["No question is open."];
  const lines = entries.flatMap((entry) => {
    const { stamp, path, start, choices } = entry;
    return [
      ...numbered(entry),
      ...choices.map((choice) => `     Choice: ${safeLine(choice, Infinity)}`),
      paint(`     ${stamp && `${stamp}, `}${shortPath(path)}:${start + 1}`, "dim"),
    ];
  });
  return [...lines, "", HOW];
}
