// A run in the database. Each event changes its row and raises its alerts in one transaction.

import { raise, raiseOnce } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { discard, statOf } from "../base/files.ts";
import { isLocked } from "../base/lock.ts";
import { DEFAULT_ACCOUNT } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { database } from "../db/database.ts";
import { keepHistoryBounded, saveCall } from "../db/history.ts";
import { movePayments } from "../db/payments.ts";
import { callLock, findRun, forgetHookEvents, isCallAlive, isRunAlive } from "../db/runs.ts";
import { type CallRecord, jobKey, type OpenCall, type Run, RUNS } from "../db/schema.ts";
import { runAlert } from "./alerts.ts";
import { type Advance, advance, type RunEffect, type RunEvent } from "./machine.ts";

/** These are alerted once for a job, until one of its runs shows that they are over. */
const ONCE: Partial<Record<RunEffect, string>> = {
  "vanished": "vanished",
  "then-vanished": "then",
  "calls-failing": "calls-failing",
};

export class StoredRun {
  readonly id: string;
  /** The calls that have ended with no room to note it, so that their last record is old news. */
  readonly endedUnnoted = new Set<string>();
  readonly #settings: Settings;
  /** As we last knew it, for when the database cannot be used. */
  #known: Run | undefined;

  constructor(settings: Settings, run: Run | string) {
    this.#settings = settings;
    this.id = typeof run === "string" ? run : run.id;
    this.#known = typeof run === "string" ? undefined : run;
  }

  /** Undefined only in a process that has never seen it. */
  read(): Run | undefined {
    return this.#known = findRun(this.#settings, this.id) ?? this.#known;
  }

  /** `saved` says whether other processes will know of it. */
  send(event: RunEvent): Partial<Advance> & { saved: boolean } {
    const { result, saved } = database(this.#settings).write(() => {
      const before = this.read();
      return before && this.#apply(before, event);
    });
    return { ...result, saved: saved && result !== undefined };
  }

  /** Stores a call's invocation or refusal together with what it means for its run. */
  record(record: CallRecord, event: RunEvent): boolean {
    const { result, saved } = database(this.#settings).write(() => {
      saveCall(this.#settings, record);
      return this.send(event).saved;
    });
    return saved && result;
  }

  /** Has a parked run go on as this one. Says whether it was still parked. */
  takeOver(parkedId: string): boolean {
    const db = database(this.#settings);
    return db.write(() => {
      const [parked, by] = [findRun(this.#settings, parkedId), this.read()];
      if (parked?.state !== "parked" || !by?.live) return false;
      db.run("DELETE FROM runs WHERE id = ?", parkedId);
      db.run("UPDATE calls SET run = ? WHERE run = ?", this.id, parkedId);
      movePayments(this.#settings, parkedId, this.id);
      this.#apply(parked, { type: "continued", by });
      return true;
    }).result;
  }

  /** Takes note of the calls whose process has gone without a word, and gives the run. */
  reapCalls(): Run | undefined {
    const dead = (): [string, OpenCall][] =>
      Object.entries(this.read()?.live?.calls ?? {})
        .filter(([id, { state }]) => state !== "left" && !isCallAlive(this.#settings, id));
    if (dead().length === 0) return this.#known;
    const { result: ids, saved } = database(this.#settings).write(() => {
      const gone = dead();
      for (const [id, call] of gone) this.#noteGone(id, call);
      return gone.map(([id]) => id);
    });
    if (saved) { for (const id of ids) discard(callLock(this.#settings, id)); }
    return this.#known;
  }

  #noteGone(id: string, { state, blocker, checkpoint }: OpenCall): void {
    const [settings, run] = [this.#settings, this.#known!];
    // Only a call that is killed leaves its lock behind. One that ended badly has signalled that.
    if (hasUnrecordedWork(settings, run) && !statOf(callLock(settings, id))) {
      this.endedUnnoted.add(id);
      return void this.send({ type: "call", id });
    }
    const { job, account = DEFAULT_ACCOUNT } = run;
    const whose = { type: "call", at: now(), account, job, run: this.id, call: id } as const;
    const ending = state === "waiting"
      ? { kind: "refused", circuit: blocker?.circuit, blocker } as const
      : { kind: "killed" } as const;
    // One that had been cut short has its record already.
    if (state === "running" || !checkpoint) saveCall(settings, { ...whose, ...ending });
    this.send({ type: "call-gone", id });
  }

  #apply(before: Run, event: RunEvent): Advance {
    const [settings, db] = [this.#settings, database(this.#settings)];
    const { run, effects } = advance(before, event, now());
    this.#known = run;
    const startsWork = event.type === "admitted"
      ? before.state === "waiting"
      : event.type === "call" && event.call?.state === "running";
    if (startsWork && db.lasting) db.ifUnsaved(() => markUnrecorded(settings, run));
    if (JSON.stringify(run) !== JSON.stringify(before)) keepHistoryBounded(db, RUNS.save(db, run));
    for (const news of effects.filter((effect) => effect !== "restart")) {
      const [alert, once] = [runAlert(news, before, run), ONCE[news]];
      if (once) raiseOnce(settings, jobKey(run.job!, once), alert);
      else raise(settings, alert);
    }
    if (before.live && (!run.live || run.state === "parked")) this.#tidyUp(before, run);
    return { run, effects };
  }

  /** Removes what a run that has ended or is parked does not need, also after a `kill -9`. */
  #tidyUp({ job, live }: Run, run: Run): void {
    const settings = this.#settings;
    forgetHookEvents(settings, run.id);
    const locks = Object.keys(live!.calls).filter((id) => !run.live?.calls[id])
      .map((id) => callLock(settings, id));
    if (job === undefined) locks.push(settings.paths.lock(live!.lock));
    for (const path of locks) if (!isLocked(path)) discard(path);
  }
}

/**
 * A row that says "waiting" would have the work started again. So its job's lock gets a date that no
 * other file has, the run's time read as milliseconds, which takes no room on a full disk.
 */
function markUnrecorded({ paths }: Settings, { job, at, live }: Run): void {
  if (job === undefined || !live) return;
  attempt(() => Deno.utimeSync(paths.lock(live.lock), new Date(at), new Date(at)));
}

/** Whether a run has gone on with work that its row does not show. */
export function hasUnrecordedWork({ paths }: Settings, { at, live }: Run): boolean {
  return live !== undefined && Number(statOf(paths.lock(live.lock))?.mtime) === at;
}

/** The event for a run whose process has gone. */
export function goneEvent(settings: Settings, run: Run): RunEvent & { type: "gone" } {
  return { type: "gone", unrecorded: hasUnrecordedWork(settings, run) };
}

/** A run as it stands, though its process may have gone unnoticed. Writes nothing. */
export function asItStands(settings: Settings, run: Run): Run {
  if (run.state === "parked" || isRunAlive(settings, run)) return run;
  // It may have ended between our two looks.
  return advance(findRun(settings, run.id) ?? run, goneEvent(settings, run), now()).run;
}

/** Takes note that a run's process has gone, if it has. Gives the run as it then is. */
export function noteIfGone(settings: Settings, run: Run): Run {
  if (run.state === "parked" || isRunAlive(settings, run)) return run;
  return new StoredRun(settings, run.id).send(goneEvent(settings, run)).run ?? run;
}
