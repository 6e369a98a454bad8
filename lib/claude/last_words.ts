// What Claude said and did, put into words for a person, from its output or its transcript. What a
// tool returned is left out, and none of it is stored.

import { attempt } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { safeLine, safeText } from "../base/redact.ts";
import { LONGEST_SECRET } from "../base/secret_shapes.ts";
import { keepStart } from "../base/text.ts";
import { type CliEvent, objectOf, readEvents, textsOf } from "./events.ts";
import { type ByteRange, subagentTranscripts, transcriptRows } from "./transcript.ts";

const TYPES = "system|assistant|user|result|stream_event|rate_limit_event|tool_progress";
/** Where an event starts, also after a logger's prefix, or in a line that was never finished. */
const EVENT_START = new RegExp(`\\[?\\{ ?"type": ?"(?:${TYPES})"`);
/** What marks the rest of an event whose start is lost. Failing that, it is long and ends as one. */
const EVENT_FIELD = /"(?:session_id|tool_use_id|tool_use_result)":/;
const LONG_LINE = 1000;
/** A value that `jq` has spread over lines, or the rest of one whose start is lost; else one line. */
const PIECE =
  /(?<![^\n])(?:[[{]\r?\n(?:[ \t][^\n]*\n)+(?:[\]}]\r?(?![^\n]))?|^[^\n]*\n(?:[ \t]+["[\]{}][^\n]*\n)+[\]}]\r?(?![^\n])|[^\n]*)/g;

function isEvent({ type, session_id, message, subtype, is_error }: CliEvent): boolean {
  if (typeof type !== "string") return false;
  return session_id !== undefined || typeof objectOf(message).content === "object" ||
    (["system", "result"].includes(type) && (subtype ?? is_error) !== undefined) ||
    ["rate_limit_event", "stream_event"].includes(type);
}

/** The events that a piece of output consists of. Undefined if it is not Claude's JSON. */
function eventsIn(piece: string): CliEvent[] | undefined {
  if (!piece.includes('"')) return undefined;
  const parse = (text: string): CliEvent[] | undefined =>
    attempt(() => [JSON.parse(text)].flat().map(objectOf));
  const whole = /^\s*[[{]/.test(piece) ? parse(piece) : undefined;
  if (whole) return whole.some(isEvent) ? whole : undefined;
  const start = piece.search(EVENT_START);
  if (start >= 0) return parse(piece.slice(start)) ?? readEvents(piece);
  const endsAsEvent = piece.length > LONG_LINE && /\}\]?\s*$/.test(piece.slice(-8));
  return endsAsEvent || EVENT_FIELD.test(piece) ? readEvents(piece) : undefined;
}

function texts(values: unknown[]): string {
  return textsOf(values).join("\n").trim();
}

/** What one call said last: its error or answer, else its last words and the tool that it was at. */
function wordsOf(events: CliEvent[]): string[] {
  const end = events.findLast(({ type }) => type === "result");
  const answer = texts([end?.result]);
  const errors = texts([end?.errors].flat());
  if (answer) return [answer, errors];
  const blocks = events
    .filter(({ type, parent_tool_use_id }) => type === "assistant" && !parent_tool_use_id)
    .flatMap(({ message }) => objectOf(message).content).map(objectOf);
  const said = blocks.findLast(({ type }) => type === "text")?.text;
  const tool = blocks.findLast(({ type }) => type === "tool_use")?.name;
  const subtype = texts([end?.subtype]);
  return [
    texts([said]),
    typeof tool === "string" ? `(Claude's last tool was ${tool}.)` : "",
    errors || (subtype.startsWith("error") ? `(Claude ended with ${subtype}.)` : ""),
  ];
}

/** `output` with each call's events replaced by its last words. All other lines are kept. */
export function inWords(output: string): string {
  if (!/"(?:type|session_id)":/.test(output)) return output;
  const parts: (string | CliEvent[])[] = [];
  let call: CliEvent[] | undefined;
  for (const [piece] of output.matchAll(PIECE)) {
    const events = eventsIn(piece);
    if (!events) {
      parts.push(piece);
      continue;
    }
    // A call's words stand where its last event stood.
    const earlier = call ? parts.lastIndexOf(call) : -1;
    if (earlier >= 0) parts.splice(earlier, 1);
    parts.push(call ??= []);
    for (const event of events) call.push(event);
    if (events.some(({ type }) => type === "result")) call = undefined;
  }
  return parts.flatMap((part) => typeof part === "string" ? part : wordsOf(part).filter(Boolean))
    .join("\n");
}

const STEP_LENGTH = 160;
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
export function* stepsIn(path: string, span?: ByteRange): Generator<Step> {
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
        detail: safeLine(detail.trimStart().slice(0, STEP_LENGTH + LONGEST_SECRET), STEP_LENGTH),
      };
    }
  }
}

/** Whether any tool of a conversation or its subagents has failed or was denied. */
export function hasFailedTool(transcript: string): boolean {
  const hasFailure = (row: CliEvent): boolean =>
    [objectOf(row.message).content].flat().map(objectOf)
      .some(({ type, is_error }) => type === "tool_result" && is_error === true);
  return [transcript, ...subagentTranscripts(transcript)]
    .some((path) => transcriptRows(path, {}, ['"is_error":true']).some(hasFailure));
}

/** What a conversation was first asked to do, whole and not redacted. */
export function firstPromptIn(transcript: string): string | undefined {
  return transcriptRows(transcript, {}, ['"user"'])
    .filter(({ type, isMeta, isSidechain }) => type === "user" && !isMeta && !isSidechain)
    .map(({ message }) => textOf(objectOf(message).content).trim())
    .find(Boolean);
}

const WORDS_LENGTH = 400;
const WORDS_LINES = 8;

/** With --json-schema, the answer is no message, but the input of this tool. */
const ANSWERING_TOOL = "StructuredOutput";

function messageOf(row: CliEvent): string {
  const { content } = objectOf(row.message);
  const answer = [content].flat().map(objectOf).find(({ name }) => name === ANSWERING_TOOL);
  return answer ? JSON.stringify(answer.input ?? {}, null, 2) : textOf(content).trim();
}

/**
 * The last message that Claude wrote in a transcript, whole and not redacted, in flat memory. What
 * was said after `untilMs` belongs to whoever has continued it.
 */
export function lastMessageIn(path: string, untilMs = Infinity): string | undefined {
  const size = statOf(path)?.size ?? 0;
  // It is near the end, so ever longer tails are read.
  for (let tail = 64 * 1024;; tail *= 8) {
    let said = "";
    const from = Math.max(0, size - tail);
    for (const row of transcriptRows(path, { from }, ['"text"', `"${ANSWERING_TOOL}"`])) {
      const isLater = Date.parse(textOf(row.timestamp)) > untilMs;
      if (row.type !== "assistant" || row.isApiErrorMessage || row.isSidechain || isLater) continue;
      said = messageOf(row) || said;
    }
    if (said) return said;
    if (tail >= size) return undefined;
  }
}

/** The start of that message, redacted, with its lines but for the empty ones. */
export function lastWordsIn(path: string, untilMs: number | null): string | undefined {
  const said = lastMessageIn(path, untilMs ?? Infinity);
  if (!said) return undefined;
  const lines = safeText(said.slice(0, WORDS_LENGTH * 4 + LONGEST_SECRET)).split("\n")
    .map((line) => line.trimEnd()).filter(Boolean);
  const more = lines.length > WORDS_LINES ? " …" : "";
  return keepStart(lines.slice(0, WORDS_LINES).join("\n") + more, WORDS_LENGTH);
}
