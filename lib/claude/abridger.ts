// Shortens JSON output of any size, as it streams, to events that are small enough to parse.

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
