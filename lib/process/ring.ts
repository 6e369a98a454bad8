/** The most recent bytes of a stream, in fixed memory. Positions count from the stream's start. */
export class Ring {
  readonly capacity: number;
  #bytes: Uint8Array | undefined;
  #end = 0;

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  /** How many bytes have ever been pushed. */
  get end(): number {
    return this.#end;
  }

  /** The position of the oldest byte that is still kept. */
  get start(): number {
    return Math.max(0, this.#end - this.capacity);
  }

  push(chunk: Uint8Array): void {
    this.#bytes ??= new Uint8Array(this.capacity);
    for (let done = 0; done < chunk.length;) {
      const offset = this.#end % this.capacity;
      const part = chunk.subarray(done, done + this.capacity - offset);
      this.#bytes.set(part, offset);
      done += part.length;
      this.#end += part.length;
    }
  }

  /** The bytes from `position` that lie together, without a copy. There may be more after them. */
  viewFrom(position: number): Uint8Array {
    const offset = position % this.capacity;
    return this.#bytes?.subarray(offset, offset + this.#end - position) ?? new Uint8Array();
  }

  /** A copy of all that is kept from `position` on. */
  bytesFrom(position: number): Uint8Array {
    const from = Math.max(position, this.start);
    const bytes = new Uint8Array(this.#end - from);
    const first = this.viewFrom(from);
    bytes.set(first);
    bytes.set(this.viewFrom(from + first.length), first.length);
    return bytes;
  }

  textFrom(position: number): string {
    return this.#end === 0 ? "" : new TextDecoder().decode(this.bytesFrom(position));
  }
}
