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

/** How long a process waits for a lock or a full disk to pass, before it goes on without saving. */
const PASSING_SECONDS = 30;
/** A run whose start is on record and whose end is not is taken for killed, so it tries longer. */
const LAST_TRY_SECONDS = 10 * MINUTE;
/** Sent to a job when a call's failure cannot be stored. Any other process ignores this signal. */
export const LOST_FAILURE = "SIGURG";

/** Set once the database has stayed unwritable through a whole wait, so that we wait only once. */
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

/** Says whether the database can be written again, and now has all that `run` has changed. */
export async function waitBrieflyForDatabase(
  settings: Settings,
  run?: StoredRun,
): Promise<boolean> {
  const isOver = (): boolean => isDatabaseFree(settings) && (run?.saveAgain() ?? true);
  const hasPassed = await holdsWithin(isLasting ? 0 : PASSING_SECONDS, isOver);
  isLasting = !hasPassed;
  return hasPassed;
}

/** Alerts, once, of a wait that could not be saved in time. */
export async function alertIfWaitIsUnsaved(
  settings: Settings,
  run: StoredRun,
  { job, checkpoint }: { job?: string; checkpoint?: Checkpoint },
): Promise<void> {
  if (run.isSaved || hasAlerted || await waitBrieflyForDatabase(settings, run)) return;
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
  run.store();
  await alertIfWaitIsUnsaved(settings, run, { job: run.read()?.job, checkpoint });
  while (!run.saveAgain()) await wait(1);
}

/** For a job that has nothing left to do but to record its run's end. */
export async function saveBeforeExit(settings: Settings, run: StoredRun): Promise<void> {
  if (run.isSaved) return;
  await flushRaised(settings);
  if (run.hasRow) await holdsWithin(LAST_TRY_SECONDS, () => run.saveAgain());
  else await waitBrieflyForDatabase(settings, run);
}

/** Lets the job know of a failure that could not be stored. A signal needs no room on any disk. */
export function signalLostFailure({ pid }: RunContext): void {
  if (pid) attempt(() => Deno.kill(pid, LOST_FAILURE));
}
