// A run in the database. Each event changes its row and raises its alerts in one transaction. While
// the database cannot be written, the events are kept in memory and applied to the row later.

import { now } from "../base/clock.ts";
import { discard, statOf } from "../base/files.ts";
import { DEFAULT_ACCOUNT } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { database, isDatabaseFree } from "../db/database.ts";
import { saveCall, saveRun } from "../db/history.ts";
import { movePayments } from "../db/payments.ts";
import { callLock, findRun, isCallAlive } from "../db/runs.ts";
import type { CallRecord, OpenCall, Run, UnfinishedRun } from "../db/schema.ts";
import { actOn } from "./effects.ts";
import type { Advance, RunEvent } from "./events.ts";
import { advance } from "./machine.ts";

/** One event, and what is stored in the same transaction. */
interface Change {
  event?: RunEvent;
  at: number;
  record?: CallRecord;
  alongside?: () => void;
}

/** The run after an event, unless it was never found, and whether the event is in the database. */
type Sent = Partial<Advance> & { saved: boolean };

/** One process's handle on a run's row. The job and each of its calls have their own. */
export class StoredRun {
  readonly id: string;
  readonly #settings: Settings;
  /** The run as this process last saw it, including its own unsaved changes. */
  #known: Run | undefined;
  /** The changes that the database has not taken yet, oldest first. */
  #unsaved: Change[] = [];
  #hasRow = false;

  constructor(settings: Settings, id: string) {
    this.#settings = settings;
    this.id = id;
  }

  /** Whether the database has a row for this run, though perhaps without its latest changes. */
  get hasRow(): boolean {
    return this.#hasRow;
  }

  /** Whether the database has every change that this process has made. */
  get isSaved(): boolean {
    return this.#unsaved.length === 0;
  }

  get unsavedRecords(): CallRecord[] {
    return this.#unsaved.flatMap(({ record }) => record ?? []);
  }

  /** The run as it is now. Undefined if this process has never found its row. */
  read(): Run | undefined {
    if (this.isSaved) this.#known = this.#row() ?? this.#known;
    return this.#known;
  }

  /**
   * Stores an event, in one transaction with what `alongside` writes. If that fails, both are tried
   * again with every later change, so `alongside` must be safe to run more than once. The event's
   * alerts are raised now, whether or not it could be saved.
   */
  send(event: RunEvent, alongside?: () => void): Sent {
    return this.#apply({ event, at: now(), alongside });
  }

  /** Like `send`, with the record of a call's invocation or refusal. Says whether it was saved. */
  record(record: CallRecord, event: RunEvent, alongside?: () => void): boolean {
    return this.#apply({ event, at: now(), record, alongside }).saved;
  }

  /** Like `send`, but an event that cannot be saved now is forgotten. Says whether it was saved. */
  sendOrDrop(event: RunEvent): boolean {
    const db = database(this.#settings);
    const known = this.read();
    const unsaved = this.#unsaved;
    const drop = (): void => {
      this.#known = known;
      this.#unsaved = unsaved;
    };
    const { result: wasWritten, saved: wasCommitted } = db.write(() => {
      // The commit may still fail, even after this method has returned into an outer transaction.
      db.ifUnsaved(drop);
      return this.send(event).saved;
    });
    if (!wasWritten) drop();
    return wasWritten && wasCommitted;
  }

  /** Writes the row with no event, and what `alongside` writes. It is tried again like an event. */
  store(alongside?: () => void): void {
    database(this.#settings).write(() => this.#save(this.#caughtUp(), { at: now(), alongside }));
  }

  /** Tries the unsaved changes again, and says whether none is left. */
  saveAgain(): boolean {
    if (!this.isSaved && isDatabaseFree(this.#settings)) {
      database(this.#settings).write(() => this.#save(this.#caughtUp()));
    }
    return this.isSaved;
  }

  /** Merges a parked run into this one, which gets its calls and payments and keeps its own id. */
  takeOver(parkedId: string): void {
    const db = database(this.#settings);
    db.write(() => {
      const parked = findRun(this.#settings, parkedId);
      const by = this.read();
      if (parked?.state !== "parked" || !this.isSaved || db.isFailing) return;
      if (by?.state !== "running" && by?.state !== "waiting") return;
      db.run("DELETE FROM runs WHERE id = ?", parkedId);
      db.run("UPDATE calls SET run = ? WHERE run = ?", this.id, parkedId);
      movePayments(this.#settings, parkedId, this.id);
      this.#save(advance(parked, { type: "continued", by }, now()).run);
    });
  }

  /** Records the calls whose process has exited without recording its end, and gives the run. */
  reapCalls(): Run | undefined {
    const settings = this.#settings;
    const seen = this.read();
    if (!seen || goneCalls(settings, seen).length === 0) return seen;
    const { result: ids, saved } = database(settings).write(() => {
      // Read again, since a call may have recorded its end just before it went.
      const run = this.read() ?? seen;
      const gone = goneCalls(settings, run);
      for (const [id, call] of gone) this.#noteGone(run, id, call);
      return gone.map(([id]) => id);
    });
    if (saved) {
      for (const id of ids) discard(callLock(settings, id));
    }
    return this.#known;
  }

  #noteGone(run: Run, id: string, call: OpenCall): void {
    const { job, account = DEFAULT_ACCOUNT } = run;
    const whose = { type: "call", at: now(), account, job, run: run.id, call: id } as const;
    const gone = { type: "call-gone", id } as const;
    if (call.state === "running") {
      // A call that is killed, or cannot save a failure, leaves its lock file behind. So if the file
      // is gone, the call ended well and only could not save that.
      const endedWell = !statOf(callLock(this.#settings, id));
      this.record({ ...whose, kind: endedWell ? "ok" : "killed" }, gone);
    } else if (call.checkpoint) {
      // It died between two invocations, and the one before was recorded when it ended.
      this.send(gone);
    } else if (call.state === "waiting") {
      const { blocker } = call;
      this.record({ ...whose, kind: "refused", circuit: blocker.circuit, blocker }, gone);
    } else {
      this.record({ ...whose, kind: "killed" }, gone);
    }
  }

  #apply(change: Change & { event: RunEvent }): Sent {
    const { result } = database(this.#settings).write(() => {
      const before = this.#caughtUp();
      const after = before && advance(before, change.event, change.at);
      this.#save(after?.run, change);
      if (before?.live && after) actOn(this.#settings, before, after);
      return after;
    });
    return { ...result, saved: this.isSaved };
  }

  #row(): Run | undefined {
    const row = findRun(this.#settings, this.id);
    if (row) this.#hasRow = true;
    return row;
  }

  /** Its row as it is now, which others may have changed, with our unsaved events on top. */
  #caughtUp(): Run | undefined {
    if (this.isSaved || database(this.#settings).isFailing) return this.read();
    let run = this.#row();
    if (!run) return this.read();
    for (const { event, at } of this.#unsaved) {
      if (event) run = advance(run, event, at).run;
    }
    return run;
  }

  /** Writes the run and all unsaved changes, or keeps them for later. Call it in a transaction. */
  #save(run: Run | undefined, change?: Change): void {
    const db = database(this.#settings);
    const changes = change ? [...this.#unsaved, change] : this.#unsaved;
    this.#known = run;
    this.#unsaved = changes;
    // A call has no run to change for as long as its job has not been able to store the row.
    if (!run || !db.lasting || db.isFailing) return;
    for (const { record, alongside } of changes) {
      if (record) saveCall(this.#settings, record);
      alongside?.();
    }
    saveRun(db, run);
    if (db.isFailing) return;
    const hadRow = this.#hasRow;
    this.#hasRow = true;
    this.#unsaved = [];
    db.ifUnsaved(() => {
      if (!hadRow) this.#hasRow = false;
      this.#unsaved = [...changes, ...this.#unsaved];
    });
  }
}

/** A run that this process has made, and so knows even before it is stored. */
export class OwnRun extends StoredRun {
  /** The run as it was made, before any event. */
  readonly initial: UnfinishedRun;
  readonly #settings: Settings;

  constructor(settings: Settings, initial: UnfinishedRun) {
    super(settings, initial.id);
    this.initial = initial;
    this.#settings = settings;
  }

  override read(): Run {
    return super.read() ?? this.initial;
  }

  /** Writes the row again if a damaged database was replaced, since the run's calls need it. */
  restoreRow(): void {
    if (this.isSaved && !findRun(this.#settings, this.id)) this.store();
    else this.saveAgain();
  }
}

/** The calls whose process has exited. One that is `left` is known to have none. */
function goneCalls(settings: Settings, { live }: Run): [string, OpenCall][] {
  return Object.entries(live?.calls ?? {})
    .filter(([id, { state }]) => state !== "left" && !isCallAlive(settings, id));
}
