// A run's log: writing it, quoting its end, and pruning old ones.

import { DAY, now, sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { discard, namesIn, openPrivate, readFrom, statOf, writeAll } from "../base/files.ts";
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
  #turns: { at: number; source: LogSource }[] = [];
  readonly #closed = new AbortController();
  #redactor = new Redactor();
  #file: Deno.FsFile | undefined;
  #flushed = 0;
  #glimpsed = false;
  #scheduled = false;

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
    if (this.#turns.at(-1)?.source !== source) this.#turns.push({ at: this.#ring.end, source });
    this.#ring.push(chunk);
    if (this.#scheduled) return;
    this.#scheduled = true;
    sleep(FLUSH_SECONDS, this.#closed.signal).then(() => {
      this.#scheduled = false;
      this.#flush(false);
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
    this.#flush(true);
  }

  [Symbol.dispose](): void {
    this.sync();
    this.#file?.close();
    this.#file = undefined;
    this.#closed.abort();
  }

  #read(from: number, redactor: Redactor): string {
    const bytes = this.#ring.bytesFrom(from);
    return this.#turns.map(({ at, source }, index) => {
      const end = this.#turns[index + 1]?.at ?? this.#ring.end;
      if (end <= from) return "";
      return redactor.push(source, bytes.subarray(Math.max(0, at - from), end - from));
    }).join("");
  }

  #flush(whole: boolean): void {
    const [file, ring] = [this.#file, this.#ring];
    this.#turns = this.#turns.slice(
      Math.max(0, this.#turns.findLastIndex(({ at }) => at <= ring.start)),
    );
    if (!file) return;
    // In a flood, the log shows only a glimpse until the run is over.
    const overrun = this.#flushed - this.#redactor.held < ring.start || this.#glimpsed;
    if (overrun) [this.#glimpsed, this.#redactor] = [!whole, new Redactor()];
    const glimpse = ring.end - GLIMPSE_BYTES - LONGEST_SECRET;
    const from = !overrun ? this.#flushed : whole ? ring.start : glimpse;
    const text = this.#read(from, this.#redactor) + (whole ? this.#redactor.end() : "");
    this.#flushed = ring.end;
    try {
      if (overrun) file.truncateSync(0);
      // What follows a gap may be the rest of a secret.
      writeAll(file, overrun ? afterCut(text.slice(LONGEST_SECRET)) : text);
      if (file.statSync().size <= LOG_BYTES * (whole ? 1 : 1.5)) return;
      const kept = readFrom(this.path!, CUT.length + 8 - LOG_BYTES);
      file.truncateSync(0);
      writeAll(file, afterCut(kept));
    } catch (error) {
      warnUnwritable(this.path!, error);
    }
  }
}

function lastWordsIn(log: string, lines: number): string {
  // In colour, as from `jq -C`, events would not be known for JSON.
  return safeTail(inWords(printable(log)), lines);
}

/** The last lines of a log, with Claude's JSON put into words. Nothing if the log is gone. */
export function logTail(path: string | undefined, lines = 15): string {
  return lastWordsIn(path && attempt(() => readFrom(path, -2 * LOG_BYTES)) || "", lines);
}

export const MOST_LOGS = 20;
export const MOST_ALERTED_LOGS = 10;
const JOB_LOG_BYTES = 5 * 1024 * 1024;
const LOG_DAYS = 30;

function startOf(name: string): number {
  const iso = name.replace(/^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\dZ).*/, "$1-$2-$3:$4:$5");
  return Date.parse(iso) / 1000;
}

/**
 * Removes a job's logs past the caps on age, count and size. The `current` one stays, with room to
 * fill, and those that are `wanted` are the last to go.
 */
export function pruneLogs(folder: string, current?: string, wanted: string[] = []): void {
  const logs = namesIn(folder).filter((name) => name.endsWith(".log")).map((name) => {
    const path = `${folder}/${name}`;
    const file = statOf(path);
    const size = path === current ? LOG_BYTES : file?.size ?? 0;
    const rank = path === current ? 2 : Number(wanted.includes(path));
    return { path, rank, at: startOf(name), size, written: Number(file?.mtime) };
  }).sort((a, b) => b.rank - a.rank || b.at - a.at || b.written - a.written);
  let [kept, bytes] = [0, 0];
  for (const { path, at, size } of logs) {
    const expired = now() - at > LOG_DAYS * DAY;
    if (!expired) [kept, bytes] = [kept + 1, bytes + size];
    if ((expired || kept > MOST_LOGS || bytes > JOB_LOG_BYTES) && path !== current) discard(path);
  }
}

/** Whether a job has a log past the cap on age, by the names alone. */
export function hasExpiredLogs(folder: string): boolean {
  return now() - startOf(namesIn(folder)[0] ?? "") > LOG_DAYS * DAY;
}
