// Takes over the JSON files of format 1. They are removed only once the import has committed.

import * as v from "valibot";
import { DAY, now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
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
import {
  CALLS,
  type Checkpoint,
  copyHolds,
  INCIDENTS,
  type Job,
  jobKey,
  JOBS,
  newId,
  newJob,
  type Run,
  RUNS,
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

function importHistory(db: Connection, text: string): void {
  for (const line of text.split("\n")) {
    const { v: _, ...record } = Object(attempt(() => JSON.parse(line)));
    if (!Number.isFinite(record.at)) continue;
    const { type, result, run: _id, ...fields } = record;
    if (type === "incident") INCIDENTS.save(db, fields);
    else if (type === "run" && result) RUNS.save(db, { ...fields, id: newId(), state: result });
    else if (type && record.kind && record.account) CALLS.save(db, record);
  }
}

/** A job's file and the history each knew a part of its latest runs. */
function importRuns(db: Connection, label: string, { runs, skipped, cut_short }: OldJob): void {
  const merged: string[] = [];
  function merge(run: Omit<Run, "id">): void {
    const known = RUNS.where(db, "at = ? AND +job = ? AND state = ?", run.at, label, run.state)
      .find(({ id }) => !merged.includes(id));
    merged.push(known?.id ?? newId());
    RUNS.save(db, { ...known, ...run, id: merged.at(-1)!, job: label });
  }
  for (const [index, { result, cause, ...run }] of runs.entries()) {
    merge({ ...run, state: result, reason: cause, ...index === runs.length - 1 && cut_short });
  }
  if (skipped) merge({ ...skipped, state: "skipped" });
}

/** Its days may go further back than a history that has been cut. */
function importDays(db: Connection, label: string, { days }: OldJob): void {
  for (const [day, counts] of Object.entries(days)) {
    const at = new Date(`${day}T00:00`).getTime() / 1000;
    const [known] = db.all("SELECT 1 FROM runs WHERE job = ? AND +at < ? LIMIT 1", label, at + DAY);
    if (known || !Number.isFinite(at)) continue;
    for (const [column, state] of (["ok", "failed", "skipped", "deferred"] as const).entries()) {
      for (let left = counts[column] ?? 0; left > 0; left--) {
        RUNS.save(db, { id: newId(), job: label, at, state });
      }
    }
  }
}

function unfinishedRun(name: string, job: Job, old: OldJob): Run | undefined {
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
    ...{ id: `format-1-${name}`, job: job.label, at, log: running?.log, waited: running?.waited },
    state: !running ? "parked" : waits ? "waiting" : "running",
    began_at: begun ? at : undefined,
    cost: owed?.progress?.cost,
    live: {
      ...{ pid: running?.pid ?? 0, group: running?.group, lock: `job-${name}` },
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
      ...{ refusals: 0, failures: 0, attempt_cost: 0, repo_mark: progress?.repo_mark },
      // Its alerts have said that it waits for the next firing.
      stranded: left_off !== undefined && !owed,
    },
  };
}

function importJob(db: Connection, paths: StatePaths, name: string, json: unknown): void {
  const old = v.parse(OLD_JOB, json);
  const label = old.label || name;
  const kept = [...Object.keys(newJob("")), "hold", "paused", "line", "broken", "accounts"]
    .concat("billed_to", "login_fails", "expect_every");
  const fields = Object.entries(old).filter(([key, value]) => kept.includes(key) && value !== null);
  const job: Job = { ...newJob(label), ...Object.fromEntries(fields), label };
  // A person may have paused it since, while a process of the earlier version went on writing.
  const [earlier] = JOBS.where(db, "label = ?", label);
  JOBS.save(db, { ...job, hold: job.hold ?? earlier?.hold, paused: job.paused ?? earlier?.paused });
  importDays(db, label, old);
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
const FILES: Record<string, (db: Connection, json: object) => void> = {
  "outbox.json"(db, json) {
    const entries = v.optional(v.array(v.looseObject({ id: v.string(), alert: OLD_ALERT })), []);
    const outbox = v.parse(v.looseObject({ waiting: entries }), json);
    const [ours] = db.all<{ json: string }>("SELECT json FROM documents WHERE name = 'outbox'");
    const waiting = [...JSON.parse(ours?.json ?? "{}").waiting ?? [], ...outbox.waiting];
    const once = new Map(waiting.map((entry) => [entry.id, { folded: 0, attempts: 0, ...entry }]));
    saveDocument(db, "outbox", { ...outbox, waiting: [...once.values()] });
  },
  "watchdog.json"(db, json) {
    const { told, ...watch } = v.parse(TOLD, json);
    for (const [key, at] of Object.entries(told)) saveAlerted(db, `health ${key}`, at);
    saveDocument(db, "watchdog", watch);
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
    saveDocument(db, "readings", { accounts: Object.fromEntries(accounts) });
  },
  "ask-files.json"(db, json) {
    saveDocument(db, "questions", v.parse(v.looseObject({ paths: strings }), json));
  },
};

/** What a file was like when it was imported. */
type Stamp = { start: string; size: number; changed: number };

function stampOf(path: string): Stamp {
  const { size = 0, mtime } = statOf(path) ?? {};
  return { start: readStart(path, 64).toHex(), size, changed: Number(mtime) };
}

/** Gives why the file cannot be used, if it cannot. */
function importFile(
  db: Connection,
  paths: StatePaths,
  path: string,
  from: number,
): string | undefined {
  if (path.endsWith(".jsonl")) return void importHistory(db, readFrom(path, from));
  try {
    const { version: _, ...json } = JSON.parse(readText(path)?.trim() ?? "{}");
    const name = basename(path);
    if (dirname(path) === paths.data) FILES[name](db, json);
    else importJob(db, paths, name.slice(0, -5), json);
  } catch (error) {
    if (error instanceof SyntaxError) return "not valid JSON";
    if (error instanceof v.ValiError) return `bad ${v.getDotPath(error.issues[0])}`;
    throw error;
  }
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

/** Imports what has not been yet, in one transaction. Says whether the database has it all. */
export function importFormat1(db: Connection, paths: StatePaths): boolean {
  if (oldFiles(paths).length === 0) return true;
  const damaged: [path: string, why: string][] = [];
  const { result: stamps, saved } = db.write(() => {
    const [row] = db.all<{ json: string }>("SELECT json FROM documents WHERE name = 'format-1'");
    const [before, stamps] = [JSON.parse(row?.json ?? "{}"), {} as Record<string, Stamp>];
    for (const path of oldFiles(paths)) {
      const [was, stamp] = [before[path] as Stamp | undefined, stamps[path] = stampOf(path)];
      if (JSON.stringify(was) === JSON.stringify(stamp)) continue;
      const hasGrown = was?.start === stamp.start && was.size <= stamp.size;
      const why = importFile(db, paths, path, hasGrown ? was.size : 0);
      if (why) damaged.push([path, why]);
    }
    if (!row) importCuts(db, paths);
    if (JSON.stringify(stamps) !== row?.json) saveDocument(db, "format-1", stamps);
    return stamps;
  });
  if (!saved || !db.lasting) return false;
  for (const [path, why] of damaged) {
    warn(`${path} is damaged (${why}); going on without it, and keeping it aside`);
    attempt(() => Deno.renameSync(path, `${path}.damaged-${Date.now()}`));
  }
  copyHolds(db, paths);
  removeImported(paths, stamps);
  return true;
}
