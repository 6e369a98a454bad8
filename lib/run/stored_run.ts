// A run in the database. Each event changes its row and raises its alerts in one transaction.

import { noteNeed } from "../alert/needs.ts";
import { raise, raiseOnce } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { discard, statOf } from "../base/files.ts";
import { isLocked } from "../base/lock.ts";
import { DEFAULT_ACCOUNT } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { database, isDatabaseFree } from "../db/database.ts";
import { saveCall, saveRun } from "../db/history.ts";
import { movePayments } from "../db/payments.ts";
import {
  callLock,
  findRun,
  forgetHookEvents,
  isCallAlive,
  isRunAlive,
  unfinishedRuns,
} from "../db/runs.ts";
import {
  type CallRecord,
  jobKey,
  type OpenCall,
  type Run,
  type UnfinishedRun,
} from "../db/schema.ts";
import { runAlert } from "./alerts.ts";
import type { Advance, RunEvent, RunNews } from "./events.ts";
import { advance } from "./machine.ts";

/** After these, work stays undone until a person acts or a later run has gone well. */
const WORK_LEFT_UNDONE: RunNews[] = ["left-unfinished", "gave-up", "too-late", "not-the-same"];

/** These are alerted once for a job, under this key, until one of its runs shows that they are over. */
const ALERTED_ONCE: Partial<Record<RunNews, string>> = {
  "vanished": "vanished",
  "then-vanished": "then",
  "calls-failing": "calls-failing",
};

/** One event, and what is stored in the same transaction. */
interface Change {
  event?: RunEvent;
  at: number;
  record?: CallRecord;
  alongside?: () => void;
}

/** `saved` says whether other processes know of it. The rest is absent if the run is unknown. */
type Sent = Partial<Advance> & { saved: boolean };

/** The run with this id, which another process may have made. */
export class StoredRun {
  readonly id: string;
  readonly #settings: Settings;
  /** As we last knew it, with our unsaved changes. */
  #known: Run | undefined;
  /** The changes that the database has not taken yet, oldest first. */
  #unsaved: Change[] = [];
  #hasRow = false;

  constructor(settings: Settings, id: string) {
    this.#settings = settings;
    this.id = id;
  }

  /** Whether other processes know of this run, though perhaps not of its latest changes. */
  get hasRow(): boolean {
    return this.#hasRow;
  }

  /** Whether they know of all that this process has changed. */
  get isSaved(): boolean {
    return this.#unsaved.length === 0;
  }

  get unsavedRecords(): CallRecord[] {
    return this.#unsaved.flatMap(({ record }) => record ?? []);
  }

  /** Undefined if this process has never seen it. */
  read(): Run | undefined {
    if (this.isSaved) this.#known = this.#row() ?? this.#known;
    return this.#known;
  }

  /**
   * Stores an event, in one transaction with what `alongside` writes. If that fails, both are tried
   * again with every later change, so `alongside` must bear repeating. Alerts leave at once.
   */
  send(event: RunEvent, alongside?: () => void): Sent {
    return this.#apply({ event, at: now(), alongside });
  }

  /** Like `send`, with the record of a call's invocation or refusal. Says whether it was saved. */
  record(record: CallRecord, event: RunEvent, alongside?: () => void): boolean {
    return this.#apply({ event, at: now(), record, alongside }).saved;
  }

  /** For an event that must not happen unless it is saved. Says whether it was. */
  sendOrDrop(event: RunEvent): boolean {
    const db = database(this.#settings);
    const known = this.read();
    const unsaved = this.#unsaved;
    const drop = (): void => {
      this.#known = known;
      this.#unsaved = unsaved;
    };
    const { result: isTaken, saved } = db.write(() => {
      db.ifUnsaved(drop);
      return this.send(event).saved;
    });
    if (!isTaken) drop();
    return isTaken && saved;
  }

  /** Stores something that belongs to the run but does not change it, with the same patience. */
  store(alongside: () => void): void {
    database(this.#settings).write(() => this.#save(this.#caughtUp(), { at: now(), alongside }));
  }

  /** Tries the unsaved changes again, and says whether none is left. */
  retry(): boolean {
    if (!this.isSaved && isDatabaseFree(this.#settings)) {
      database(this.#settings).write(() => this.#save(this.#caughtUp()));
    }
    return this.isSaved;
  }

  /** Has a parked run go on as this one, with its calls and payments, if it is still parked. */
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

  /** Takes note of the calls whose process has gone without a word, and gives the run. */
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
      // A call that cannot save its end removes its lock file only if that end was good.
      const endedWell = !statOf(callLock(this.#settings, id));
      this.record({ ...whose, kind: endedWell ? "ok" : "killed" }, gone);
    } else if (call.checkpoint) {
      // The invocation that was cut short is on record already.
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

  /** Writes the run and all unsaved changes, within a transaction, or else keeps them. */
  #save(run: Run | undefined, change?: Change): void {
    const db = database(this.#settings);
    const changes = change ? [...this.#unsaved, change] : this.#unsaved;
    this.#known = run;
    this.#unsaved = changes;
    // With no run, the job has yet to store it.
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
      this.#hasRow &&= hadRow;
      this.#unsaved = [...changes, ...this.#unsaved];
    });
  }
}

/** A run that this process has made, and so knows even before it is stored. */
export class OwnRun extends StoredRun {
  /** The run as it was made. */
  readonly fired: UnfinishedRun;
  readonly #settings: Settings;

  constructor(settings: Settings, fired: UnfinishedRun) {
    super(settings, fired.id);
    this.fired = fired;
    this.#settings = settings;
  }

  override read(): Run {
    return super.read() ?? this.fired;
  }

  /** Its calls need its row, which is gone if the database was damaged and has started anew. */
  restoreRow(): void {
    if (this.isSaved && !findRun(this.#settings, this.id)) this.store(() => {});
    else this.retry();
  }
}

function goneCalls(settings: Settings, { live }: Run): [string, OpenCall][] {
  return Object.entries(live?.calls ?? {})
    .filter(([id, { state }]) => state !== "left" && !isCallAlive(settings, id));
}

/** Raises the alerts of an event, and tidies up after a run that it has ended or parked. */
function actOn(settings: Settings, before: UnfinishedRun, { run, effects }: Advance): void {
  for (const effect of effects) {
    if (effect !== "restart") raiseNews(settings, effect, before, run);
  }
  if (!run.live || run.state === "parked") tidyUp(settings, before, run);
}

function raiseNews(settings: Settings, news: RunNews, before: UnfinishedRun, after: Run): void {
  const alert = runAlert(news, before, after);
  const key = ALERTED_ONCE[news];
  if (key && after.job !== undefined) raiseOnce(settings, jobKey(after.job, key), alert);
  else raise(settings, alert);
  if (WORK_LEFT_UNDONE.includes(news) && after.job !== undefined) {
    noteNeed(settings, jobKey(after.job, "unfinished"), {
      ...alert,
      listing: { kind: "unfinished" },
    });
  }
}

/** Removes the hook events and lock files that a run has no use for once it ends or is parked. */
function tidyUp(settings: Settings, before: UnfinishedRun, after: Run): void {
  forgetHookEvents(settings, after.id);
  const endedCalls = Object.keys(before.live.calls).filter((id) => !after.live?.calls[id]);
  const locks = endedCalls.map((id) => callLock(settings, id));
  // A job's lock serves all its runs, but a call that waits outside a job has one of its own.
  if (before.job === undefined) locks.push(settings.paths.lock(before.live.process.lock));
  for (const path of locks) {
    if (!isLocked(path)) discard(path);
  }
}

function hasLostItsProcess(settings: Settings, run: Run): boolean {
  return run.live !== undefined && run.state !== "parked" && !isRunAlive(settings, run);
}

/** A run as it really stands: vanished or parked, if its process has gone unnoticed. Writes nothing. */
export function asItStands(settings: Settings, run: Run): Run {
  if (!hasLostItsProcess(settings, run)) return run;
  // Read again, since it may have ended in good order just before its lock was looked at.
  const latest = findRun(settings, run.id) ?? run;
  return advance(latest, { type: "gone" }, now()).run;
}

/** Stores that a run's process has gone, if it has. Gives the run as it then is. */
export function noteIfGone(settings: Settings, run: Run): Run {
  if (!hasLostItsProcess(settings, run)) return run;
  return new StoredRun(settings, run.id).send({ type: "gone" }).run ?? run;
}

/** The runs that have not ended, each as it really stands. Writes nothing. */
export function standingRuns(settings: Settings): UnfinishedRun[] {
  return unfinishedRuns(settings)
    .map((run) => asItStands(settings, run))
    .filter((run) => run.live !== undefined);
}
