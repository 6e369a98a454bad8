// Looks at a run once a second while its command runs: it keeps the time for --timeout, records
// calls that have exited without recording their end, and says when the command must be ended.

import { flushRaised } from "../../alert/outbox.ts";
import { now, simulatedTime, sleep, stopwatch } from "../../base/clock.ts";
import type { UnguardedRecorder } from "../../call/unguarded.ts";
import type { Settings } from "../../config/settings.ts";
import { secondsWaited } from "../../db/run_facts.ts";
import { runsStartedBy } from "../../db/runs.ts";
import type { Run } from "../../db/schema.ts";
import { asItStands } from "../../run/standing.ts";
import type { OwnRun } from "../../run/stored_run.ts";
import { ignoreOurOutputInTrees } from "../../run/work_trees.ts";

const POLL_SECONDS = 1;
const TIMED_OUT = "timeout";

interface Watched {
  settings: Settings;
  run: OwnRun;
  /** The real seconds in which the run has waited, over all its commands. */
  tally: { waited: number };
  /** Aborts when we are asked to stop. */
  stop: AbortSignal;
}

/** A clock that stands still while the run, or one that it has started, waits. */
function workClock(settings: Settings, run: Run): number {
  const time = now();
  const chain = [run, ...runsStartedBy(settings, run.id)];
  return chain.reduce((left, link) => left - secondsWaited(link, time), time);
}

export class RunWatch implements Disposable {
  /** The seconds of work that the command may take. */
  readonly timeout: number;
  /** Aborts when the command must be ended. */
  readonly mustEnd: AbortSignal;
  readonly #job: Watched;
  readonly #cutOff = new AbortController();
  readonly #over = new AbortController();
  readonly #polling: Promise<void>;
  readonly #elapsed = stopwatch();
  readonly #waitedBefore: number;
  /** The work clock at the start, if CLAUDE_GUARD_NOW simulates the time. */
  readonly #simulatedStart: number | undefined;
  #lookedAt = performance.now();
  #wasWaiting = false;

  constructor(job: Watched, unguarded: UnguardedRecorder, timeout: number) {
    this.#job = job;
    this.timeout = timeout;
    this.mustEnd = AbortSignal.any([job.stop, this.#cutOff.signal]);
    this.#waitedBefore = job.tally.waited;
    this.#simulatedStart = simulatedTime() === undefined
      ? undefined
      : workClock(job.settings, job.run.read());
    this.#polling = this.#poll(unguarded);
  }

  /** Whether the simulated clock has passed the timeout. The command's own timer follows the real one. */
  get hasTimedOut(): boolean {
    return this.#cutOff.signal.reason === TIMED_OUT;
  }

  /** The real seconds in which the run has waited during this command. They are no work. */
  secondsWaited(): number {
    this.#look();
    // During a wait this runs one poll ahead. Otherwise the timer of a timeout that is nearly due
    // would fire again and again, each time to find a moment left.
    const margin = this.#wasWaiting ? POLL_SECONDS : 0;
    return this.#job.tally.waited - this.#waitedBefore + margin;
  }

  /** The seconds that count towards the timeout. */
  secondsWorked(): number {
    const real = this.#elapsed() - this.secondsWaited();
    return Math.max(real, this.#simulatedSecondsWorked(this.#job.run.read()));
  }

  hasTimeLeft(): boolean {
    return !this.mustEnd.aborted && this.#elapsed() - this.secondsWaited() < this.timeout;
  }

  /** Resolves once nothing more is being recorded. */
  end(): Promise<void> {
    this.#over.abort();
    return this.#polling;
  }

  [Symbol.dispose](): void {
    this.#over.abort();
  }

  #simulatedSecondsWorked(run: Run): number {
    return this.#simulatedStart === undefined
      ? 0
      : workClock(this.#job.settings, run) - this.#simulatedStart;
  }

  async #poll(unguarded: UnguardedRecorder): Promise<void> {
    const { settings, run } = this.#job;
    while (true) {
      await sleep(POLL_SECONDS, this.#over.signal);
      if (this.#over.signal.aborted) return;
      run.restoreRow();
      await unguarded.recordEnded();
      this.#look();
      await flushRaised(settings);
    }
  }

  #look(): void {
    const { settings, run, tally } = this.#job;
    const stored = run.reapCalls() ?? run.read();
    const isWaiting = stored.state === "waiting" ||
      runsStartedBy(settings, run.id).some((next) =>
        asItStands(settings, next).state === "waiting"
      );
    if (isWaiting || this.#wasWaiting) tally.waited += (performance.now() - this.#lookedAt) / 1000;
    this.#lookedAt = performance.now();
    this.#wasWaiting = isWaiting;
    if (stored.live) ignoreOurOutputInTrees(settings, [stored]);
    if (stored.live?.cut_off || stored.live?.unsafe) this.#cutOff.abort();
    if (this.#simulatedSecondsWorked(stored) > this.timeout) this.#cutOff.abort(TIMED_OUT);
  }
}
