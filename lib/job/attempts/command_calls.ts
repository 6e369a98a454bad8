// The calls that one command of a job has made, and how each of them ended.

import type { Settings } from "../../config/settings.ts";
import { databaseId } from "../../db/database.ts";
import { callsOf, lastCallRow } from "../../db/runs.ts";
import type { CallRecord } from "../../db/schema.ts";
import { handlePendingSignals, listen } from "../../process/signals.ts";
import type { OwnRun } from "../../run/stored_run.ts";
import { LOST_FAILURE } from "../../run/unsaved.ts";

/**
 * Puts records in the order in which their invocations ended. That is the order in which they were
 * stored, but for calls around the shim, which are stored late and are placed by the clock.
 */
function inOrder(records: CallRecord[]): CallRecord[] {
  const hasUnguarded = records.some(({ call }) => call === undefined);
  function placeOf({ ms, kind }: CallRecord): number {
    if (ms !== undefined) return hasUnguarded ? ms : 0;
    // Nobody saw when it ended. The last call decides the result, so a success must not come last.
    return kind === "ok" ? -Infinity : Infinity;
  }
  return records.toSorted((a, b) => placeOf(a) - placeOf(b) || 0);
}

/**
 * The last call decides the result, since a script may make up for a failure by calling again. A
 * call that was already under way cannot have done that, so one that an outage cut goes after it.
 * An agent's own calls are the agent's to make up for.
 */
function withUnmendedCutLast(endings: CallRecord[]): CallRecord[] {
  if (endings.at(-1)?.kind !== "ok") return endings;
  const goodStarts = endings.flatMap(({ kind, began_ms }) => kind === "ok" ? began_ms ?? [] : []);
  const cut = endings.findLast(({ circuit, began_ms, ms = 0 }) =>
    circuit !== undefined && began_ms !== undefined && goodStarts.every((start) => start < ms)
  );
  return cut ? [...endings.filter((ending) => ending !== cut), cut] : endings;
}

/** Each call's last record. `isLoop` says that we have ended the command for spinning on an outage. */
export function endingsIn(stored: CallRecord[], isLoop: boolean): CallRecord[] {
  const lastOf = new Map(stored.map((record) => [record.call ?? record, record]));
  const lasts = stored.filter((record) => lastOf.get(record.call ?? record) === record);
  // A call around the shim that died with its loop would only have met the outage again.
  const diedWithLoop = ({ call, kind }: CallRecord): boolean =>
    isLoop && call === undefined && kind === "killed";
  return withUnmendedCutLast(inOrder(lasts.filter((record) => !diedWithLoop(record))));
}

export interface CallsMade {
  /** Every invocation and refusal. */
  records: CallRecord[];
  /** How each call ended, in that order. Of one that was continued, its last invocation. */
  endings: CallRecord[];
  /** A call may have failed unseen, since the database could not be used. */
  unrecorded: boolean;
}

/** Make it before the command starts, and read it once that has ended. */
export class CommandCalls implements Disposable {
  readonly #settings: Settings;
  readonly #run: OwnRun;
  readonly #lastRowBefore: number;
  readonly #databaseId: number | undefined;
  readonly #listening: Disposable;
  #hasLostFailure = false;

  constructor(settings: Settings, run: OwnRun) {
    this.#settings = settings;
    this.#run = run;
    this.#lastRowBefore = lastCallRow(settings);
    this.#databaseId = databaseId(settings);
    this.#listening = listen([LOST_FAILURE], () => {
      this.#hasLostFailure = true;
    });
  }

  async read(): Promise<CallsMade> {
    // The command's last call may have signalled just before the command exited.
    await handlePendingSignals();
    const stored = callsOf(this.#settings, this.#run.id, this.#lastRowBefore);
    const records = [...stored ?? [], ...this.#run.unsavedRecords];
    // A damaged database is set aside, with the records that were in it.
    const hasStartedAnew = this.#databaseId !== undefined &&
      this.#databaseId !== databaseId(this.#settings);
    return {
      records: inOrder(records),
      endings: endingsIn(records, this.#run.read().live?.cut_off !== undefined),
      unrecorded: this.#hasLostFailure || !stored || hasStartedAnew,
    };
  }

  [Symbol.dispose](): void {
    this.#listening[Symbol.dispose]();
  }
}
