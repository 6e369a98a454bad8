// All that the database holds. Times are Unix seconds. No prompt, answer or output is in it.

import type { Conversation } from "../claude/continuation.ts";
import type { GoalState } from "../claude/goal.ts";
import type { Mark } from "../claude/transcript.ts";
import type { Grants } from "../claude/transcript_facts.ts";
import type { CallWarning } from "../claude/undone_work.ts";
import type { Kind } from "../claude/wordings.ts";
import type { Commit } from "../git/commits.ts";
import type { TreeMark, Unwatched } from "../git/tree_mark.ts";
import { FORMAT } from "./connection.ts";
import { Table } from "./table.ts";

export const UNFINISHED = "state IN ('waiting', 'running', 'parked')";

export const SCHEMA = `
CREATE TABLE jobs (label TEXT PRIMARY KEY, more TEXT NOT NULL);

CREATE TABLE runs (
  id TEXT NOT NULL UNIQUE, job TEXT, at INTEGER NOT NULL, state TEXT NOT NULL, reason TEXT,
  exit INTEGER, seconds REAL, cost REAL, incident TEXT, more TEXT NOT NULL
);
CREATE INDEX runs_by_time ON runs (at);
CREATE INDEX runs_by_job ON runs (job, state = 'skipped');
CREATE INDEX runs_by_incident ON runs (incident) WHERE incident IS NOT NULL;
CREATE INDEX runs_unfinished ON runs (job) WHERE ${UNFINISHED};

CREATE TABLE calls (
  type TEXT NOT NULL, at INTEGER NOT NULL, kind TEXT NOT NULL, account TEXT NOT NULL, job TEXT,
  run TEXT, exit INTEGER, seconds REAL, cost REAL, tokens INTEGER, circuit TEXT, more TEXT NOT NULL
);
CREATE INDEX calls_by_time ON calls (at);
CREATE INDEX calls_by_run ON calls (run) WHERE run IS NOT NULL;

CREATE TABLE hook_events (run TEXT NOT NULL, more TEXT NOT NULL);
CREATE TABLE incidents (at INTEGER NOT NULL, more TEXT NOT NULL);
CREATE TABLE payments (
  id TEXT PRIMARY KEY, at INTEGER NOT NULL, job TEXT NOT NULL, run TEXT NOT NULL,
  incident TEXT NOT NULL, dollars REAL NOT NULL, more TEXT NOT NULL
);
CREATE TABLE alerted (key TEXT PRIMARY KEY, at INTEGER NOT NULL);
CREATE TABLE documents (name TEXT PRIMARY KEY, json TEXT NOT NULL);

PRAGMA user_version = ${FORMAT};
`;

// Jobs

export interface Job {
  label: string;
  /** Runs up to this rowid are those of an earlier job with the same label. */
  after_row: number;
  streak: number;
  /** Whether this streak of failures has had its diagnosis. */
  explained: boolean;
  backoff_until: number;
  /** `unwritten` until its entry is in ASK.md, so that a missing entry is not taken for deleted. */
  hold?: {
    at: number;
    reason: string;
    ask_file: string;
    unwritten?: boolean;
    /** The repository that it has left half changed, in which no other job starts either. */
    repo?: string;
  };
  /** With no `until`, it lasts until `resume`. */
  paused?: { at: number; until?: number };
  /** Its last run's folder, and the words after its label, redacted and cut unless `exact`. */
  line?: { folder: string; words: string[]; exact: boolean };
  /** Since it first ran with --worktree. */
  worktree?: {
    folder: string;
    base?: string;
    /** The fingerprint of the --check that its good work has passed. */
    check?: string;
    /** How many commits have not landed. */
    to_review?: number;
  };
  /** Its command line could not be used. */
  broken?: { at: number; message: string };
  /** The accounts that its calls have used, while the job itself had the account `under`. */
  accounts?: { under: string; ids: string[] };
  billed_to?: "login" | "key";
  /** Since when its login has failed, though that login works for others. */
  login_fails?: number;
  /** A person has asked for its next run from their phone, and waits to hear how it goes. */
  awaited?: boolean;
  one_off?: OneOff;
  /** A task has been done since its --then last ran. */
  then_owed?: boolean;
  /** Its recent starts, with --max-starts. */
  starts: number[];
  /** Failures of each open task, by the fingerprint of its text. */
  task_failures: Record<string, number>;
  expect_every?: number;
  /** Firings with no terminal, which are taken to be a scheduler's. */
  firings: number;
  fired_at: number;
  fires_at_weekends: boolean;
  /** The longest recent gaps between firings, as [when it ended, seconds], the longest first. */
  gaps: [number, number][];
}

/** What is known of a job that fires once. Its runs show whether it has done so. */
export interface OneOff {
  at: number;
  /** The runs with a smaller id are from before it was scheduled. */
  after: string;
  /** The conversation that it resumes, as it was when it was scheduled. Its first start removes this. */
  conversation?: { transcript: string; size: number };
  /** When `tick` first had it started. */
  started_at?: number;
  /** The id of a run after which the job was kept, for a person to run again or unschedule. */
  stays_after?: string;
}

export function newJob(label: string): Job {
  return {
    label,
    after_row: 0,
    streak: 0,
    explained: false,
    backoff_until: 0,
    task_failures: {},
    firings: 0,
    fired_at: 0,
    fires_at_weekends: false,
    gaps: [],
    starts: [],
  };
}

// Runs

/** What prevents work from starting. */
export interface Blocker {
  reason: string;
  /** When it ends, if that is known. */
  until?: number;
  /** For a circuit: its key, its model, and the incident to count a skip against. */
  circuit?: string;
  model?: string | null;
  incident?: string;
  /** The figures or the job behind it, in a line. */
  why?: string;
  /** Whether it can end by itself, so that work may wait for that. */
  passes?: boolean;
}

/** What is kept of a blocker after the wait. It has a `why` only if another run was in the way. */
export type WaitCause = Pick<Blocker, "reason" | "why" | "incident">;

/** The reasons of the blockers that are other runs. */
export const EARLIER_RUN = "earlier-run";
export const REPO_BUSY = "repo-busy";
export const REPO_HELD = "repo-held";
/** The reason for refusing a call that a job with --worktree makes in the person's checkout. */
export const IN_CHECKOUT = "in-checkout";
/** The reason for refusing a call in a run that may only continue a parked one. */
export const NOT_THE_SAME = "not-the-same-call";
/** The reason of a scheduled `-c` whose conversation the person has gone on with. */
export const TAKEN_FURTHER = "taken-further";
/** The reason of a run whose work tree was changed while it waited. */
export const TREE_CHANGED = "tree-changed";

/** What a call's tools did, over all its invocations. */
export interface ToolUse {
  /** The names of the tools that it was denied. */
  denied?: string[];
  /** Whether a tool that writes was denied, and whether one succeeded. */
  write_denied?: boolean;
  wrote?: boolean;
  /** A tool that can write has run, though it may have failed, or be one that we do not know. */
  may_have_written?: boolean;
  /** A claude.ai connector that it has used, such as `claude_ai_Gmail`. */
  connector?: string;
}

/** What it takes to continue a conversation. */
export interface Checkpoint extends ToolUse {
  conversation: Conversation;
  transcript: string;
  /** The transcript's size then. One that has grown since was continued by someone else. */
  size: number;
  /** What counts towards --max-turns and --max-budget-usd. */
  turns: number;
  cost: number;
  grants?: Grants;
  /** What has become of its /goal. One that has ended is not set again when it is continued. */
  goal?: GoalState;
  at: number;
  /** The command with which a person continues it. */
  by_hand: string;
  /**
   * Fingerprints by which the same call is known. `input` and `tree` are absent if it had none.
   * `outputs` are the files that `tree` leaves out, by `fileIdentity`.
   */
  same?: { line: string; input?: string; tree?: string; outputs?: string[] };
}

/** Stands for a checkpoint's `tree` once a person has let its run go on in a changed one. */
export const ANY_TREE = "any";

interface OpenCallFacts {
  checkpoint?: Checkpoint;
  /** The call whose agent has made it, if one has. */
  below?: string;
  /** The dollars of the run's budget that are set aside for it. */
  reserved?: number;
  /** The id of the conversation that it is having, if that is known. */
  conversation?: string;
}

/** A call that has not ended. It is `left` if its process went while it waited. */
export type OpenCall =
  | OpenCallFacts & { state: "waiting"; blocker: Blocker }
  | OpenCallFacts & { state: "starting" | "running" | "left"; blocker?: Blocker };

export type RunResult = "ok" | "failed" | "deferred" | "skipped" | "vanished" | "stopped";

/** What a run came to. */
export interface Outcome {
  state: RunResult;
  /** A skip's reason, or the cause of any other result but `ok`, in plain words. */
  reason?: string;
  exit?: number;
  /** How long it worked, without its waits. */
  seconds?: number;
  /** How many tasks it ran, with --tasks. */
  tasks?: number;
  /** The key of the circuit that cut it short. */
  circuit?: string;
  /** Its last conversation. */
  conversation?: Conversation;
  commits?: Commit[];
  /** How many files its agent's work has left changed and uncommitted. */
  uncommitted?: number;
}

/** One firing of a job or, with no `job`, a call that may wait. Only `run/machine.ts` changes it. */
export type Run = UnfinishedRun | EndedRun;
export type UnfinishedRun = NewRun | RunningRun | WaitingRun | ParkedRun;

/** What a run has in every state. */
export interface RunFacts {
  id: string;
  job?: string;
  /** When it fired. */
  at: number;
  /** When its command was first started. */
  began_at?: number;
  /** The seconds that it has waited, not counting a wait that is under way. */
  waited?: number;
  /** From when to when it last waited, once it had begun. */
  waits?: [number, number][];
  /** What it has lately waited for, the last at the end. */
  waited_for?: WaitCause[];
  cost?: number;
  log?: string;
  /** The logs of its earlier starts, oldest first, if it was parked and then continued. */
  earlier_logs?: string[];
  account?: string;
  /** With --worktree, the branches that keep the work which was set aside. */
  kept?: string[];
  /** In a chain of jobs, the ids of the runs that have started it with `run`, and wait for its end. */
  started_by?: string[];
}

/** It has fired, and the gate has not answered yet. A run is never stored in this state. */
export interface NewRun extends RunFacts {
  state: "new";
  live: LiveRun;
}

export interface RunningRun extends RunFacts {
  state: "running";
  began_at: number;
  live: LiveRun;
}

export interface Wait {
  blocker: Blocker;
  since: number;
}

export interface WaitingRun extends RunFacts {
  state: "waiting";
  wait: Wait;
  live: LiveRun;
}

/** Its process went while it waited, as at a reboot. A later firing may take it up. */
export interface ParkedRun extends RunFacts {
  state: "parked";
  wait: Wait;
  restart: Restart;
  live: LiveRun;
}

export interface Restart {
  /** When `tick` asked the scheduler to start the job again. */
  restarted_at?: number;
  /** It cannot be started again, and that has been alerted. */
  stranded?: boolean;
}

export interface EndedRun extends RunFacts, Outcome {
  /** Absent in a run that was imported from format 1. */
  ended_at?: number;
  /** For a skip: the incident to count it against, and the figures behind it. */
  incident?: string;
  why?: string;
  /** Format 1 listed these here, and not with its calls. */
  transcripts?: string[];
  live?: undefined;
}

/** What a run needs only until it ends. */
export interface LiveRun extends RunProgress {
  process: RunProcess;
  command: RunCommand;
  deadlines: RunDeadlines;
  spending: RunSpending;
  repository: RunRepository;
  streaks: CallStreaks;
}

export interface RunProcess {
  /** The guard's process, which holds the lock of this name for as long as it lives. */
  pid: number;
  lock: string;
  /** The process group of the job's command. */
  group?: number;
  /** The machine that it runs on, if that is known. */
  machine?: string;
}

/** What was known of its command when it fired. */
export interface RunCommand {
  folder: string;
  /** The model that its command line names. */
  model?: string | null;
  /** Whether a scheduler fired it, and so can be asked to fire it again. */
  scheduled: boolean;
  /** Whether it is a single call of claude, which can be started again with nothing repeated. */
  one_call: boolean;
  /** Whether --retry allows it to be repeated. */
  retry: boolean;
}

export interface RunDeadlines {
  /** Until when it may wait to start, and until when it may wait once it has begun. */
  start_by: number;
  give_up_at: number;
}

export interface RunSpending {
  /** What the attempt under way has cost. */
  attempt_cost: number;
  /**
   * Dollars that count against its budget, though they are no part of its cost: what was set aside
   * for calls of unknown cost, and what a parked run had spent before this one started it anew.
   */
  forfeited?: number;
}

export interface RunRepository {
  /** The path that --repo names. */
  repo?: string;
  /** Where the reflog ended when the run began. Its commits come after that. */
  reflog_mark?: string;
}

export interface LeftTrees {
  id: string;
  marks: TreeMark[];
  unwatched: Unwatched;
  /** The runs that have gone to work there since the trees were found unchanged, and from when. */
  shared?: { runs: string[]; since: number };
}

export interface TreeChange {
  root: string;
  changes: string[];
}

/** How its latest calls have gone. */
export interface CallStreaks {
  /** The calls in a row that were refused, and that failed. */
  refusals: number;
  failures: number;
  /** When a call of the attempt under way last ended. */
  called_at?: number;
  /** Its script has spun on refusals, so its calls now wait as if it had --catch-up. */
  loops?: boolean;
  /** A call has waited until --give-up-after, and that has been alerted. */
  gave_up?: boolean;
}

/** How far its work has come. */
export interface RunProgress {
  calls: Record<string, OpenCall>;
  /** The key of the task that it has come to, and whether an earlier one has failed. */
  task?: string;
  task_failed?: boolean;
  /** The folder of its job's latest conversation, since a script may change folder. */
  works_in?: string;
  /** What --continue means: the folder's latest conversation before the run waited, or "" for none. */
  latest?: string;
  /** Its place among late runs, if it may continue a parked run: the time when that one fired. */
  place?: number;
  /** The seconds between its job's firings, and that a run of it usually takes, if known. */
  cadence?: { every: number; takes?: number };
  /** Set once it has been alerted that its script ended a call which was waiting. */
  told_of_ended_call?: boolean;
  /** Why its command must be ended: it keeps calling in spite of refusals, or in the wrong folder. */
  cut_off?: string;
  /** Why its script must not go on after a call: the script or its tree changed during a wait. */
  unsafe?: string;
  /** How it left its work trees when it began to wait, until they are found to be the same. */
  left_trees?: LeftTrees;
  /** What differed when the outage ended. It now waits for `resume` or `stop`. */
  tree_change?: TreeChange;
  /** Why its job must be held. */
  hold?: string;
  /** What it had committed when it was parked, in case nothing continues it. */
  commits?: Commit[];
  /** Its work has ended like this, and its --then is running. */
  outcome?: Outcome;
}

/** A run as it is stored. `run_rows.ts` turns it into a `Run`, and back. */
export type RunRow = EndedRun | UnfinishedRow;

export interface UnfinishedRow extends RunFacts {
  state: UnfinishedRun["state"];
  /** These columns are empty until it ends. */
  reason?: undefined;
  exit?: undefined;
  seconds?: undefined;
  incident?: undefined;
  /** All the groups of a `LiveRun` lie side by side here. */
  live:
    & RunProgress
    & RunProcess
    & RunCommand
    & RunDeadlines
    & RunSpending
    & RunRepository
    & CallStreaks
    & Restart
    & { blocker?: Blocker; waiting_since?: number };
}

// Calls, incidents and payments

/** One invocation of claude, or one refusal. */
export interface CallRecord extends ToolUse {
  /** A `call` is the user's. The guard itself makes the others. */
  type: "call" | "probe" | "diagnosis" | "last-words";
  at: number;
  kind: Kind | "refused";
  account: string;
  model?: string;
  job?: string;
  run?: string;
  /** Shared by the invocations of one call in a run. */
  call?: string;
  exit?: number;
  seconds?: number;
  cost?: number;
  /** What it cost on the overflow key. Its `cost`, which is the plan's, is then 0. */
  paid?: number;
  /** Input, output and cache tokens together. */
  tokens?: number;
  /** The key of the circuit that refused it, or that its failure belongs to. */
  circuit?: string;
  /** In a run: when it ended by the real clock, in milliseconds, as transcripts have it. */
  ms?: number;
  /** By the same clock, when its call began. Absent for a call that an agent's tool has made. */
  began_ms?: number;
  /** Why it failed, in words. */
  cause?: string;
  warnings?: CallWarning[];
  /** Why it was refused, where that is no circuit. */
  blocker?: Blocker;
  /** If an outage cut it short: the command that continues it, or "" with no transcript. */
  cut?: { steps: number; by_hand: string; advice?: string };
  conversation?: Conversation;
  transcript?: string;
  models?: string[];
  credential?: string;
  turns?: number;
  billed_to?: "login" | "key";
  /** A limit cut it short, but its script saw exit 0, since it went around the shim. */
  looked_done?: boolean;
  /** The login works for others, and not for this job. */
  login_is_jobs?: boolean;
}

/** A claude that was given a prompt below a run, as the plugin's hook saw it. */
export interface HookEvent {
  run: string;
  /** The guarded call that it is below, if any, and whether it is that very call. */
  call?: string;
  guarded?: boolean;
  pid: number;
  at: number;
  mark: Mark;
  folder: string;
  account: { id: string; name: string; configDir?: string };
  /** The model that its arguments, variables or settings name. */
  model?: string;
}

export interface IncidentRecord {
  at: number;
  /** `changed` is a new cause or end. */
  event: "opened" | "changed" | "closed";
  incident: string;
  reason: string;
  account: string;
  model?: string;
  opened_at: number;
  /** When it is to end or, once closed, when it did. */
  until: number;
}

/** Real money, for one invocation on the overflow key. It is stored before that starts. */
export interface Payment {
  id: string;
  at: number;
  job: string;
  run: string;
  /** The plan's limit that it was paid for. */
  incident: string;
  dollars: number;
  /** The call that has not yet said what it really spent. `dollars` is then the most that it may. */
  reserved_for?: string;
  /** Where its part of a transcript starts, which shows the cost should the call be cut off. */
  conversation?: { config_dir: string; folder: string; id: string; offset: number };
  /** Its claude was cut off, and `dollars` is only the most that it can have spent. */
  at_most?: boolean;
}

// The tables, and their keys

export const JOBS = new Table<Job>("jobs", ["label"]);
export const RUNS = new Table<RunRow>(
  "runs",
  ["id", "job", "at", "state", "reason", "exit", "seconds", "cost", "incident"],
);
export const CALLS = new Table<CallRecord>(
  "calls",
  ["type", "at", "kind", "account", "job", "run", "exit", "seconds", "cost", "tokens", "circuit"],
);
export const PAYMENTS = new Table<Payment>("payments", [
  "id",
  "at",
  "job",
  "run",
  "incident",
  "dollars",
]);
export const HOOK_EVENTS = new Table<HookEvent>("hook_events", ["run"]);
export const INCIDENTS = new Table<IncidentRecord>("incidents", ["at"]);

let lastId = 0;

/** The id of a run or call. Ids sort in the order in which they were made. */
export function newId(): string {
  lastId = Math.max(lastId + 1, Date.now() * 1000);
  return lastId.toString(36) + crypto.getRandomValues(new Uint8Array(3)).toHex();
}

/** The key in `alerted` for something that is alerted once about a job. */
export function jobKey(label: string, what: string): string {
  return `job ${label}\n${what}`;
}
