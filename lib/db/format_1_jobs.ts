// Imports the jobs and the history of format 1.

import * as v from "valibot";
import { DAY } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { dirname, statOf } from "../base/files.ts";
import { commandToContinue, type Conversation } from "../claude/continuation.ts";
import { plainCall } from "../claude/surroundings.ts";
import type { StatePaths } from "../config/paths.ts";
import type { Connection } from "./connection.ts";
import { saveAlerted, saveDocument, strings, zero } from "./format_1_documents.ts";
import { copyJob } from "./holds.ts";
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

const numbers = v.optional(v.array(v.number()), []);
/** Format 1 stored these as we do, apart from a checkpoint's new fields, so they are barely checked. */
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

/** Starts the id of a run that was found in its job's file, and not yet in the history. */
const FROM_JOB = "job-file-";

type ImportedRun = Omit<EndedRun, "id"> & { job: string };

/** The stored runs that may be this one. The two files could give a skip slightly different times. */
function runsLike(db: Connection, { job, at, state }: ImportedRun): EndedRun[] {
  const slack = state === "skipped" ? 2 : 0;
  const clause = "at BETWEEN ? AND ? AND +job = ? AND state = ? ORDER BY abs(at - ?), rowid DESC";
  return endedRunsWhere(db, clause, at - slack, at + slack, job, state, at);
}

/** In an import that `isLater` than the first, a run may be known from its job's file already. */
export function importHistory(db: Connection, text: string, isLater: boolean): void {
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

/** Merges what a job's file and the history each knew of its latest runs, and makes them the newest. */
function importRuns(db: Connection, job: string, { runs, skipped, cut_short }: OldJob): void {
  const merged: string[] = [];
  function merge(run: ImportedRun): void {
    const known = runsLike(db, run).find(({ id }) => !merged.includes(id));
    const id = known?.id ?? FROM_JOB + newId();
    merged.push(id);
    RUNS.save(db, { ...known, ...run, id });
  }
  for (const [index, { result, cause, ...run }] of runs.entries()) {
    const cut = index === runs.length - 1 ? cut_short : undefined;
    merge({ ...run, job, state: result, reason: cause, ...cut });
  }
  if (skipped) merge({ ...skipped, job, state: "skipped" });
}

/** Adds the runs that a job's days count, and that a history beginning at `from` has lost. */
function importDays(db: Connection, job: string, { days }: OldJob, from: number): void {
  for (const [day, [ok, failed, skipped, deferred = 0]] of Object.entries(days)) {
    const midnight = new Date(`${day}T00:00`);
    const at = midnight.getTime() / 1000;
    const end = midnight.setHours(24) / 1000;
    if (!(at < from)) continue;
    const topUp = (state: RunResult, counted: number, also = state): void => {
      const sql = `SELECT count(*) AS known FROM runs
        WHERE at >= ? AND at < ? AND +job = ? AND state IN (?, ?)`;
      const known = db.all<{ known: number }>(sql, at, end, job, state, also).at(0)?.known;
      if (known === undefined) return;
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
  const liveState = waits ? "waiting" : "running";
  const wasYetToStart = running ? running.waiting : owed?.restart;
  const begun = progress !== undefined || !wasYetToStart;

  return {
    id: `format-1-${name}`,
    job: job.label,
    at,
    log: running?.log,
    waited: running?.waited,
    state: running ? liveState : "parked",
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

export function importJob(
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
  // Twice: first so that `importDays` does not add them again, and then to make them the newest.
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
  const snapshot = attempt(() =>
    JSON.parse(Deno.readTextFileSync(`${paths.data}/snapshots/${name}.json`))
  );
  if (!snapshot?.root) return;
  const ask_file = job.hold?.ask_file ?? `${job.line?.folder ?? snapshot.root}/ASK.md`;
  const none = { changes: [], staged: [], tips: [], refs: [], stashes: [], operations: [] };
  const ours = [dirname(paths.data), ask_file];
  saveDocument(db, `snapshot/${label}`, { snapshot: { ...none, ...snapshot }, ours, ask_file });
}

/** The circuit file listed the conversations that each incident had cut short. */
export function importCuts(db: Connection, paths: StatePaths): void {
  const { circuits = [] } = Object(attempt(() => JSON.parse(Deno.readTextFileSync(paths.circuit))));
  for (const { account, model, opened_at: at, cut_short = [] } of circuits) {
    const circuit = `${account}/${model ?? "all"}`;
    for (const { job, steps, command } of cut_short) {
      db.run(
        `UPDATE calls SET more = json_set(more, '$.cut', json(?)) WHERE rowid = (
           SELECT max(rowid) FROM calls WHERE at >= ? AND circuit = ? AND kind != 'refused'
           AND job IS ? AND instr(?, coalesce(more ->> '$.conversation.id', '')))`,
        JSON.stringify({ steps, by_hand: command }),
        at,
        circuit,
        job ?? null,
        command,
      );
    }
  }
}
