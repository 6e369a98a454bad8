// Names, arguments and variables are bytes, and need not be UTF-8. As in Python, each stray byte
// becomes a lone surrogate, so such text is not `isWellFormed()` and can be turned back.

import { attempt } from "./errors.ts";

const STRAY = 0xdc00;

/** The text of these bytes, if encoding it gives the same bytes back. */
export function decodeStrictly(bytes: Uint8Array): string | undefined {
  return attempt(() => new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes));
}

export function exactText(bytes: Uint8Array): string {
  let text = decodeStrictly(bytes);
  if (text !== undefined) return text;
  text = "";
  for (let at = 0; at < bytes.length;) {
    const lead = bytes[at];
    const length = lead < 0xc0 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    const character = decodeStrictly(bytes.subarray(at, at + length));
    text += character ?? String.fromCharCode(STRAY + lead);
    at += character === undefined ? 1 : length;
  }
  return text;
}

/** Well-formed text from which the shell's `printf %b` gives the original bytes. */
export function forPrintf(text: string): string {
  return text.replaceAll("\\", "\\\\")
    .replace(/[\udc80-\udcff]/gu, (stray) => `\\0${(stray.charCodeAt(0) - STRAY).toString(8)}`);
}

/** What a small system program prints, for facts that Deno cannot give. Undefined if it fails. */
export function exactOutput(
  [program, ...args]: string[],
  where: { cwd?: string } = { cwd: "/" },
): string | undefined {
  const run = attempt(() => new Deno.Command(program, { args, ...where }).outputSync());
  return run?.success ? exactText(run.stdout) : undefined;
}

const NEWLINE = 0x0a;

/** Splits a stream into lines, in flat memory. */
export class LineSplitter {
  readonly #longest: number;
  #parts: Uint8Array[] = [];
  #length = 0;
  #overlong = false;

  /** A line of over `longest` bytes comes in pieces, none of which is `whole`. */
  constructor(longest: number) {
    this.#longest = longest;
  }

  /** The lines that this chunk completes, with their endings. They may be views of the chunk. */
  *push(chunk: Uint8Array): Generator<{ bytes: Uint8Array; whole: boolean }> {
    for (let start = 0; start < chunk.length;) {
      const newline = chunk.indexOf(NEWLINE, start);
      const part = chunk.subarray(start, newline < 0 ? chunk.length : newline + 1);
      start += part.length;
      this.#overlong ||= this.#length + part.length > this.#longest;
      if (newline < 0 && !this.#overlong) {
        this.#parts.push(part.slice());
        this.#length += part.length;
        return;
      }
      const bytes = this.#length > 0 ? joinBytes([this.rest(), part]) : part;
      yield { bytes, whole: !this.#overlong };
      if (newline >= 0) this.#overlong = false;
    }
  }

  /** Takes the line that has not ended. */
  rest(): Uint8Array {
    this.#length = 0;
    return joinBytes(this.#parts.splice(0));
  }
}

export function joinBytes(parts: Uint8Array[]): Uint8Array {
  const bytes = new Uint8Array(parts.reduce((sum, { length }) => sum + length, 0));
  parts.reduce((offset, part) => (bytes.set(part, offset), offset + part.length), 0);
  return bytes;
}
