// The line in which waiters stand. Each holds the lock of its own ticket for as long as it lives.

import { sleep } from "../../base/clock.ts";
import { attempt } from "../../base/errors.ts";
import { discard, namesIn, readText, replaceFile } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";
import { isLocked, type Lock, tryLock } from "../../store/lock.ts";

/** Starting together gets throttled, so waiters go this far apart, or all within the spread. */
const GAP_SECONDS = 10;
const SPREAD_SECONDS = 60;
/** One that is ahead and has not gone in this time has been stopped. */
const PATIENCE_SECONDS = 45;

/** What `status` shows of a waiter. */
export interface Ticket {
  pid: number;
  job?: string;
  since: number;
  deadline: number;
  reason: string;
  /** The circuit's key, or else the reason. Waiters for one thing go in the order in which they came. */
  awaits: string;
  until?: number;
  /** How far its conversation had come, if it had begun. */
  steps?: number;
}

function readJson<T>(path: string): T | undefined {
  return attempt(() => JSON.parse(readText(path) ?? ""));
}

/** The live tickets, the oldest first. Writes nothing. */
export function* waiters({ paths }: Settings): Generator<Ticket> {
  for (const name of namesIn(paths.waiters).filter((name) => name.endsWith(".lock"))) {
    const path = `${paths.waiters}/${name}`;
    const ticket = isLocked(path) && readJson<Ticket>(path.replace(/lock$/, "json"));
    if (ticket) yield ticket;
  }
}

/** Removes the tickets of waiters that were killed. */
function sweep({ paths }: Settings): void {
  for (const name of namesIn(paths.waiters).filter((name) => parseInt(name) < Date.now() - 60e3)) {
    const path = `${paths.waiters}/${name}`;
    if (!isLocked(path.replace(/json[^/]*$/, "lock"))) discard(path);
  }
}

/** A place in the line. Where none can be written, the waiter goes by the gaps alone. */
export class Place {
  readonly #settings: Settings;
  readonly #path: string;
  readonly #lastStartPath: string;
  readonly #lock: Lock | undefined;
  #ticket: Ticket | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#path = `${settings.paths.waiters}/${Date.now()}-${Deno.pid}`;
    this.#lastStartPath = `${settings.paths.waiters}/last-start.json`;
    sweep(settings);
    this.#lock = attempt(() => tryLock(`${this.#path}.lock`));
  }

  show(ticket: Ticket): void {
    if (JSON.stringify(ticket) === JSON.stringify(this.#ticket)) return;
    this.#ticket = ticket;
    attempt(() => replaceFile(`${this.#path}.json`, JSON.stringify(ticket)));
  }

  /** Resolves when those ahead have gone, and the gap after the last of them has passed. */
  async awaitTurn(): Promise<void> {
    const readyAt = Date.now();
    while (true) {
      const { ms, gap } = this.#lastStart();
      const first = waiters(this.#settings).find(({ awaits }) => awaits === this.#ticket?.awaits);
      const isNext = (first?.pid ?? Deno.pid) === Deno.pid ||
        Date.now() - Math.max(ms, readyAt) > PATIENCE_SECONDS * 1000;
      const left = gap - (Date.now() - ms) / 1000;
      if (isNext && left <= 0) return;
      await sleep(Math.max(left, isNext ? 0 : 0.5));
    }
  }

  /** Notes that this waiter is starting, and how long the next must leave it. */
  go(): void {
    const others = waiters(this.#settings).toArray().length - 1;
    const gap = Math.min(SPREAD_SECONDS / Math.max(1, others), this.#lastStart().gap);
    const text = JSON.stringify({ ms: Date.now(), gap });
    attempt(() => replaceFile(this.#lastStartPath, text, 0o600, `${this.#path}.json.start`));
  }

  [Symbol.dispose](): void {
    for (const ending of ["json", "lock"]) discard(`${this.#path}.${ending}`);
    this.#lock?.[Symbol.dispose]();
  }

  /** A start that is long past belongs to another outage. One in the future, to another clock. */
  #lastStart(): { ms: number; gap: number } {
    const { ms = 0, gap = 0 } = readJson<{ ms: number; gap: number }>(this.#lastStartPath) ?? {};
    const isRecent = ms <= Date.now() && Date.now() - ms < (gap + GAP_SECONDS) * 1000;
    return isRecent ? { ms, gap } : { ms: 0, gap: GAP_SECONDS };
  }
}
