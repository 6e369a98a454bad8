// While the database cannot be written, a run's processes go on, keep their changes, and try them
// again. These are the few places where they wait for it.

import { flushRaised, raise } from "../alert/outbox.ts";
import { MINUTE, now, wait } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import type { Settings } from "../config/settings.ts";
import { isDatabaseFree } from "../db/database.ts";
import type { Checkpoint } from "../db/schema.ts";
import { endAtOnceOnSignal, stopSignal } from "../process/signals.ts";
import { unsavedWaitAlert } from "./alerts.ts";
import type { RunContext } from "./context.ts";
import type { StoredRun } from "./stored_run.ts";

/** Trouble that is over within this time changes nothing. */
const PASSING_SECONDS = 30;
/** A run whose start is on record and whose end is not is taken for killed, so it tries longer. */
const LAST_TRY_SECONDS = 10 * MINUTE;
/** Tells a job that a call's failure is on no record. A process that does not expect it ignores it. */
export const LOST_FAILURE = "SIGURG";

/** Set once trouble has outlasted our patience, so that it delays this process only once. */
let isLasting = false;
let hasAlerted = false;

async function holdsWithin(seconds: number, condition: () => boolean): Promise<boolean> {
  const giveUpAt = now() + seconds;
  while (!condition()) {
    if (now() >= giveUpAt || stopSignal()) return false;
    await wait(1);
  }
  return true;
}

/** Lets passing trouble pass, and says whether the database now has all that `run` has changed. */
export async function letTroublePass(settings: Settings, run?: StoredRun): Promise<boolean> {
  const isOver = (): boolean => isDatabaseFree(settings) && (run?.retry() ?? true);
  isLasting = !await holdsWithin(isLasting ? 0 : PASSING_SECONDS, isOver);
  return !isLasting;
}

/** Tells the person, once, of a wait that could not be saved in time. */
export async function alertIfWaitIsUnsaved(
  settings: Settings,
  run: StoredRun,
  { job, checkpoint }: { job?: string; checkpoint?: Checkpoint },
): Promise<void> {
  if (run.isSaved || hasAlerted || await letTroublePass(settings, run)) return;
  hasAlerted = true;
  raise(settings, unsavedWaitAlert(job, checkpoint));
  await flushRaised(settings);
}

/**
 * For work that is about to go on after a wait. While its row says that it waits, a restart would
 * do that work again. So this returns only when the row can be written, however long that takes.
 */
export async function waitUntilWritable(
  settings: Settings,
  run: StoredRun,
  checkpoint?: Checkpoint,
): Promise<void> {
  using _signals = endAtOnceOnSignal();
  run.store(() => {});
  await alertIfWaitIsUnsaved(settings, run, { job: run.read()?.job, checkpoint });
  while (!run.retry()) await wait(1);
}

/** For a job that has nothing left to do but to record its run's end. */
export async function saveBeforeExit(settings: Settings, run: StoredRun): Promise<void> {
  if (run.isSaved) return;
  await flushRaised(settings);
  if (run.hasRow) await holdsWithin(LAST_TRY_SECONDS, () => run.retry());
  else await letTroublePass(settings, run);
}

/** A signal is the one way to tell the job that needs no room on any disk. */
export function tellJobOfLostFailure({ pid }: RunContext): void {
  if (pid) attempt(() => Deno.kill(pid, LOST_FAILURE));
}
