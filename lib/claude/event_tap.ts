import { Ring } from "../process/ring.ts";
import { Abridger } from "./abridger.ts";
import { type CliEvent, isPrettyPrinted, readEvents } from "./events.ts";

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
