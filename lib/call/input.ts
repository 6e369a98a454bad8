// A call's stdin. It is passed on as it comes, and only its fingerprint is kept.

import { endsWithin } from "../base/clock.ts";
import { fingerprint } from "../base/text.ts";
import { newId } from "../db/schema.ts";

/** Longer input is never taken for the same. */
const MOST_BYTES = 16 * 1024 * 1024;
/** Claude waits this long for the first byte, and then goes on without. */
const SILENCE_SECONDS = 3;

export class CallInput {
  readonly #mayWait: boolean;
  readonly #chunks: Uint8Array[] = [];
  #size = 0;
  #reading: { forClaude: ReadableStream<Uint8Array>; ended: Promise<void> } | undefined;

  constructor(mayWait: boolean) {
    this.#mayWait = mayWait;
  }

  /** What to give claude. Undefined for our own stdin, which a call that cannot wait leaves be. */
  stream(): ReadableStream<Uint8Array> | undefined {
    return (this.#mayWait ? this.#read() : this.#reading)?.forClaude;
  }

  /** Undefined for no input. With `toEnd`, it waits for the end of input that has begun. */
  async mark({ toEnd = false } = {}): Promise<string | undefined> {
    const reading = this.#read();
    if (!reading) return undefined;
    if (!await endsWithin(toEnd ? SILENCE_SECONDS : 0.1, reading.ended)) {
      if (this.#size === 0) return "silent";
      if (!toEnd) return newId();
      await reading.ended;
    }
    if (this.#size > MOST_BYTES) return newId();
    return this.#size === 0
      ? undefined
      : await fingerprint(await new Blob(this.#chunks as BlobPart[]).bytes());
  }

  #read(): { forClaude: ReadableStream<Uint8Array>; ended: Promise<void> } | undefined {
    if (this.#reading || Deno.stdin.isTerminal()) return this.#reading;
    const [forClaude, forUs] = Deno.stdin.readable.tee();
    return this.#reading = { forClaude, ended: this.#keep(forUs).catch(() => {}) };
  }

  async #keep(stream: ReadableStream<Uint8Array>): Promise<void> {
    for await (const chunk of stream.values({ preventCancel: true })) {
      if ((this.#size += chunk.length) > MOST_BYTES) break;
      this.#chunks.push(chunk.slice());
    }
    // This settles only when claude's side has ended too.
    stream.cancel().catch(() => {});
  }
}
