// Keeps a job's state, and its timeout, abreast of the calls that are waiting below it.

import { now, sleep } from "../../base/clock.ts";
import { statOf } from "../../base/files.ts";
import { type Entry, NUDGE, readLedger } from "../../call/ledger.ts";
import type { Terms } from "../../call/terms.ts";
import { isAlive } from "../../process/reaper.ts";
import { listen } from "../../process/signals.ts";
import { atTerminal } from "../firing/context.ts";
import type { RunContext } from "./context.ts";
import type { Job } from "../state.ts";

const POLL_SECONDS = 1;

type Waiting = Entry & { type: "waiting" };

/** The waits that have not ended, and the milliseconds until `ms` in which any call waited. Pure. */
function waitsIn(
  entries: Entry[],
  ms: number,
  lives: (pid: number) => boolean,
): { open: Waiting[]; waitedMs: number } {
  const ends = new Map<Entry, number>();
  const open = new Map<string | undefined, Waiting>();
  for (const entry of entries) {
    if (entry.type === "waiting") open.set(entry.call, entry);
    if (entry.type !== "waited" || !open.has(entry.call)) continue;
    ends.set(open.get(entry.call)!, entry.ms);
    open.delete(entry.call);
  }
  const alive = [...open.values()].filter(({ pid }) => lives(pid));
  for (const entry of alive) ends.set(entry, ms);
  let [waitedMs, counted] = [0, 0];
  for (const [{ ms: start }, end] of [...ends].sort(([a], [b]) => a.ms - b.ms)) {
    waitedMs += Math.max(0, end - Math.max(start, counted));
    counted = Math.max(counted, end);
  }
  return { open: alive, waitedMs };
}

export class PauseWatch {
  readonly #run: RunContext;
  readonly #ledger: string | undefined;
  readonly #deadline: number | undefined;
  readonly #outlives: boolean;
  readonly #over = new AbortController();
  readonly #watching: Promise<void> | undefined;
  /** The wait that the job's state shows. */
  #shown: Waiting | undefined;
  /** It never shrinks, though a waiter that is killed leaves no end in the ledger. */
  #waited = 0;
  /** The ledger's size when it was last read, and its entries on waits. */
  #read = { size: 0, entries: [] as Entry[] };

  constructor(run: RunContext, ledger: string | undefined, { deadline, outlives = false }: Terms) {
    this.#run = run;
    this.#ledger = ledger;
    this.#deadline = deadline;
    this.#outlives = outlives;
    this.#watching = deadline ? this.#watch() : undefined;
  }

  /** With a little in hand during a wait, so that the timeout is not looked at all the time. */
  excusedSeconds(): number {
    return this.#deadline && this.#look(isAlive) ? this.#waited + POLL_SECONDS : this.#waited;
  }

  /** Call once the command has ended. A wait that a signal has ended stays owed. */
  async end(): Promise<void> {
    if (!this.#watching) return;
    this.#over.abort();
    await this.#watching;
    const { stop, tally } = this.#run;
    // As the machine goes down, the call may get its signal before we do.
    await this.#show(this.#look(() => stop.aborted || this.#outlives));
    tally.waited += this.#waited;
  }

  async #watch(): Promise<void> {
    let showing = Promise.resolve();
    const refresh = (): Promise<void> =>
      showing = showing.then(() => {
        // A waiter that is to outlive its process stays on show until `end`.
        if (!this.#run.stop.aborted) {
          return this.#show(this.#look((pid) => this.#outlives || isAlive(pid)));
        }
      });
    using _nudges = listen([NUDGE], refresh);
    while (await sleep(POLL_SECONDS, this.#over.signal), !this.#over.signal.aborted) {
      await refresh();
    }
    await showing;
  }

  #look(lives: (pid: number) => boolean): Waiting | undefined {
    const size = this.#ledger && statOf(this.#ledger)?.size || 0;
    if (size !== this.#read.size) this.#read = { size, entries: readLedger(this.#ledger, '"wait') };
    const { open, waitedMs } = waitsIn(this.#read.entries, Date.now(), lives);
    this.#waited = Math.max(this.#waited, waitedMs / 1000);
    return open.find(({ pause }) => pause.progress) ?? open[0];
  }

  async #show(wait: Waiting | undefined): Promise<void> {
    if (wait?.ms === this.#shown?.ms) return;
    this.#shown = wait;
    const paused = wait && { at: now(), reason: wait.pause.reason };
    const waited = Math.round(this.#run.tally.waited + this.#waited);
    await this.#run.save((job) => ({
      ...job,
      running: job.running && { ...job.running, paused, waited },
      // What follows a run that has been recorded is not owed.
      owed: wait && !atTerminal() && !job.running?.concluded ? this.#owed(wait) : undefined,
    }));
  }

  #owed({ pause: { circuit, progress, repoMark } }: Waiting): Job["owed"] {
    const { launch: { isResumable }, options } = this.#run;
    return {
      at: now(),
      until: this.#deadline!,
      circuit,
      restart: isResumable || options.retry,
      progress: progress && { ...progress, repo_mark: repoMark },
      resumable: isResumable && progress !== undefined,
    };
  }
}
