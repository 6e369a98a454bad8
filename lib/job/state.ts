import * as v from "valibot";
import { discard, namesIn } from "../system/files.ts";
import { isLocked } from "../system/lock.ts";
import type { Settings } from "../system/settings.ts";
import { type Loaded, Store } from "../system/store.ts";
import { fingerprint } from "../system/text.ts";

const zero = v.optional(v.number(), 0);

const RunSchema = v.looseObject({
  at: v.number(),
  result: v.picklist(["ok", "failed", "deferred", "vanished"]),
  seconds: v.number(),
  /** Why it was not ok, in plain words. */
  cause: v.optional(v.string()),
  exit: v.optional(v.number()),
  /** Known only when its calls print JSON. */
  cost: v.optional(v.number()),
  /** How many tasks it ran, with `--tasks`. */
  tasks: v.optional(v.number()),
  log: v.optional(v.string()),
});

const JobSchema = v.looseObject({
  label: v.optional(v.string(), ""),
  /** The latest runs, oldest first. */
  runs: v.optional(v.array(RunSchema), () => []),
  /** Set while the latest firing was skipped. */
  skipped: v.optional(v.object({ at: v.number(), reason: v.string() })),
  /** Firings by local day: how many ran well, failed, and were skipped or deferred. */
  days: v.optional(v.record(v.string(), v.tuple([v.number(), v.number(), v.number()])), () => ({})),

  streak: zero,
  /** Whether this streak has had its diagnosis. */
  explained: v.optional(v.boolean(), false),
  backoff_until: zero,
  hold: v.optional(v.object({ at: v.number(), reason: v.string(), ask_file: v.string() })),
  /** Its command line could not be used. */
  broken: v.optional(v.object({ at: v.number(), message: v.string() })),
  /** The circuit that cut its last run short, and the account that the job had then. */
  cut_short: v.optional(v.object({ circuit: v.string(), account: v.string() })),
  /** Set by the holder of the job's lock. With the lock free, it is the trace of a vanished run. */
  running: v.optional(v.object({
    at: v.number(),
    pid: v.number(),
    waiting: v.optional(v.boolean(), false),
    log: v.optional(v.string()),
    told_hung: v.optional(v.boolean(), false),
  })),
  starts: v.optional(v.array(v.number()), () => []),
  start_limit_at: zero,
  then_failing: v.optional(v.boolean(), false),
  /** Failures of each open task, by the fingerprint of its text. */
  task_failures: v.optional(v.record(v.string(), v.number()), () => ({})),

  expect_every: v.optional(v.number()),
  /** Firings with no terminal, which are taken to be a scheduler's. */
  firings: zero,
  fired_at: zero,
  fires_at_weekends: v.optional(v.boolean(), false),
  /** Gaps between firings as [when it ended, seconds], each longer than all that came later. */
  gaps: v.optional(v.array(v.tuple([v.number(), v.number()])), () => []),
});

export type Run = v.InferOutput<typeof RunSchema>;
export type Job = v.InferOutput<typeof JobSchema>;

export function newJob(label: string): Job {
  return v.parse(JobSchema, { label });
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

function filesNamed({ dataDir }: Settings, name: string, label: string): JobFiles {
  const decode = (json: unknown): Job => {
    const job = v.parse(JobSchema, json);
    job.label ||= label;
    return job;
  };
  return {
    store: new Store(`${dataDir}/jobs/${name}.json`, { decode }),
    lock: `${dataDir}/locks/job-${name}.lock`,
    logs: `${dataDir}/logs/${name}`,
    snapshot: `${dataDir}/snapshots/${name}.json`,
  };
}

/** A file name for any label. Two labels never share one, even where the disk ignores case. */
export async function fileNameOf(label: string): Promise<string> {
  if (/^[a-z0-9][a-z0-9._-]*$/.test(label)) return label;
  return `${label.replace(/[^\w-]+/g, "_").slice(0, 40)}~${await fingerprint(label)}`;
}

export async function jobFiles(settings: Settings, label: string): Promise<JobFiles> {
  return filesNamed(settings, await fileNameOf(label), label);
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
  return namesIn(`${settings.dataDir}/jobs`).filter((name) => name.endsWith(".json"))
    .map((name) => {
      const files = filesNamed(settings, name.slice(0, -5), name.slice(0, -5));
      const { value: job, problem } = files.store.load();
      return { job, files, problem, active: job.running !== undefined && isLocked(files.lock) };
    });
}

/** Forgets a job's state and logs. Its history stays. */
export function forgetJob({ store, logs, snapshot }: JobFiles): void {
  for (const path of [store.path, logs, snapshot]) discard(path);
}
