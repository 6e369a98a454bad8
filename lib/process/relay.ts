import { endsWithin } from "../base/clock.ts";
import { Ring } from "./ring.ts";

/** How much of each stream is kept. */
const TAIL_BYTES = 1024 * 1024;
/** How far a child may run ahead of a slow reader. With less, reads and writes take turns. */
const QUEUE_BYTES = 4 * 1024 * 1024;
/** Reads are fastest at the size of the pipe. */
const CHUNK_BYTES = 64 * 1024;
/** The most that a pipe can hold on Linux, and so the most that a dead child can have left. */
const PIPE_BYTES = 1024 * 1024;
const LINGER_SECONDS = 0.1;
const LINGER_ROUNDS = 5;
const QUIET_SECONDS = 0.03;

export interface RelayOptions {
  /** Where the bytes go. Without it they are only kept. */
  sink?(bytes: Uint8Array): Promise<number>;
  /** Sees each chunk, and must copy what it keeps. */
  observe?(chunk: Uint8Array): void;
  keepBytes?: number;
  /** Takes over a source that outlives the child. It must call `close`. */
  handOver?(close: () => Promise<void>, drained: () => Promise<unknown>): Promise<void>;
}

/**
 * Passes one of a child's streams on, and keeps its tail. One ring is both the queue and the tail,
 * so each byte is copied once. Writes are asynchronous, so signals get through a stalled reader.
 */
export class Relay {
  /** Why the sink stopped taking bytes. */
  failure: unknown;
  readonly #ring: Ring;
  readonly #keepBytes: number;
  readonly #options: RelayOptions;
  readonly #reader: ReadableStreamBYOBReader;
  readonly #reading: Promise<void>;
  #ended = false;
  #closing = false;
  #written = 0;
  #writing: Promise<void> | undefined;
  #madeRoom: (() => void) | undefined;

  constructor(source: ReadableStream<Uint8Array>, options: RelayOptions) {
    this.#keepBytes = options.keepBytes ?? TAIL_BYTES;
    this.#ring = new Ring(Math.max(this.#keepBytes, QUEUE_BYTES));
    this.#options = options;
    this.#reader = source.getReader({ mode: "byob" });
    this.#reading = this.#read();
  }

  /**
   * Call once the child has exited. Resolves when all its output has been passed on. A grandchild
   * that still holds the pipe gets half a second, not counting the time that our reader takes,
   * and is then handed over.
   */
  async finish(): Promise<void> {
    const enough = this.#ring.end + PIPE_BYTES + CHUNK_BYTES;
    for (let idle = 0; !this.#ended && !await endsWithin(LINGER_SECONDS, this.#reading);) {
      if (!this.#madeRoom || this.#ring.end > enough) idle++;
      if (idle < LINGER_ROUNDS) continue;
      const close = (): Promise<void> => this.#close();
      await (this.#options.handOver?.(close, () => this.#drained()) ?? close());
      break;
    }
    await this.#drained();
  }

  tail(): string {
    return this.#ring.textFrom(this.#ring.end - this.#keepBytes);
  }

  /** To cancel a read that has just got bytes would lose them, so a busy source stops between two. */
  async #close(): Promise<void> {
    this.#closing = true;
    await endsWithin(QUIET_SECONDS, this.#reading);
    await this.#reader.cancel();
  }

  async #drained(): Promise<void> {
    await this.#reading;
    await this.#writing;
  }

  async #read(): Promise<void> {
    const ring = this.#ring;
    let buffer = new ArrayBuffer(CHUNK_BYTES);
    while (!this.#closing) {
      const { value: chunk, done } = await this.#reader.read(new Uint8Array(buffer));
      if (done) break;
      buffer = chunk.buffer;
      while (this.#writing && ring.end + chunk.length - this.#written > ring.capacity) {
        await new Promise<void>((resolve) => this.#madeRoom = resolve);
        this.#madeRoom = undefined;
      }
      ring.push(chunk);
      this.#options.observe?.(chunk);
      if (this.#options.sink && !this.failure) this.#writing ??= this.#write(this.#options.sink);
    }
    this.#ended = true;
  }

  async #write(sink: NonNullable<RelayOptions["sink"]>): Promise<void> {
    while (this.#written < this.#ring.end && !this.failure) {
      try {
        this.#written += await sink(this.#ring.viewFrom(this.#written));
      } catch (error) {
        this.failure = error;
      }
      this.#madeRoom?.();
    }
    this.#writing = undefined;
    // Closing our end gives the child the broken pipe that it would have had without us.
    if (isReaderGone(this.failure)) this.#reader.cancel();
  }
}

export function isReaderGone(error: unknown): boolean {
  return error instanceof Deno.errors.BrokenPipe || error instanceof Deno.errors.ConnectionReset;
}
