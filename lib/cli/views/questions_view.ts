// The open questions, numbered as `answer` takes them.

import { shortPath } from "../../base/paths.ts";
import { safeLine } from "../../base/redact.ts";
import { count } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { type FiledEntry, openEntries } from "../../job/questions/files.ts";
import { paint, wrap } from "./layout.ts";

const SHOWN_IN_STATUS = 5;
const LENGTH_IN_STATUS = 140;
const HOW = 'Reply with: claude-quota-guard answer NUMBER "your reply"';

function numbered(index: number, text: string): string[] {
  const number = `${index + 1}.`.padStart(4);
  const [first, ...rest] = wrap(text, " ".repeat(number.length + 1));
  return [`${number} ${first?.trimStart() ?? ""}`, ...rest];
}

/** Every question in full, with when and where it was asked. */
export function questionList(entries: FiledEntry[]): string[] {
  if (entries.length === 0) return ["No question is open."];
  const lines = entries.flatMap(({ text, stamp, path, start }, index) => [
    ...numbered(index, safeLine(text, Infinity)),
    paint(`     ${stamp && `${stamp}, `}${shortPath(path)}:${start + 1}`, "dim"),
  ]);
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
      .flatMap(({ text }, index) => numbered(index, safeLine(text, LENGTH_IN_STATUS))),
    ...more > 0 ? [`  And ${more} more, which claude-quota-guard answer lists.`] : [],
    `  ${HOW}`,
  ];
}
