// Turns a run into its row, and back. The row keeps its flat shape, since a run may wait for days
// in a process of an earlier release, which goes on reading and writing it.

import type { SQLInputValue } from "node:sqlite";
import type { Connection } from "./connection.ts";
import {
  type CallStreaks,
  type EndedRun,
  type LiveRun,
  type Restart,
  type Run,
  type RunCommand,
  type RunDeadlines,
  type RunProcess,
  type RunRepository,
  type RunRow,
  RUNS,
  type RunSpending,
  type UnfinishedRow,
  type UnfinishedRun,
} from "./schema.ts";
import { isOtherMachine } from "./this_machine.ts";

/** Every field of a group must be named, so that the compiler notices one that is forgotten. */
type Whole<Group> = Group & Record<keyof Group, unknown>;

function unfinishedRunOf({ live: stored, state, ...facts }: UnfinishedRow): UnfinishedRun {
  const { pid, lock, group, machine, ...afterProcess } = stored;
  const { folder, model, scheduled, one_call, retry, ...afterCommand } = afterProcess;
  const { start_by, give_up_at, attempt_cost, forfeited, ...afterSpending } = afterCommand;
  const { repo, reflog_mark, ...afterRepository } = afterSpending;
  const { refusals, failures, called_at, loops, gave_up, ...afterStreaks } = afterRepository;
  const { blocker, waiting_since, restarted_at, stranded, ...progress } = afterStreaks;
  const live: LiveRun = {
    ...progress,
    process: { pid, lock, group, machine } satisfies Whole<RunProcess>,
    command: { folder, model, scheduled, one_call, retry } satisfies Whole<RunCommand>,
    deadlines: { start_by, give_up_at } satisfies Whole<RunDeadlines>,
    spending: { attempt_cost, forfeited } satisfies Whole<RunSpending>,
    repository: { repo, reflog_mark } satisfies Whole<RunRepository>,
    streaks: { refusals, failures, called_at, loops, gave_up } satisfies Whole<CallStreaks>,
  };
  if (blocker === undefined || waiting_since === undefined) {
    // An earlier release could store a running run without its start, after a full disk.
    return { ...facts, state: "running", began_at: facts.began_at ?? facts.at, live };
  }
  const wait = { blocker, since: waiting_since };
  if (state !== "parked") return { ...facts, state: "waiting", wait, live };
  const restart = { restarted_at, stranded } satisfies Whole<Restart>;
  return { ...facts, state, wait, restart, live };
}

export function runOf(row: RunRow): Run {
  return row.live ? unfinishedRunOf(row) : row;
}

function flattened(live: LiveRun): UnfinishedRow["live"] {
  const { process, command, deadlines, spending, repository, streaks, ...progress } = live;
  return {
    ...progress,
    ...process,
    ...command,
    ...deadlines,
    ...spending,
    ...repository,
    ...streaks,
  };
}

export function rowOf(run: Run): RunRow {
  if (!run.live) return run;
  const live = flattened(run.live);
  if (run.state === "parked") {
    const { wait: { blocker, since }, restart, ...facts } = run;
    return { ...facts, live: { ...live, ...restart, blocker, waiting_since: since } };
  }
  if (run.state === "waiting") {
    const { wait: { blocker, since }, ...facts } = run;
    return { ...facts, live: { ...live, blocker, waiting_since: since } };
  }
  return { ...run, live };
}

/** Leaves out what is under way on another machine, which only that one can judge. */
export function runsWhere(db: Connection, clause: string, ...values: SQLInputValue[]): Run[] {
  return RUNS.where(db, clause, ...values)
    .filter((row) => !isOtherMachine(row.live?.machine))
    .map(runOf);
}

/** For a clause that picks only runs that have ended. */
export function endedRunsWhere(
  db: Connection,
  clause: string,
  ...values: SQLInputValue[]
): EndedRun[] {
  return RUNS.where(db, clause, ...values).filter((row) => row.live === undefined);
}
