// What an agent did, read from its transcript for a person to see. None of it is stored.

import { LONGEST_SECRET, safeLine } from "../base/redact.ts";
import { type CliEvent, objectOf } from "./events.ts";
import { type Span, transcriptRows } from "./transcript.ts";

const LINE_LENGTH = 160;
/** The inputs that say most about a tool call, best first. */
const TELLING = ["command", "pattern", "file_path", "notebook_path", "url", "query", "description"];

export interface Step {
  /** By the real clock, in Unix seconds. */
  at?: number;
  /** A tool's name, or one of `said`, `failed`, `denied` and `error`. */
  what: string;
  /** Redacted, on one short line. */
  detail: string;
}

function textOf(content: unknown): string {
  if (Array.isArray(content)) return content.map((part) => textOf(objectOf(part).text)).join(" ");
  return typeof content === "string" ? content : "";
}

function describe(row: CliEvent, block: CliEvent): [what: string, detail: string] | undefined {
  if (block.type === "tool_use") {
    const input = objectOf(block.input);
    const telling = TELLING.map((name) => textOf(input[name])).find(Boolean);
    return [textOf(block.name) || "tool", telling ?? JSON.stringify(input)];
  }
  if (block.type === "tool_result" && block.is_error) {
    return [row.toolDenialKind ? "denied" : "failed", textOf(block.content)];
  }
  if (row.type !== "assistant" || block.type !== "text" || !textOf(block.text).trim()) return;
  return [row.isApiErrorMessage ? "error" : "said", textOf(block.text)];
}

/** The steps in a transcript, in flat memory. Prompts and what tools returned are left out. */
export function* stepsIn(path: string, span?: Span): Generator<Step> {
  for (const row of transcriptRows(path, span, ['"assistant"', '"is_error"'])) {
    const { content } = objectOf(row.message);
    if (!Array.isArray(content) || (row.type !== "assistant" && row.type !== "user")) continue;
    for (const block of content) {
      const [what, detail = ""] = describe(row, objectOf(block)) ?? [];
      if (!what) continue;
      yield {
        at: Date.parse(textOf(row.timestamp)) / 1000 || undefined,
        what: safeLine(what, 60),
        // A secret that starts in what is shown ends within this much.
        detail: safeLine(detail.trimStart().slice(0, LINE_LENGTH + LONGEST_SECRET), LINE_LENGTH),
      };
    }
  }
}
