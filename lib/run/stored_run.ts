// A run in the database. Each event changes its row and raises its alerts in one transaction.

import { noteNeed } from "../alert/needs.ts";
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
import { rowOf } from "../db/run_rows.ts";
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
  RUNS,
  type UnfinishedRun,
} from "../db/schema.ts";
import { runAlert } from "./alerts.ts";
import type { Advance, EventOf, RunEvent, RunNews } from "./events.ts";
import { advance } from "./machine.ts";

/** After these, work stays undone until a person acts or a later run has gone well. */
const WORK_LEFT_UNDONE: RunNews[] = ["left-unfinished", "gave-up", "too-late", "not-the-same"];

/** These are alerted once for a job, under this key, until one of its runs shows that they are over. */
const ALERTED_ONCE: Partial<Record<RunNews, string>> = {
  "vanished": "vanished",
  "then-vanished": "then",
  "calls-failing": "calls-failing",
};

/** The run with this id, which another process may have made. */
export class StoredRun {
  readonly id: string;
  /** The calls that have ended with no room to note it, so that their last record is old news. */
  readonly endedUnnoted = new Set<string>();
  readonly #settings: Settings;
  /** As we last knew it, for when the database cannot be used. */
  #known: Run | undefined;

  constructor(settings: Settings, id: string) {
    this.#settings = settings;
    this.id = id;
  }

  /** Undefined if this process has never seen it. */
  read(): Run | undefined {
    this.#known = findRun(this.#settings, this.id) ?? this.#known;
    return this.#known;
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

  /** Has a parked run go on as this one, with its calls and payments, if it is still parked. */
  takeOver(parkedId: string): void {
    const db = database(this.#settings);
    db.write(() => {
      const parked = findRun(this.#settings, parkedId);
      const by = this.read();
      if (parked?.state !== "parked") return;
      if (by?.state !== "running" && by?.state !== "waiting") return;
      db.run("DELETE FROM runs WHERE id = ?", parkedId);
      db.run("UPDATE calls SET run = ? WHERE run = ?", this.id, parkedId);
      movePayments(this.#settings, parkedId, this.id);
      this.#apply(parked, { type: "continued", by });
    });
  }

  /** Takes note of the calls whose process has gone without a word, and gives the run. */
  reapCalls(): Run | undefined {
    const seen = this.read();
    if (!seen || goneCalls(this.#settings, seen).length === 0) return seen;
    const { result: ids, saved } = database(this.#settings).write(() => {
      // Read again, since a call may have recorded its end just before it went.
      const run = this.read() ?? seen;
      const gone = goneCalls(this.#settings, run);
      for (const [id, call] of gone) this.#noteGone(run, id, call);
      return gone.map(([id]) => id);
    });
    if (saved) {
      for (const id of ids) discard(callLock(this.#settings, id));
    }
    return this.#known;
  }

  #noteGone(run: Run, id: string, call: OpenCall): void {
    const settings = this.#settings;
    // Only a call that is killed leaves its lock behind. One that ended badly has signalled that.
    if (hasUnrecordedWork(settings, run) && !statOf(callLock(settings, id))) {
      this.endedUnnoted.add(id);
      this.send({ type: "call", id });
      return;
    }
    const hasRecord = call.state !== "running" && call.checkpoint !== undefined;
    if (!hasRecord) saveCall(settings, recordOfGoneCall(run, id, call));
    this.send({ type: "call-gone", id });
  }

  #apply(before: Run, event: RunEvent): Advance {
    const settings = this.#settings;
    const db = database(settings);
    const { run, effects } = advance(before, event, now());
    this.#known = run;
    const startsWork = event.type === "admitted"
      ? before.state === "waiting"
      : event.type === "call" && event.call?.state === "running";
    if (startsWork && db.lasting) db.ifUnsaved(() => markUnrecorded(settings, run));
    const hasChanged = JSON.stringify(run) !== JSON.stringify(before);
    if (hasChanged) keepHistoryBounded(db, RUNS.save(db, rowOf(run)));
    if (!before.live) return { run, effects };

    for (const effect of effects) {
      if (effect !== "restart") raiseNews(settings, effect, before, run);
    }
    if (!run.live || run.state === "parked") tidyUp(settings, before, run);
    return { run, effects };
  }
}

/** A run that this process has made, and so knows even before it is stored. */
export class OwnRun extends StoredRun {
  /** The run as it was made. */
  readonly fired: UnfinishedRun;

  constructor(settings: Settings, fired: UnfinishedRun) {
    super(settings, fired.id);
    this.fired = fired;
  }

  override read(): Run {
    return super.read() ?? this.fired;
  }
}

function goneCalls(settings: Settings, { live }: Run): [string, OpenCall][] {
  return Object.entries(live?.calls ?? {})
    .filter(([id, { state }]) => state !== "left" && !isCallAlive(settings, id));
}

/** A call that went while it waited counts as refused, and any other as killed. */
function recordOfGoneCall(run: Run, id: string, call: OpenCall): CallRecord {
  const { job, account = DEFAULT_ACCOUNT } = run;
  const whose = { type: "call", at: now(), account, job, run: run.id, call: id } as const;
  if (call.state !== "waiting") return { ...whose, kind: "killed" };
  return { ...whose, kind: "refused", circuit: call.blocker.circuit, blocker: call.blocker };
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

/**
 * A row that says "waiting" would have the work started again. So its job's lock gets a date that no
 * other file has, the run's time read as milliseconds, which takes no room on a full disk.
 */
function markUnrecorded({ paths }: Settings, { job, at, live }: Run): void {
  if (job === undefined || !live) return;
  attempt(() => Deno.utimeSync(paths.lock(live.process.lock), new Date(at), new Date(at)));
}

/** Whether a run has gone on with work that its row does not show. */
export function hasUnrecordedWork({ paths }: Settings, { at, live }: Run): boolean {
  return live !== undefined && Number(statOf(paths.lock(live.process.lock))?.mtime) === at;
}

/** The event for a run whose process has gone. */
export function goneEvent(settings: Settings, run: Run): EventOf<"gone"> {
  return { type: "gone", unrecorded: hasUnrecordedWork(settings, run) };
}

function hasLostItsProcess(settings: Settings, run: Run): boolean {
  return run.live !== undefined && run.state !== "parked" && !isRunAlive(settings, run);
}

/** A run as it really stands: vanished or parked, if its process has gone unnoticed. Writes nothing. */
export function asItStands(settings: Settings, run: Run): Run {
  if (!hasLostItsProcess(settings, run)) return run;
  // Read again, since it may have ended in good order just before its lock was looked at.
  const latest = findRun(settings, run.id) ?? run;
  return advance(latest, goneEvent(settings, run), now()).run;
}

/** Stores that a run's process has gone, if it has. Gives the run as it then is. */
export function noteIfGone(settings: Settings, run: Run): Run {
  if (!hasLostItsProcess(settings, run)) return run;
  return new StoredRun(settings, run.id).send(goneEvent(settings, run)).run ?? run;
}

/** The runs that have not ended, each as it really stands. Writes nothing. */
export function standingRuns(settings: Settings): UnfinishedRun[] {
  return unfinishedRuns(settings)
    .map((run) => asItStands(settings, run))
    .filter((run) => run.live !== undefined);
}
