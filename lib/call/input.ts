// A call's stdin. It is passed on as it comes, and only its fingerprint is kept.

import { endsWithin } from "../base/clock.ts";
import { fingerprint } from "../base/text.ts";
import { newId } from "../db/schema.ts";

/** Longer input is not kept, so a call that has it is never taken for the same call. */
const MOST_BYTES = 16 * 1024 * 1024;
/** Claude waits this long for the first byte, and then goes on without. */
const SILENCE_SECONDS = 3;

interface Reading {
  forClaude: ReadableStream<Uint8Array>;
  ended: Promise<void>;
}

export class CallInput {
  readonly #mayWait: boolean;
  readonly #chunks: Uint8Array[] = [];
  #size = 0;
  #reading: Reading | undefined;

  constructor(mayWait: boolean) {
    this.#mayWait = mayWait;
  }

  /** What to give claude. Undefined if it may inherit our stdin, since we need not read that. */
  stream(): ReadableStream<Uint8Array> | undefined {
    return (this.#mayWait ? this.#read() : this.#reading)?.forClaude;
  }

  /**
   * The input's fingerprint, or undefined if there is none. Input that is not known whole gets a new
   * id, which equals no other mark. With `toEnd`, it waits for the end of input that has begun.
   */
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

  #read(): Reading | undefined {
    if (this.#reading || Deno.stdin.isTerminal()) return this.#reading;
    const [forClaude, forUs] = Deno.stdin.readable.tee();
    this.#reading = { forClaude, ended: this.#keep(forUs).catch(() => {}) };
    return this.#reading;
  }

  async #keep(stream: ReadableStream<Uint8Array>): Promise<void> {
    for await (const chunk of stream.values({ preventCancel: true })) {
      this.#size += chunk.length;
      if (this.#size > MOST_BYTES) break;
      this.#chunks.push(chunk.slice());
    }
    // Not awaited, since it resolves only when claude's half of the stream has ended too.
    stream.cancel().catch(() => {});
  }
}
