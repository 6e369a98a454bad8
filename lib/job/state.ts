import * as is from "../store/shape.ts";
import { progressShape } from "../call/progress.ts";
import { conversationShape } from "../history/append.ts";
import { discard, namesIn } from "../base/files.ts";
import { isLocked } from "../store/lock.ts";
import type { Settings } from "../config/settings.ts";
import { type Loaded, Store } from "../store/store.ts";
import { fileNameOf } from "./options.ts";

const zero = is.or(is.number, 0);

const runShape = is.object({
  at: is.number,
  result: is.oneOf("ok", "failed", "deferred", "vanished"),
  seconds: is.number,
  /** Why it was not ok, in plain words. */
  cause: is.optional(is.string),
  exit: is.optional(is.number),
  cost: is.optional(is.number),
  /** Its last conversation. */
  conversation: is.optional(conversationShape),
  /** Claude's transcripts of its latest conversations, oldest first. */
  transcripts: is.optional(is.array(is.string)),
  /** How many tasks it ran, with `--tasks`. */
  tasks: is.optional(is.number),
  log: is.optional(is.string),
});

export const jobShape = is.object({
  label: is.or(is.string, ""),
  /** The latest runs, oldest first. */
  runs: is.array(runShape),
  /** Set while the latest firing was skipped. */
  skipped: is.optional(
    is.object({ at: is.number, reason: is.string, why: is.optional(is.string) }),
  ),
  /** Firings by local day: how many ran well, failed, were skipped, and were cut short. */
  days: is.record(is.tuple(is.number, is.number, is.number, zero)),

  streak: zero,
  /** Whether this streak has had its diagnosis. */
  explained: is.or(is.boolean, false),
  backoff_until: zero,
  hold: is.optional(is.object({ at: is.number, reason: is.string, ask_file: is.string })),
  /** From `pause`. With no `until`, it lasts until `resume`. */
  paused: is.optional(is.object({ at: is.number, until: is.optional(is.number) })),
  /** Its last run's folder, and the words after its label, redacted and cut unless `exact`. */
  line: is.optional(
    is.object({ folder: is.string, words: is.array(is.string), exact: is.or(is.boolean, false) }),
  ),
  /** Its command line could not be used. */
  broken: is.optional(is.object({ at: is.number, message: is.string })),
  /** The circuit that cut its last run short, and the account that the job had then. */
  cut_short: is.optional(is.object({ circuit: is.string, account: is.string })),
  /** Set by the holder of the job's lock. With the lock free, it is the trace of a vanished run. */
  running: is.optional(is.object({
    at: is.number,
    pid: is.number,
    /** The process group of its command. */
    group: is.optional(is.number),
    /** The run has been recorded, and this is its --then. */
    concluded: is.optional(is.boolean),
    waiting: is.or(is.boolean, false),
    log: is.optional(is.string),
    /** The path of the run's ledger. */
    ledger: is.optional(is.string),
    /** Set while one of its calls waits for Claude. */
    paused: is.optional(is.object({ at: is.number, reason: is.string })),
    /** The seconds that its calls have waited, which make it no more likely to have hung. */
    waited: is.optional(is.number),
    told_hung: is.or(is.boolean, false),
  })),
  /** Set while a firing waits. With the job's lock free, that firing was ended and is still owed. */
  owed: is.optional(is.object({
    at: is.number,
    until: is.number,
    /** The key of the circuit that it waited for. */
    circuit: is.optional(is.string),
    /** Whether starting the job again repeats nothing, or is allowed to. */
    restart: is.boolean,
    /** The conversation that was cut short, and whether a new firing can take it up. */
    progress: is.optional(progressShape),
    resumable: is.optional(is.boolean),
    /** When `tick` had it started again. */
    restarted_at: is.optional(is.number),
  })),
  /** A conversation whose time to wait ran out, and its transcript's size then. */
  left_off: is.optional(is.object({ progress: progressShape, size: is.number })),
  /** The accounts that its calls have used, while the job itself had the account `under`. */
  accounts: is.optional(is.object({ under: is.string, ids: is.array(is.string) })),
  /** Whether its last calls were paid for by a login, or by a key. */
  billed_to: is.optional(is.oneOf("login", "key")),
  /** Since when its login has failed, though that login works for others. */
  login_fails: is.optional(is.number),
  /** The remarks on its runs that have been told already. */
  told: is.array(is.string),
  /** The latest logs that alerts point to, which are pruned last. */
  told_logs: is.array(is.string),
  starts: is.array(is.number),
  start_limit_at: zero,
  then_failing: is.or(is.boolean, false),
  /** Failures of each open task, by the fingerprint of its text. */
  task_failures: is.record(is.number),

  expect_every: is.optional(is.number),
  /** Firings with no terminal, which are taken to be a scheduler's. */
  firings: zero,
  fired_at: zero,
  fires_at_weekends: is.or(is.boolean, false),
  /** Gaps between firings as [when it ended, seconds], each longer than all that came later. */
  gaps: is.array(is.tuple(is.number, is.number)),
});

export type Run = ReturnType<typeof runShape>;
export type Job = ReturnType<typeof jobShape>;

export function lastFailure(job: Job): Run | undefined {
  return job.runs.findLast(({ result }) => result === "failed");
}

/** The run that is at work, and not waiting. With the job's lock free, it has vanished. */
export function unfinishedRun({ running }: Job): Job["running"] {
  return running?.waiting || running?.paused ? undefined : running;
}

/** Where one job's things are kept. */
export interface JobFiles {
  store: Store<Job>;
  /** Held for the length of a run. Never removed, or two runs could each hold one. */
  lock: string;
  logs: string;
  /** The repository as it was before the current run. */
  snapshot: string;
}

function filesNamed({ paths }: Settings, name: string, label: string): JobFiles {
  const decode = (json: unknown): Job => {
    const job = jobShape(json);
    job.label ||= label;
    return job;
  };
  return {
    store: new Store(`${paths.jobs}/${name}.json`, { decode }),
    lock: paths.lock(`job-${name}`),
    logs: `${paths.logs}/${name}`,
    snapshot: `${paths.snapshots}/${name}.json`,
  };
}

export async function jobFiles(settings: Settings, label: string): Promise<JobFiles> {
  return filesNamed(settings, await fileNameOf(label, "state"), label);
}

export interface StoredJob {
  job: Job;
  /** Whether a firing is running or waiting now. */
  active: boolean;
  files: JobFiles;
  problem?: Loaded<Job>["problem"];
}

/** Every job that we know of. Writes nothing. */
export function listJobs(settings: Settings): StoredJob[] {
  return namesIn(settings.paths.jobs).filter((name) => name.endsWith(".json"))
    .map((name) => {
      const files = filesNamed(settings, name.slice(0, -5), name.slice(0, -5));
      const { value: job, problem } = files.store.load();
      return { job, files, problem, active: job.running !== undefined && isLocked(files.lock) };
    });
}

/** Forgets a job's state. Its history stays, and its logs for their usual time. */
export function forgetJob({ store, snapshot }: JobFiles): void {
  for (const path of [store.path, `${store.path}.lock`, snapshot, `${snapshot}.lock`]) {
    discard(path);
  }
}
