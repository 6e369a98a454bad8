// Keeps a failure off stdout for as long as the call may yet be continued.

import { joinBytes, LineSplitter } from "../base/bytes.ts";
import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { writeSome } from "../base/output.ts";
import type { OutputFormat } from "../claude/arguments.ts";
import { earlierResultsIn, withEarlierResults } from "../claude/continuation.ts";
import { objectOf } from "../claude/events.ts";
import { kindOfLine } from "../claude/wordings.ts";

/** `json --verbose` prints its whole conversation at the end, with the failure last. */
const MOST_BYTES = 16 * 1024 * 1024;
const EVENT_BYTES = 1024 * 1024;
/** Text and json are printed just before claude exits. If it is still there after this, they pass. */
const HOLD_SECONDS = 1;

type StreamPart = "failure" | "answer" | "work" | "start" | "empty-turn" | "other";

/**
 * A cut stream ends in a rejection, an assistant's error and a failed result. With a subagent in the
 * background, the good result of an earlier turn comes among them.
 */
function partOf(line: string): StreamPart {
  const needsParsing = /"(rejected|error|init)"|"type": ?"result"/.test(line);
  if (!needsParsing) return /"type": ?"(assistant|user)"/.test(line) ? "work" : "other";
  const event = objectOf(attempt(() => JSON.parse(line)));
  switch (event.type) {
    case "system":
      return event.subtype === "init" ? "start" : "other";
    case "rate_limit_event":
      return objectOf(event.rate_limit_info).status === "rejected" ? "failure" : "other";
    case "assistant":
      return event.error ? "failure" : "work";
    case "result":
      if (event.is_error === true) return "failure";
      return event.num_turns === 0 ? "empty-turn" : "answer";
    default:
      return "work";
  }
}

export class HeldOutput {
  /** Whether what has gone out could still be followed by a continuation's output. */
  mendable = true;
  readonly #format: OutputFormat;
  readonly #isCutQuietly: () => boolean;
  readonly #lines = new LineSplitter(EVENT_BYTES);
  readonly #decoder = new TextDecoder();
  readonly #over = new AbortController();
  #held: Uint8Array[] = [];
  #heldBytes = 0;
  /** True until a continuation gets to work. The events of its start-up are not passed on twice. */
  #isResuming: boolean;
  #writing: Promise<void> = Promise.resolve();

  /** The answers in the `json` output of the invocations before, which is dropped. */
  readonly #earlier: string[];

  /**
   * `isCutQuietly` says whether an answer that looks good is to be held like a failure. `before` is
   * the output of the invocation that this one continues.
   */
  constructor(format: OutputFormat, isCutQuietly: () => boolean, before?: HeldOutput) {
    this.#format = format;
    this.#isCutQuietly = isCutQuietly;
    this.#isResuming = before !== undefined;
    this.#earlier = before && format === "json"
      ? [...before.#earlier, ...earlierResultsIn(before.#text())]
      : [];
  }

  /** Takes claude's stdout, and passes on what is no part of a failure. */
  async take(chunk: Uint8Array): Promise<number> {
    if (this.#format === "stream-json") await this.#takeEvents(chunk);
    else if (this.mendable) this.#takeAnswer(chunk);
    else await this.#write(chunk);
    if (this.#heldBytes > MOST_BYTES) {
      this.mendable = false;
      await this.#write(this.#takeHeld());
    }
    return chunk.length;
  }

  /** Call when claude has ended. From now on nothing leaves but by `release`. */
  close(): void {
    this.#over.abort();
    this.#hold(this.#lines.rest());
  }

  release(): Promise<void> {
    if (this.#earlier.length > 0 && this.#heldBytes > 0) {
      this.#held = [new TextEncoder().encode(withEarlierResults(this.#text(), this.#earlier))];
    }
    return this.#write(this.#takeHeld());
  }

  #takeEvents(chunk: Uint8Array): Promise<void> {
    const passing: Uint8Array[] = [];
    for (const { bytes, whole } of this.#lines.push(chunk)) {
      const part = whole ? partOf(this.#decoder.decode(bytes)) : "work";
      if (part === "work") this.#isResuming = false;
      const mayBeDropped = part === "failure" || (part === "empty-turn" && this.#isResuming) ||
        (part === "answer" && this.#isCutQuietly());
      const isHolding = this.#heldBytes > 0;
      if (part === "start" && this.#isResuming) {
        // The caller has seen a start already. This one is dropped, with all that is held.
        this.#takeHeld();
      } else if (mayBeDropped || (part !== "work" && isHolding)) {
        this.#hold(bytes);
      } else {
        // The work goes on, so what was held did not end the call.
        if (isHolding) passing.push(this.#takeHeld());
        passing.push(bytes);
      }
    }
    return this.#write(joinBytes(passing));
  }

  #takeAnswer(chunk: Uint8Array): void {
    const isFirst = this.#heldBytes === 0;
    this.#hold(chunk);
    if (!isFirst) return;
    sleep(HOLD_SECONDS, this.#over.signal).then(() => {
      if (this.#over.signal.aborted || this.#holdsFailure() || this.#isCutQuietly()) return;
      if (this.#format === "json") this.mendable = false;
      // If this write fails, so does the next one, which reports it.
      this.release().catch(() => {});
    });
  }

  #text(): string {
    return this.#decoder.decode(joinBytes(this.#held));
  }

  #holdsFailure(): boolean {
    const text = this.#text();
    if (this.#format === "json") return /"is_error": ?true/.test(text);
    const line = text.trimStart().split("\n", 1)[0].slice(0, 1000);
    return line.startsWith("API Error") || kindOfLine(line) !== undefined;
  }

  #hold(bytes: Uint8Array): void {
    this.#held.push(bytes.slice());
    this.#heldBytes += bytes.length;
  }

  #takeHeld(): Uint8Array {
    this.#heldBytes = 0;
    return joinBytes(this.#held.splice(0));
  }

  #write(bytes: Uint8Array): Promise<void> {
    this.#writing = this.#writing.then(async () => {
      let done = 0;
      while (done < bytes.length) done += await writeSome("stdout", bytes.subarray(done));
    });
    return this.#writing;
  }
}
