// Output with Claude's JSON events put into words. What a tool was given or returned is left out.

import { attempt } from "../base/errors.ts";
import { type CliEvent, objectOf, readEvents } from "./events.ts";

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
  return values.filter((value) => typeof value === "string").join("\n").trim();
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
