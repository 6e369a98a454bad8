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
