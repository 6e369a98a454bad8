// A run's log: writing it, and quoting its end.

import { now, sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { openPrivate, readFrom, writeAll } from "../base/files.ts";
import { warnUnwritable } from "../base/output.ts";
import { redact, redactableLength, safeTail } from "../base/redact.ts";
import { LONGEST_SECRET } from "../base/secret_shapes.ts";
import { printable } from "../base/text.ts";
import { inWords } from "../claude/last_words.ts";
import { Ring } from "../process/relay.ts";

/** A finished log holds this much of the end of the output. */
export const LOG_BYTES = 1024 * 1024;
const FLUSH_SECONDS = 0.25;
const GLIMPSE_BYTES = 32 * 1024;
const LINE_LENGTH = 4096;
const CUT = "[earlier output was dropped]\n";

/** Who wrote a part of the output. */
export type LogSource = "stdout" | "stderr" | "guard";

/** Redacts output as it comes. Each source is read apart, since one can break into another's line. */
class Redactor {
  readonly #sources = new Map<LogSource, { decoder: TextDecoder; held: string }>();

  /** How much is waiting for the end of its line or key. */
  get held(): number {
    return [...this.#sources.values()].reduce((sum, { held }) => sum + held.length, 0);
  }

  push(source: LogSource, bytes: Uint8Array): string {
    const state = this.#sources.get(source) ?? { decoder: new TextDecoder(), held: "" };
    this.#sources.set(source, state);
    const fresh = state.decoder.decode(bytes, { stream: true });
    const text = state.held + fresh;
    const end = fresh.includes("\n") ? redactableLength(text) : 0;
    state.held = text.slice(end);
    return redact(text.slice(0, end));
  }

  end(): string {
    const rests = [...this.#sources.values()].map(({ decoder, held }) => held + decoder.decode());
    this.#sources.clear();
    return rests.filter(Boolean).map(redact).join("\n");
  }
}

/** Redacted text whose start is gone, from its first whole line if that is near. */
function afterCut(text: string): string {
  return CUT + text.slice(text.slice(0, LINE_LENGTH).indexOf("\n") + 1);
}

/**
 * One run's stdout and stderr, redacted. It is written a few times a second from a ring, so the
 * cost of a log does not grow with the amount of output.
 */
export class RunLog {
  /** Undefined if no log can be written. */
  path: string | undefined;
  readonly #ring = new Ring(LOG_BYTES + LONGEST_SECRET);
  /** Where in the ring the source changes. */
  #sourceChanges: { at: number; source: LogSource }[] = [];
  readonly #closed = new AbortController();
  #redactor = new Redactor();
  #file: Deno.FsFile | undefined;
  /** The place in the ring up to which the file is written. */
  #flushed = 0;
  /** Set while output comes too fast to write, and the file holds only the latest of it. */
  #holdsGlimpse = false;
  #isFlushScheduled = false;

  constructor(folder: string, run: string) {
    const stamp = new Date(now() * 1000).toISOString().replace(/[-:]|\.\d+/g, "");
    const path = `${folder}/${stamp}-${run.slice(-8)}.log`;
    try {
      this.#file = openPrivate(path, { append: true });
      this.path = path;
    } catch (error) {
      warnUnwritable(path, error);
    }
  }

  write(chunk: Uint8Array, source: LogSource = "stdout"): void {
    if (this.#sourceChanges.at(-1)?.source !== source) {
      this.#sourceChanges.push({ at: this.#ring.end, source });
    }
    this.#ring.push(chunk);
    if (this.#isFlushScheduled) return;
    this.#isFlushScheduled = true;
    sleep(FLUSH_SECONDS, this.#closed.signal).then(() => {
      this.#isFlushScheduled = false;
      this.#flush({ whole: false });
    });
  }

  /** A line of our own. */
  note(text: string): void {
    this.sync();
    this.write(new TextEncoder().encode(`[claude-quota-guard] ${text}\n`), "guard");
  }

  /** The place that the output has reached, for `lastWords`. */
  mark(): number {
    return this.#ring.end;
  }

  /** The last lines since `mark`, redacted, with Claude's JSON put into words. */
  lastWords(mark: number, lines = 10): string {
    const from = Math.max(mark, this.#ring.start);
    const redactor = new Redactor();
    const text = this.#read(from, redactor) + redactor.end();
    return lastWordsIn(from > mark ? afterCut(text.slice(LONGEST_SECRET)) : text, lines);
  }

  /** Writes out all that has come so far. */
  sync(): void {
    this.#flush({ whole: true });
  }

  [Symbol.dispose](): void {
    this.sync();
    this.#file?.close();
    this.#file = undefined;
    this.#closed.abort();
  }

  #read(from: number, redactor: Redactor): string {
    const bytes = this.#ring.bytesFrom(from);
    return this.#sourceChanges.map(({ at, source }, index) => {
      const end = this.#sourceChanges[index + 1]?.at ?? this.#ring.end;
      if (end <= from) return "";
      return redactor.push(source, bytes.subarray(Math.max(0, at - from), end - from));
    }).join("");
  }

  /** With `whole`, it also writes an unfinished line, and all that the ring holds of a flood. */
  #flush({ whole }: { whole: boolean }): void {
    const { path } = this;
    const file = this.#file;
    const ring = this.#ring;
    const oldestNeeded = this.#sourceChanges.findLastIndex(({ at }) => at <= ring.start);
    this.#sourceChanges = this.#sourceChanges.slice(Math.max(0, oldestNeeded));
    if (!file || !path) return;

    // If the ring has dropped output that was never written, the file is written anew.
    const hasGap = this.#flushed - this.#redactor.held < ring.start || this.#holdsGlimpse;
    let from = this.#flushed;
    if (hasGap) {
      this.#holdsGlimpse = !whole;
      this.#redactor = new Redactor();
      from = whole ? ring.start : ring.end - GLIMPSE_BYTES - LONGEST_SECRET;
    }
    const text = this.#read(from, this.#redactor) + (whole ? this.#redactor.end() : "");
    this.#flushed = ring.end;
    try {
      if (hasGap) file.truncateSync(0);
      // What follows a gap may be the rest of a secret.
      writeAll(file, hasGap ? afterCut(text.slice(LONGEST_SECRET)) : text);
      if (file.statSync().size <= LOG_BYTES * (whole ? 1 : 1.5)) return;
      const kept = readFrom(path, CUT.length + 8 - LOG_BYTES);
      file.truncateSync(0);
      writeAll(file, afterCut(kept));
    } catch (error) {
      warnUnwritable(path, error);
    }
  }
}

function lastWordsIn(log: string, lines: number): string {
  // Colour codes, as from `jq -C`, are removed first, or Claude's events would not parse as JSON.
  return safeTail(inWords(printable(log)), lines);
}

/** The last lines of a log, with Claude's JSON put into words. Nothing if the log is gone. */
export function logTail(path: string | undefined, lines = 15): string {
  const end = path ? attempt(() => readFrom(path, -2 * LOG_BYTES)) : undefined;
  return lastWordsIn(end ?? "", lines);
}
