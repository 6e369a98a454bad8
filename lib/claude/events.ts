// Reading the CLI's JSON output, of any size, as it streams.

import { attempt } from "../base/errors.ts";
import { Ring } from "../process/relay.ts";

/** One object of the CLI's JSON output. No field can be relied on to have its documented type. */
export type CliEvent = Record<string, unknown>;

export function objectOf(value: unknown): CliEvent {
  return typeof value === "object" && value !== null ? value as CliEvent : {};
}

/** The strings in a value that should be one, or a list of them. */
export function textsOf(value: unknown): string[] {
  return [value].flat().filter((text) => typeof text === "string");
}

export function numberOf(value: unknown): number | null {
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : null;
}

/** The whole elements at the end of a JSON array whose start has been cut off. */
function lastElements(line: string): string[] {
  const elements: string[] = [];
  let depth = 0;
  let end = 0;
  let inString = false;
  for (let i = line.length - 2; i >= 0; i--) {
    const character = line[i];
    if (character === '"') {
      let backslashes = 0;
      while (line[i - backslashes - 1] === "\\") backslashes++;
      if (backslashes % 2 === 0) inString = !inString;
    } else if (inString) continue;
    else if (character === "}" && depth++ === 0) end = i + 1;
    else if (character === "{" && --depth === 0) elements.push(line.slice(i, end));
  }
  return elements.reverse();
}

/** Lines without one of these cannot change the verdict, and are not worth parsing. */
const OF_INTEREST = ['"result"', '"rate_limit_event"', '"error"', '"init"'];

/** Whether output starts like one JSON value that is spread over many lines. */
function isPrettyPrinted(stdout: string): boolean {
  return /^\s*(\{|\[|\[\{) *\r?\n/.test(stdout.slice(0, 64));
}

/** The events in the tail of `json`, `json --verbose` or `stream-json` output, oldest first. */
export function readEvents(stdout: string): CliEvent[] {
  const parse = (text: string): unknown => attempt(() => JSON.parse(text));
  const lines = stdout.split("\n").map((line) => line.trim());
  const whole = isPrettyPrinted(stdout) ? parse(stdout) : undefined;
  const values = whole ? [whole] : lines
    .filter((line) => line.endsWith("}") || line.endsWith("]"))
    .filter((line) => OF_INTEREST.some((word) => line.includes(word)))
    .map((line) => parse(line) ?? (line.endsWith("}]") ? lastElements(line).map(parse) : []));
  return values.flat().map(objectOf);
}

/** How much is kept of each end of a string. */
const STRING_END = 8 * 1024;
/** A field that is still longer than this once its strings are shortened is left out. */
const FIELD_LENGTH = 128 * 1024;
const EVENT_LENGTH = 2 * FIELD_LENGTH;

const PUNCTUATION = /["{}[\],]/g;
const STRING_PART = /[^"\\]*(?:\\.[^"\\]*)*/sy;

/** The inside of a JSON string, of which only the two ends are kept. */
class Ends {
  #head = "";
  #tail = "";
  #cut = false;

  add(part: string): void {
    const room = STRING_END - this.#head.length;
    this.#head += part.slice(0, room);
    const tail = this.#tail + part.slice(room);
    this.#cut ||= tail.length > STRING_END;
    this.#tail = tail.slice(-STRING_END);
  }

  toString(): string {
    if (!this.#cut) return `"${this.#head}${this.#tail}"`;
    // Neither half an escape nor half a word, which may be a secret, is left at the cut.
    let end = Math.max(this.#head.lastIndexOf(" "), this.#head.lastIndexOf("\\"), 0);
    while (this.#head[end - 1] === "\\") end--;
    return `"${this.#head.slice(0, end)}\\n…\\n${this.#tail.replace(/^[\\"]*[^ \\]*/, "")}"`;
  }
}

/** Reads events, or arrays of events, and gives each as one short line of JSON. */
export class Abridger {
  #depth = 0;
  /** 2 inside an array of events, otherwise 1. */
  #eventDepth = 1;
  #event = "";
  #field = "";
  #string: Ends | undefined;
  /** A backslash whose letter is yet to come. */
  #pending = "";

  *push(more: string): Generator<string> {
    const text = this.#pending + more;
    this.#pending = "";
    for (let at = 0; at < text.length; at++) {
      at = this.#string ? this.#readString(this.#string, text, at) : this.#readGap(text, at);
      const event = at < text.length ? this.#meet(text[at]) : undefined;
      if (event) yield event;
    }
  }

  #readString(string: Ends, text: string, from: number): number {
    STRING_PART.lastIndex = from;
    STRING_PART.test(text);
    string.add(text.slice(from, STRING_PART.lastIndex));
    return STRING_PART.lastIndex;
  }

  #readGap(text: string, from: number): number {
    PUNCTUATION.lastIndex = from;
    const end = PUNCTUATION.test(text) ? PUNCTUATION.lastIndex - 1 : text.length;
    this.#add(text.slice(from, end).trim());
    return end;
  }

  /** Takes the character that ended a string or a gap. Gives the event that it completes, if any. */
  #meet(mark: string): string | undefined {
    if (mark === "\\") this.#pending = mark;
    else if (mark === '"') {
      if (this.#string) this.#add(this.#string.toString());
      this.#string = this.#string ? undefined : new Ends();
    } else if (mark === "{" || mark === "[") {
      if (++this.#depth === 1) this.#eventDepth = mark === "[" ? 2 : 1;
      if (this.#depth > this.#eventDepth) this.#add(mark);
    } else {
      const ofEvent = this.#depth === this.#eventDepth;
      if (ofEvent) this.#endField();
      else this.#add(mark);
      if (mark !== ",") this.#depth--;
      if (mark !== "," && ofEvent) return this.#endEvent();
    }
  }

  #add(text: string): void {
    if (this.#depth >= this.#eventDepth && this.#field.length <= FIELD_LENGTH) this.#field += text;
  }

  #endField(): void {
    const { length } = this.#field;
    if (length > 0 && length <= FIELD_LENGTH && this.#event.length < EVENT_LENGTH) {
      this.#event += `,${this.#field}`;
    }
    this.#field = "";
  }

  #endEvent(): string {
    const event = `{${this.#event.slice(1)}}`;
    this.#event = "";
    return event;
  }
}

const KEPT_BYTES = 1024 * 1024;
const LONG_LINE = 128 * 1024;
const PIECE_BYTES = 64 * 1024;
const NEWLINE = 10;

/** The start of a line that may hold a result. Every other event states its type first. */
const MAY_HOLD_RESULT = /^\s*(\[|\{(?!"type":"(user|assistant|system|stream_event)"))/;

/**
 * Watches JSON output for events that are too long for its tail to hold. It keeps a tail of its
 * own, with those events shortened. Short lines are only copied, so a large stream stays fast.
 */
export class EventTap {
  readonly #tail = new Ring(KEPT_BYTES);
  #lineStart = 0;
  /** Set during a long line. One that is of no interest has no abridger. */
  #long: { decoder: TextDecoder; abridger?: Abridger } | undefined;
  /** Whether the whole output is one value, so that the end of a line ends nothing. */
  #pretty: boolean | undefined;
  #shortened = false;

  push(chunk: Uint8Array): void {
    for (let at = 0; at < chunk.length; at += PIECE_BYTES) {
      this.#take(chunk.subarray(at, at + PIECE_BYTES));
    }
  }

  /** The last events, oldest first. None if the output's own tail shows as much. */
  events(): CliEvent[] {
    return this.#shortened ? readEvents(this.#tail.textFrom(0)) : [];
  }

  #take(piece: Uint8Array): void {
    if (this.#long) {
      const end = this.#pretty ? -1 : piece.indexOf(NEWLINE);
      this.#shorten(end < 0 ? piece : piece.subarray(0, end));
      if (end < 0) return;
      this.#long = undefined;
      piece = piece.subarray(end);
    }
    const tail = this.#tail;
    const lastEnd = piece.lastIndexOf(NEWLINE);
    if (lastEnd >= 0) this.#lineStart = tail.end + lastEnd + 1;
    tail.push(piece);
    if (tail.end > LONG_LINE) this.#pretty ??= isPrettyPrinted(this.#startOf(0));
    if (this.#pretty) this.#beginLong(0);
    else if (tail.end - this.#lineStart > LONG_LINE) this.#beginLong(this.#lineStart);
  }

  #startOf(position: number): string {
    return new TextDecoder().decode(this.#tail.bytesFrom(position).subarray(0, 64));
  }

  #beginLong(start: number): void {
    const abridger = MAY_HOLD_RESULT.test(this.#startOf(start)) ? new Abridger() : undefined;
    this.#long = { decoder: new TextDecoder(), abridger };
    this.#shortened = true;
    if (abridger) this.#shorten(this.#tail.bytesFrom(start));
  }

  #shorten(bytes: Uint8Array): void {
    const { decoder, abridger } = this.#long!;
    const events = abridger ? [...abridger.push(decoder.decode(bytes, { stream: true }))] : [];
    if (events.length > 0) this.#tail.push(new TextEncoder().encode(`\n${events.join("\n")}`));
  }
}
