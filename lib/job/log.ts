import { DAY, now, sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { discard, namesIn, openPrivate, readFrom, statOf, writeAll } from "../base/files.ts";
import { redact } from "../base/redact.ts";
import { Ring } from "../process/ring.ts";
import { warnUnwritable } from "../base/output.ts";

/** A finished log holds this much of the end of the output. */
const LOG_BYTES = 1024 * 1024;
export const MOST_LOGS = 20;
const JOB_LOG_BYTES = 5 * 1024 * 1024;
const LOG_DAYS = 30;

const FLUSH_SECONDS = 0.25;
const GLIMPSE_BYTES = 32 * 1024;
/** An unfinished line waits for its end up to this length, so that no secret is cut in two. */
const LINE_LENGTH = 4096;
const CUT = "[earlier output was dropped]\n";

/**
 * One run's stdout and stderr, redacted. It is written a few times a second from a ring, so the
 * cost of a log does not grow with the amount of output.
 */
export class RunLog {
  /** Undefined if no log can be written. */
  path: string | undefined;
  readonly #ring = new Ring(LOG_BYTES);
  readonly #closed = new AbortController();
  readonly #decoder = new TextDecoder();
  #file: Deno.FsFile | undefined;
  #flushed = 0;
  #heldBack = "";
  #glimpsed = false;
  #scheduled = false;

  constructor(folder: string, run: string) {
    const stamp = new Date(now() * 1000).toISOString().replace(/[-:]|\.\d+/g, "");
    const path = `${folder}/${stamp}-${run.slice(0, 8)}.log`;
    try {
      this.#file = openPrivate(path, { append: true });
      this.path = path;
    } catch (error) {
      warnUnwritable(path, error);
    }
  }

  write(chunk: Uint8Array): void {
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
    this.write(new TextEncoder().encode(`[claude-quota-guard] ${text}\n`));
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

  #flush(whole: boolean): void {
    const [file, ring] = [this.#file, this.#ring];
    if (!file) return;
    // In a flood, the log shows only a glimpse until the run is over.
    const overrun = this.#flushed < ring.start || (whole && this.#glimpsed);
    if (overrun) this.#glimpsed = !whole;
    const from = !overrun ? this.#flushed : whole ? 0 : ring.end - GLIMPSE_BYTES;
    const fresh = this.#decoder.decode(ring.bytesFrom(from), { stream: !whole });
    const text = overrun ? fresh : this.#heldBack + fresh;
    const end = whole ? text.length : safeEnd(text);
    [this.#flushed, this.#heldBack] = [ring.end, text.slice(end)];
    try {
      if (overrun) file.truncateSync(0);
      writeAll(file, redact(text.slice(0, end)));
      if (!overrun && file.statSync().size <= LOG_BYTES * (whole ? 1 : 1.5)) return;
      const kept = readFrom(this.path!, CUT.length + 8 - LOG_BYTES);
      file.truncateSync(0);
      // Its first line is cut, and half a secret has no shape to know it by.
      writeAll(file, CUT + kept.slice(kept.slice(0, LINE_LENGTH).indexOf("\n") + 1));
    } catch (error) {
      warnUnwritable(this.path!, error);
    }
  }
}

/** How much of `text` can be redacted without the rest: not an unfinished line or private key. */
function safeEnd(text: string): number {
  const key = text.lastIndexOf("-----BEGIN ");
  const inKey = key >= 0 && text.length - key < 4 * LINE_LENGTH && !text.includes("-----END ", key);
  const end = inKey ? key : text.lastIndexOf("\n") + 1;
  return inKey || text.length - end <= LINE_LENGTH ? end : text.length;
}

/** The last lines of a log, or nothing if it is gone. */
export function logTail(path: string | undefined, lines = 15): string {
  const text = path ? attempt(() => readFrom(path, -8192)) ?? "" : "";
  return text.trimEnd().split("\n").slice(-lines).join("\n");
}

function startOf(name: string): number {
  const iso = name.replace(/^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\dZ).*/, "$1-$2-$3:$4:$5");
  return Date.parse(iso) / 1000;
}

/** Removes a job's logs past the caps on age, count and size. `spare` is never removed. */
export function pruneLogs(folder: string, spare?: string): void {
  const logs = namesIn(folder).filter((name) => name.endsWith(".log")).map((name) => {
    const { size = 0, mtime } = statOf(`${folder}/${name}`) ?? {};
    return { path: `${folder}/${name}`, at: startOf(name), size, written: Number(mtime) };
  }).sort((a, b) => b.at - a.at || b.written - a.written);
  let bytes = 0;
  for (const [index, { path, at, size }] of logs.entries()) {
    bytes += size;
    const past = index >= MOST_LOGS || bytes > JOB_LOG_BYTES || now() - at > LOG_DAYS * DAY;
    if (past && path !== spare) discard(path);
  }
}

/** Whether a job has a log past the cap on age, by the names alone. */
export function hasExpiredLogs(folder: string): boolean {
  return now() - startOf(namesIn(folder)[0] ?? "") > LOG_DAYS * DAY;
}
