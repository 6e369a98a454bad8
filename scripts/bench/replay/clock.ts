// Simulated time for commands that run side by side. Each reads it from a file of its own, so they
// are woken one at a time, and a replay goes the same way on any machine.

import { MINUTE, sleep } from "../../../lib/base/clock.ts";
import { namesIn, readText, replaceFile } from "../../../lib/base/files.ts";

/** A waiter looks this often, and is made to sleep for a stride instead. Longer sleeps are exact. */
const POLL_SECONDS = 2;
const STRIDE_SECONDS = 15 * MINUTE;

// These two are in real seconds.
const GLANCE_SECONDS = 0.005;
const STUCK_SECONDS = 120;

interface Follower {
  folder: string;
  ended: boolean;
  wakesAt: number;
}

export class Clock {
  readonly #folder: string;
  readonly #followers: Follower[] = [];
  #now: number;

  /** The files are in the guard's state folder, since there a waiter may write its alarm. */
  constructor(stateDir: string, start: number) {
    this.#folder = `${stateDir}/clocks`;
    this.#now = start;
  }

  get now(): number {
    return this.#now;
  }

  /** Starts a command, given its CLAUDE_GUARD_NOW. Only one of its processes may sleep at a time. */
  follow<T>(start: (file: string) => Promise<T>): Promise<T> {
    const folder = `${this.#folder}/${this.#followers.length}`;
    const follower = { folder, ended: false, wakesAt: this.#now };
    this.#followers.push(follower);
    return start(this.#show(follower)).finally(() => follower.ended = true);
  }

  /** Lets time pass until `time`, or else until every command has ended. */
  async run(time = Infinity): Promise<void> {
    while (true) {
      const live = this.#followers.filter(({ ended }) => !ended);
      const next = Math.min(...live.map(({ wakesAt }) => wakesAt));
      if (live.length === 0 || next > time) break;
      this.#now = next;
      await this.#wake(live.find(({ wakesAt }) => wakesAt === next)!);
    }
    if (time < Infinity) this.#now = time;
  }

  #show({ folder }: Follower): string {
    replaceFile(`${folder}/now`, String(this.#now));
    return `${folder}/now`;
  }

  #alarmOf({ folder }: Follower): number | undefined {
    return namesIn(folder).filter((name) => /\.\d+$/.test(name))
      .map((name) => Number(readText(`${folder}/${name}`))).find((at) => at > this.#now);
  }

  /** Resolves when it has ended, or is asleep again. */
  async #wake(follower: Follower): Promise<void> {
    this.#show(follower);
    for (const began = Date.now(); !follower.ended; await sleep(GLANCE_SECONDS)) {
      const alarm = this.#alarmOf(follower);
      if (alarm !== undefined) {
        const stride = (Math.floor(this.#now / STRIDE_SECONDS) + 1) * STRIDE_SECONDS;
        // The guard reads whole seconds, and a waiter's turn may fall between two.
        follower.wakesAt = alarm - this.#now <= POLL_SECONDS ? stride : Math.ceil(alarm);
        return;
      }
      if (Date.now() - began > STUCK_SECONDS * 1000) {
        throw new Error(`A command neither ended nor slept at ${this.#now}`);
      }
    }
  }
}
