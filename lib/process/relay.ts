// Passes a child's output on, in fixed memory, and keeps its tail.

import { endsWithin, sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import { perlForBlocking, type Stream } from "../base/output.ts";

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
    // In each turn, the runtime fires its timers before it hands over what it has read.
    await new Promise((resolve) => setImmediate(resolve));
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

/** The most recent bytes of a stream, in fixed memory. Positions count from the stream's start. */
export class Ring {
  readonly capacity: number;
  #bytes = new Uint8Array();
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
    this.#growFor(this.#end + chunk.length);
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
    return this.#bytes.subarray(offset, offset + this.#end - position);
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

  /** Most streams are short, and to reserve megabytes for each would set off the garbage collector. */
  #growFor(end: number): void {
    const size = end <= CHUNK_BYTES ? Math.min(CHUNK_BYTES, this.capacity) : this.capacity;
    if (this.#bytes.length === size) return;
    const grown = new Uint8Array(size);
    grown.set(this.#bytes);
    this.#bytes = grown;
  }
}

// Background work may hold a child's pipe after the child has ended. Were we to close our end, its
// next write would kill it. So a `cat` takes that end over, and lasts as long as the work does.

/** Whoever reads a pipe waits until it is closed, so a daemon may keep ours only this long. */
const PIPE_SECONDS = 3;
const MOST_DESCRIPTORS = 1024;
/** The runtime lets go of a descriptor on one of its next turns. */
const CLOSING = { turns: 20, seconds: 0.005 };

const DISCARD = "exec cat >/dev/null";
const PASS_ON = `if [ -p /dev/fd/1 ]; then
  exec 3<&0
  cat <&3 & passing=$!
  exec >/dev/null
  { sleep ${PIPE_SECONDS}; kill $passing; } & timer=$!
  wait $passing; kill $timer
else cat; fi
${DISCARD}`;

/** Our own copies that wait for their `cat`. */
const held = new Set<number>();

/** Tells apart the pipes that one descriptor may hold in turn. Undefined for anything else. */
function pipeAt(descriptor: number): string | undefined {
  const info = statOf(`/dev/fd/${descriptor}`);
  return info?.isFifo ? `${info.dev} ${info.ino}` : undefined;
}

/** Deno does not say which descriptor a stream has. It is the one that goes when that is closed. */
async function copiesOfWhatCloses(close: () => Promise<void>): Promise<number[]> {
  const { openSync, closeSync, constants } = process.getBuiltinModule("node:fs");
  const pipes = Array.from({ length: MOST_DESCRIPTORS }, (_, index) => index + 3)
    .filter((descriptor) => !held.has(descriptor) && pipeAt(descriptor))
    .flatMap((descriptor) => {
      const flags = constants.O_RDONLY | constants.O_NONBLOCK;
      const copy = attempt(() => openSync(`/dev/fd/${descriptor}`, flags));
      return copy === undefined ? [] : [{ descriptor, copy, pipe: pipeAt(descriptor) }];
    });
  const gone = (): number[] =>
    pipes.filter(({ descriptor, pipe }) => pipeAt(descriptor) !== pipe).map(({ copy }) => copy);
  await close();
  for (let turn = 0; turn < CLOSING.turns && gone().length === 0; turn++) {
    await sleep(CLOSING.seconds);
  }
  const kept = gone();
  for (const { copy } of pipes) {
    if (kept.includes(copy)) held.add(copy);
    else closeSync(copy);
  }
  return kept;
}

function startCat(source: number, onTo: Stream | undefined): void {
  const script = [
    "PATH=/usr/bin:/bin:$PATH",
    onTo === "stderr" ? "exec >&2 2>/dev/null" : "exec 2>/dev/null",
    // cat needs a pipe that blocks. Opening it anew gives that on Linux, and perl does on macOS.
    "exec </dev/fd/0",
    `/usr/bin/perl -MFcntl -e '${perlForBlocking("STDIN")}'`,
    onTo ? PASS_ON : DISCARD,
  ].join("\n");
  new Deno.Command("/bin/sh", {
    args: ["-c", script],
    cwd: "/",
    // Deno takes a descriptor here, though its types do not say so.
    stdin: source as never,
    stdout: onTo === "stdout" ? "inherit" : "null",
    stderr: onTo === "stderr" ? "inherit" : "null",
    detached: true,
  }).spawn().unref();
}

/** One pipe is closed at a time, so that each can be told from the next. */
let turn: Promise<unknown> = Promise.resolve();

/**
 * Calls `close`, which closes our end of a pipe, but keeps the pipe open. Once what we have read is
 * `drained`, the rest goes on to one of our streams, or else is discarded.
 */
export async function handOver(
  close: () => Promise<void>,
  drained: () => Promise<unknown>,
  onTo: Stream | undefined,
): Promise<void> {
  const closing = turn.then(() => copiesOfWhatCloses(close));
  turn = closing;
  const copies = await closing;
  await drained();
  for (const copy of copies) {
    attempt(() => startCat(copy, onTo));
    process.getBuiltinModule("node:fs").closeSync(copy);
    held.delete(copy);
  }
}
