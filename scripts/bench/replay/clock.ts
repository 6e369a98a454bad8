// A simulated clock in a file, which is moved on whenever all who follow it are asleep.

import { MINUTE, sleep } from "../../../lib/base/clock.ts";
import { discard, namesIn, readText, replaceFile } from "../../../lib/base/files.ts";
import { dirname } from "../../../lib/base/paths.ts";
import { statePaths } from "../../../lib/config/state_paths.ts";

/** A waiter looks this often, and is made to sleep for a stride instead. Longer sleeps are exact. */
const POLL_SECONDS = 2;
const STRIDE_SECONDS = 5 * MINUTE;

// These three are in real seconds.
const GLANCE_SECONDS = 0.005;
const NUDGE_SECONDS = 0.7;
const STUCK_SECONDS = 120;

export class Clock {
  /** For CLAUDE_GUARD_NOW. It is in the state folder, since there a waiter may write its alarm. */
  readonly file: string;
  readonly #lastStart: string;
  #now = 0;
  #followers = 0;

  constructor(stateDir: string, start: number) {
    this.file = `${stateDir}/clock/now`;
    this.#lastStart = `${statePaths(stateDir).waiters}/last-start.json`;
    this.#set(start);
  }

  /** Time stands still while this command is awake. One of its processes may sleep at a time. */
  follow<T>(command: Promise<T>): Promise<T> {
    this.#followers++;
    return command.finally(() => this.#followers--);
  }

  /** Lets time pass until `time`, or else until every command has ended. */
  async run(time = Infinity): Promise<void> {
    while (true) {
      const alarms = await this.#allAsleep();
      if (this.#now >= time || (time === Infinity && alarms.length === 0)) return;
      const stride = (Math.floor(this.#now / STRIDE_SECONDS) + 1) * STRIDE_SECONDS;
      this.#set(Math.min(time, ...alarms.map((at) => this.#isPoll(at) ? stride : at)));
    }
  }

  #set(time: number): void {
    replaceFile(this.file, String(this.#now = time));
  }

  #isPoll(alarm: number): boolean {
    return alarm - this.#now <= POLL_SECONDS;
  }

  #alarms(): number[] {
    const folder = dirname(this.file);
    return namesIn(folder).filter((name) => /\.\d+$/.test(name))
      .map((name) => Number(readText(`${folder}/${name}`))).filter((at) => at > this.#now);
  }

  async #allAsleep(): Promise<number[]> {
    const began = Date.now();
    for (let nudged = began;; await sleep(GLANCE_SECONDS)) {
      const alarms = this.#alarms();
      if (alarms.length === this.#followers) return alarms;
      // Waiters space their starts by real seconds. Without this note, they go in order at once.
      discard(this.#lastStart);
      // One that is awake may be waiting for its turn, behind one that must look once more.
      if (Date.now() - nudged > NUDGE_SECONDS * 1000 && alarms.some((at) => this.#isPoll(at))) {
        this.#set(this.#now + POLL_SECONDS);
        nudged = Date.now();
      }
      if (Date.now() - began > STUCK_SECONDS * 1000) {
        throw new Error(`A command neither ended nor slept at ${this.#now}`);
      }
    }
  }
}
