// Takes over the JSON files of format 1. They are removed only once the import has committed.

import * as v from "valibot";
import { DAY, now } from "../base/clock.ts";
import { attempt, messageOf } from "../base/errors.ts";
import {
  basename,
  dirname,
  discard,
  namesIn,
  readFrom,
  readStart,
  readText,
  statOf,
} from "../base/files.ts";
import { isLocked } from "../base/lock.ts";
import { warn } from "../base/output.ts";
import { commandToContinue, type Conversation } from "../claude/continuation.ts";
import { plainCall } from "../claude/surroundings.ts";
import type { StatePaths } from "../config/paths.ts";
import type { Connection } from "./connection.ts";
import { copyJob, copyQuestions } from "./holds.ts";
import { endedRunsWhere } from "./run_rows.ts";
import {
  CALLS,
  type Checkpoint,
  type EndedRun,
  INCIDENTS,
  type Job,
  jobKey,
  JOBS,
  newId,
  newJob,
  type RunResult,
  RUNS,
  UNFINISHED,
  type UnfinishedRow,
} from "./schema.ts";

const zero = v.nullish(v.number(), 0);
const numbers = v.optional(v.array(v.number()), []);
const strings = v.optional(v.array(v.string()), []);

/** These have kept their form, but for a checkpoint's new fields. */
const conversation = v.custom<Conversation>((value) => typeof Object(value).id === "string");
const progress = v.custom<Checkpoint & { repo_mark?: string }>((value) =>
  v.is(conversation, Object(value).conversation)
);

const OLD_RUN = v.object({
  at: v.number(),
  result: v.picklist(["ok", "failed", "deferred", "vanished"]),
  seconds: v.number(),
  cause: v.optional(v.string()),
  exit: v.optional(v.number()),
  cost: v.optional(v.number()),
  conversation: v.optional(conversation),
  transcripts: v.optional(v.array(v.string())),
  tasks: v.optional(v.number()),
  log: v.optional(v.string()),
});

const OLD_JOB = v.looseObject({
  label: v.optional(v.string()),
  runs: v.optional(v.array(OLD_RUN), []),
  skipped: v.optional(
    v.object({ at: v.number(), reason: v.string(), why: v.optional(v.string()) }),
  ),
  days: v.optional(v.record(v.string(), v.array(v.number())), {}),
  streak: zero,
  cut_short: v.optional(v.object({ circuit: v.string(), account: v.string() })),
  running: v.optional(v.object({
    at: v.number(),
    pid: v.number(),
    group: v.optional(v.number()),
    concluded: v.optional(v.boolean()),
    waiting: v.optional(v.boolean()),
    log: v.optional(v.string()),
    paused: v.optional(v.object({ at: v.number(), reason: v.string() })),
    waited: v.optional(v.number()),
    told_hung: v.optional(v.boolean()),
  })),
  owed: v.optional(v.object({
    at: v.number(),
    until: v.number(),
    circuit: v.optional(v.string()),
    restart: v.boolean(),
    progress: v.optional(progress),
    resumable: v.optional(v.boolean()),
  })),
  left_off: v.optional(v.object({ progress, size: v.number() })),
  told: strings,
  told_logs: strings,
  starts: numbers,
  start_limit_at: zero,
  then_failing: v.optional(v.boolean()),
});

type OldJob = v.InferOutput<typeof OLD_JOB>;

function saveAlerted(db: Connection, key: string, at = now()): void {
  db.run("REPLACE INTO alerted VALUES (?, ?)", key, at);
}

function saveDocument(db: Connection, name: string, value: object): void {
  db.run("REPLACE INTO documents VALUES (?, ?)", name, JSON.stringify(value));
}

/** What the database has already. A process of the earlier version may write a file anew. */
function storedDocument<T>(db: Connection, name: string): Partial<T> | undefined {
  const [row] = db.all<{ json: string }>("SELECT json FROM documents WHERE name = ?", name);
  return row && db.parse(row.json);
}

/** How the id of a run starts while only its job's file has told of it. */
const FROM_JOB = "job-file-";

type ImportedRun = Omit<EndedRun, "id"> & { job: string };

/** A skip's time was read twice, for its job's file and for the history. */
function runsLike(db: Connection, { job, at, state }: ImportedRun): EndedRun[] {
  const slack = state === "skipped" ? 2 : 0;
  const clause = "at BETWEEN ? AND ? AND +job = ? AND state = ? ORDER BY abs(at - ?), rowid DESC";
  return endedRunsWhere(db, clause, at - slack, at + slack, job, state, at);
}

/** `isLater` than the first import, a run's line may follow its job's file. */
function importHistory(db: Connection, text: string, isLater: boolean): void {
  for (const line of text.split("\n")) {
    const { v: _, ...record } = Object(attempt(() => JSON.parse(line)));
    const { type, result, run: _id, ...fields } = record;
    if (!Number.isFinite(record.at)) continue;
    if (type === "incident") INCIDENTS.save(db, fields);
    else if (type && record.kind && record.account) CALLS.save(db, record);
    else if (type === "run" && result && record.job) {
      const run = { ...fields, state: result };
      const twin = isLater && runsLike(db, run).find(({ id }) => id.startsWith(FROM_JOB));
      if (twin) db.run("UPDATE runs SET id = ? WHERE id = ?", newId(), twin.id);
      else RUNS.save(db, { ...run, id: newId() });
    }
  }
}

/** A job's file and the history each knew a part of its latest runs. They are saved last. */
function importRuns(db: Connection, job: string, { runs, skipped, cut_short }: OldJob): void {
  const merged: string[] = [];
  function merge(run: ImportedRun): void {
    const known = runsLike(db, run).find(({ id }) => !merged.includes(id));
    const id = known?.id ?? FROM_JOB + newId();
    merged.push(id);
    RUNS.save(db, { ...known, ...run, id });
  }
  for (const [index, { result, cause, ...run }] of runs.entries()) {
    merge({ ...run, job, state: result, reason: cause, ...index === runs.length - 1 && cut_short });
  }
  if (skipped) merge({ ...skipped, job, state: "skipped" });
}

/** Adds the runs that a job's days count, and that a history beginning at `from` has lost. */
function importDays(db: Connection, job: string, { days }: OldJob, from: number): void {
  for (const [day, [ok, failed, skipped, deferred = 0]] of Object.entries(days)) {
    const midnight = new Date(`${day}T00:00`);
    const [at, end] = [midnight.getTime() / 1000, midnight.setHours(24) / 1000];
    if (!(at < from)) continue;
    const topUp = (state: RunResult, counted: number, also = state): void => {
      const sql = `SELECT count(*) AS known FROM runs
        WHERE at >= ? AND at < ? AND +job = ? AND state IN (?, ?)`;
      const [{ known } = { known: counted }] = db.all<{ known: number }>(
        sql,
        at,
        end,
        job,
        state,
        also,
      );
      for (let n = known; n < counted; n++) RUNS.save(db, { id: newId(), job, at, state });
    };
    topUp("ok", ok);
    topUp("failed", failed, "vanished");
    topUp("deferred", deferred);
    // The first release counted a deferred run as skipped.
    topUp("skipped", skipped + deferred, "deferred");
  }
}

/** A job's file kept its last 20 runs. With fewer, any before them were an earlier job's. */
function lastRowOfEarlierJob(db: Connection, label: string, { runs }: OldJob): number {
  const sql = `SELECT max(rowid) AS last FROM runs
    WHERE job = ? AND (state = 'skipped') = 0 AND at < ? AND NOT ${UNFINISHED}`;
  if (runs.length >= 20) return 0;
  const first = Math.min(...runs.map(({ at }) => at));
  return db.all<{ last: number | null }>(sql, label, first)[0]?.last ?? 0;
}

function unfinishedRun(name: string, job: Job, old: OldJob): UnfinishedRow | undefined {
  const { running, owed, left_off } = old;
  const progress = owed?.progress ?? left_off?.progress;
  const at = running?.at ?? owed?.at ?? progress?.at;
  if (at === undefined || running?.concluded) return undefined;
  const circuit = owed?.circuit ?? old.cut_short?.circuit;
  const blocker = { reason: running?.paused?.reason ?? "claude", circuit, passes: true };
  const { folder = "/", exact, words: line = [] } = job.line ?? {};
  const words = exact ? plainCall(line.slice(line.indexOf("--") + 1))?.args : undefined;
  const checkpoint = progress && {
    ...progress,
    size: left_off?.size ?? statOf(progress.transcript)?.size ?? 0,
    by_hand: commandToContinue(progress.conversation, words ?? [], progress.grants),
    same: (owed?.resumable || left_off) && words
      ? { line: JSON.stringify([folder, words]), tree: progress.repo_mark }
      : undefined,
  };
  const waits = !running || running.waiting || running.paused;
  const begun = running ? !running.waiting || progress : progress || !owed?.restart;

  return {
    id: `format-1-${name}`,
    job: job.label,
    at,
    log: running?.log,
    waited: running?.waited,
    state: !running ? "parked" : waits ? "waiting" : "running",
    began_at: begun ? at : undefined,
    cost: owed?.progress?.cost,
    live: {
      pid: running?.pid ?? 0,
      group: running?.group,
      lock: `job-${name}`,
      folder,
      start_by: owed?.until ?? at,
      give_up_at: at + 8 * DAY,
      scheduled: owed !== undefined,
      one_call: Boolean(owed?.resumable || left_off),
      retry: owed?.restart === true && !owed.resumable,
      ...waits && { blocker, waiting_since: running?.paused?.at ?? at },
      calls: checkpoint
        ? { [progress.conversation.id]: { state: "left", blocker, checkpoint } }
        : {},
      refusals: 0,
      failures: 0,
      attempt_cost: 0,
      // Its alerts have said that it waits for the next firing.
      stranded: left_off !== undefined && !owed,
    },
  };
}

function importJob(
  db: Connection,
  paths: StatePaths,
  name: string,
  json: unknown,
  historyFrom: number,
): void {
  const old = v.parse(OLD_JOB, json);
  const label = old.label || name;
  const kept = [...Object.keys(newJob("")), "hold", "paused", "line", "broken", "accounts"]
    .concat("billed_to", "login_fails", "expect_every");
  const fields = Object.entries(old).filter(([key, value]) => kept.includes(key) && value !== null);
  const job: Job = { ...newJob(label), ...Object.fromEntries(fields), label };
  // A person may have paused it since, while a process of the earlier version went on writing.
  const [earlier] = JOBS.where(db, "label = ?", label);
  job.hold ??= earlier?.hold;
  job.paused ??= earlier?.paused;
  JOBS.save(db, { ...job, after_row: earlier?.after_row ?? lastRowOfEarlierJob(db, label, old) });
  if (db.lasting) copyJob(paths, label, job);
  // Before the days, so that they count, and after them, so that they are the latest.
  importRuns(db, label, old);
  importDays(db, label, old, historyFrom);
  importRuns(db, label, old);
  db.run("DELETE FROM runs WHERE id = ?", `format-1-${name}`);
  const run = unfinishedRun(name, job, old);
  if (run) RUNS.save(db, run);
  const told = [...old.told, old.then_failing && "then", old.running?.told_hung && "hung"];
  for (const what of told) if (what) saveAlerted(db, jobKey(label, what));
  if (old.start_limit_at) saveAlerted(db, jobKey(label, "start-limit"), old.start_limit_at);
  for (const log of old.told_logs) saveAlerted(db, `log ${log}`);
  const snapshot = attempt(() => JSON.parse(readText(`${paths.data}/snapshots/${name}.json`)!));
  if (!snapshot?.root) return;
  const ask_file = job.hold?.ask_file ?? `${job.line?.folder ?? snapshot.root}/ASK.md`;
  const none = { changes: [], staged: [], tips: [], refs: [], stashes: [], operations: [] };
  const ours = [dirname(paths.data), ask_file];
  saveDocument(db, `snapshot/${label}`, { snapshot: { ...none, ...snapshot }, ours, ask_file });
}

/** The circuit file listed the conversations that each incident had cut short. */
function importCuts(db: Connection, paths: StatePaths): void {
  const { circuits = [] } = Object(attempt(() => JSON.parse(readText(paths.circuit)!)));
  for (const { account, model, opened_at: at, cut_short = [] } of circuits) {
    const circuit = `${account}/${model ?? "all"}`;
    for (const { job, steps, command } of cut_short) {
      db.run(
        `UPDATE calls SET more = json_set(more, '$.cut', json(?)) WHERE rowid = (
           SELECT max(rowid) FROM calls WHERE at >= ? AND circuit = ? AND kind != 'refused'
           AND job IS ? AND instr(?, coalesce(more ->> '$.conversation.id', '')))`,
        ...[JSON.stringify({ steps, by_hand: command }), at, circuit, job ?? null, command],
      );
    }
  }
}

const TOLD = v.looseObject({ told: v.optional(v.record(v.string(), v.number()), {}) });

/** An alert had no headline, and named the host in its first line. */
const OLD_ALERT = v.pipe(
  v.looseObject({ title: v.string(), lines: v.array(v.string()) }),
  v.transform((alert) => {
    const lines = alert.lines.filter((line) => !line.startsWith("Host: "));
    return { ...alert, headline: alert.title, lines };
  }),
);

/** The files beside `history/` and `jobs/`. Each is given its object, without the version. */
const FILES: Record<string, (db: Connection, json: object, paths: StatePaths) => void> = {
  "outbox.json"(db, json) {
    const entries = v.optional(v.array(v.looseObject({ id: v.string(), alert: OLD_ALERT })), []);
    const outbox = v.parse(v.looseObject({ waiting: entries }), json);
    const ours = storedDocument<typeof outbox>(db, "outbox");
    const waiting = [...ours?.waiting ?? [], ...outbox.waiting];
    const once = new Map(waiting.map((entry) => [entry.id, { folded: 0, attempts: 0, ...entry }]));
    saveDocument(db, "outbox", { ...outbox, ...ours, waiting: [...once.values()] });
  },
  "watchdog.json"(db, json) {
    const { told, ...watch } = v.parse(TOLD, json);
    for (const [key, at] of Object.entries(told)) saveAlerted(db, `health ${key}`, at);
    saveDocument(db, "watchdog", storedDocument(db, "watchdog") ?? watch);
  },
  "faults.json"(db, json) {
    for (const [key, at] of Object.entries(v.parse(TOLD, json).told)) {
      saveAlerted(db, `fault ${key}`, at);
    }
  },
  "readings.json"(db, json) {
    const quota = v.looseObject({ told_forecast: zero, told_no_effect: strings });
    const file = v.parse(v.object({ accounts: v.optional(v.record(v.string(), quota), {}) }), json);
    const accounts = Object.entries(file.accounts).map(([id, account]) => {
      const { told_forecast, told_no_effect, ...rest } = account;
      if (told_forecast) saveAlerted(db, `forecast ${id}`, told_forecast);
      for (const label of told_no_effect) saveAlerted(db, `no-effect ${id} ${label}`);
      return [id, rest];
    });
    const ours = storedDocument<typeof file>(db, "readings")?.accounts;
    saveDocument(db, "readings", { accounts: { ...Object.fromEntries(accounts), ...ours } });
  },
  "ask-files.json"(db, json, paths) {
    const old = v.parse(
      v.looseObject({ paths: strings, last_number: v.optional(v.number()) }),
      json,
    );
    const ours = storedDocument<typeof old>(db, "questions");
    const questions = {
      ...old,
      ...ours,
      paths: [...new Set([...ours?.paths ?? [], ...old.paths])],
    };
    saveDocument(db, "questions", questions);
    if (db.lasting) copyQuestions(paths, questions);
  },
};

/** What a file was like when it was imported. */
type Stamp = { start: string; size: number; changed: number };

function stampOf(path: string): Stamp {
  const { size = 0, mtime } = statOf(path) ?? {};
  return { start: readStart(path, 64).toHex(), size, changed: Number(mtime) };
}

function importJson(db: Connection, paths: StatePaths, path: string, historyFrom: number): void {
  const text = readText(path);
  if (text === undefined) return;
  const { version: _, ...json } = JSON.parse(text.trim());
  const name = basename(path);
  if (dirname(path) === paths.data) FILES[name](db, json, paths);
  else importJob(db, paths, name.slice(0, -5), json, historyFrom);
}

function whyUnusable(error: unknown): string {
  if (error instanceof v.ValiError) return `bad ${v.getDotPath(error.issues[0])}`;
  return error instanceof SyntaxError ? "not valid JSON" : messageOf(error);
}

function oldFiles({ data }: StatePaths): string[] {
  const names = namesIn(data);
  const inside = (folder: string, ending: string): string[] =>
    (names.includes(folder) ? namesIn(`${data}/${folder}`) : [])
      .filter((name) => name.endsWith(ending)).map((name) => `${folder}/${name}`);
  const plain = names.filter((name) => Object.hasOwn(FILES, name));
  return [...inside("history", ".jsonl"), ...inside("jobs", ".json"), ...plain]
    .map((name) => `${data}/${name}`);
}

/** A run of the earlier version goes on reading and writing its job's file until it ends. */
function isInUse(paths: StatePaths, path: string): boolean {
  return dirname(path) === `${paths.data}/jobs` &&
    isLocked(paths.lock(`job-${basename(path).slice(0, -5)}`));
}

function removeImported(paths: StatePaths, stamps: Record<string, Stamp>): void {
  for (const [path, stamp] of Object.entries(stamps)) {
    if (isInUse(paths, path) || JSON.stringify(stampOf(path)) !== JSON.stringify(stamp)) continue;
    for (const ending of ["", ".lock"]) discard(path + ending);
  }
  if (oldFiles(paths).length > 0) return;
  for (const name of ["snapshots", "ledgers", "waiters"]) discard(`${paths.data}/${name}`);
  for (const name of ["history", "jobs"]) attempt(() => Deno.removeSync(`${paths.data}/${name}`));
}

/**
 * Imports what has not been yet, in one transaction. Says whether the database has it all. A stand-in
 * takes no history, which every call would have to read anew.
 */
export function importFormat1(db: Connection, paths: StatePaths): boolean {
  if (oldFiles(paths).length === 0) return true;
  const { result: stamps, saved } = db.write(() => {
    const before = storedDocument<Record<string, Stamp>>(db, "format-1");
    const stamps: Record<string, Stamp> = {};
    let historyFrom: number | undefined;
    for (const path of oldFiles(paths)) {
      const [was, stamp] = [before?.[path], stamps[path] = stampOf(path)];
      if (db.isFailing || JSON.stringify(was) === JSON.stringify(stamp)) continue;
      try {
        if (!path.endsWith(".jsonl")) {
          historyFrom ??= db.all<{ at: number }>("SELECT min(at) AS at FROM runs")[0]?.at ??
            Infinity;
          importJson(db, paths, path, historyFrom);
        } else if (db.lasting) {
          const hasGrown = was?.start === stamp.start && was.size <= stamp.size;
          importHistory(db, readFrom(path, hasGrown ? was.size : 0), before !== undefined);
        }
      } catch (error) {
        delete stamps[path];
        warn(
          `${path} is damaged (${whyUnusable(error)}); going on without it, and keeping it aside`,
        );
        if (db.lasting) attempt(() => Deno.renameSync(path, `${path}.damaged-${Date.now()}`));
      }
    }
    if (!before) attempt(() => importCuts(db, paths));
    if (JSON.stringify(stamps) !== JSON.stringify(before)) saveDocument(db, "format-1", stamps);
    return stamps;
  });
  if (!saved || !db.lasting) return false;
  // Under the lock, so that no file goes while another process looks at it.
  db.write(() => db.isFailing || removeImported(paths, stamps));
  return true;
}
