// One simulated user's computer, jobs and conversations, and what has really happened to them.

import { statePaths } from "../../lib/config/paths.ts";
import type { Job, RunRow } from "../../lib/db/schema.ts";
import { Random } from "../bench/random.ts";
import type { Incident } from "../bench/replay/week.ts";
import { Computer, type Process } from "./computer.ts";
import { WeeklyQuota } from "./quota.ts";

export const HOME = "/home/me";
export const STATE = `${HOME}/.claude/state`;
/** The config folder of the person's second account. */
export const SECOND_ACCOUNT = `${HOME}/.claude-work`;
export const PATHS = statePaths(STATE);
export const REQUEST_DOLLARS = 0.25;
export const KEY = `sk-ant-api03-${"k".repeat(40)}`;
/** Monday 2027-01-04, 00:00 UTC. */
const START = 1799020800;

export interface SimulatedJob {
  label: string;
  /** What its command is: see `SCRIPTS` in programs.ts. */
  shape: "call" | "tasks" | "script" | "careless" | "fan-out" | "loop" | "impatient" | "endless";
  folder: string;
  /** Its account's config folder, unless that is the usual one. */
  configDir?: string;
  /** Whether its script calls claude by its full path, around the shim. */
  goesAround: boolean;
  spare: boolean;
  notify: boolean;
  /** Whether it is scheduled with --at. */
  isOneOff: boolean;
  /** The words after its label. */
  words: string[];
  /** What a run must have had Claude do. None for a task list. */
  prompts: string[];
  callFlags: string[];
  /** Whether its script feeds its calls something new in each run. */
  hasFreshInput: boolean;
  steps: number;
  stepMinutes: number;
  failureRate: number;
  /** Absent if it has no --check. */
  checkFailureRate?: number;
  retry: boolean;
  repo: boolean;
  budget?: number;
  overflow?: number;
  /** Whether a call of it may wait for days. */
  isPatient: boolean;
}

export interface Conversation {
  id: string;
  job: SimulatedJob;
  prompt: string;
  input: string;
  steps: number;
  dollars: number;
  /** The part of that which was paid on the key. */
  paid: number;
  beganAt: number;
  /** The ids of the runs that have worked on it. */
  runs: Set<string>;
  finishedIn?: string;
  /** It ended by a fault of its own. */
  hasFailed?: boolean;
  /** It was finished, but its check has not passed or its last words were read as NOT DONE. */
  isRejected?: boolean;
}

export interface PhoneButton {
  label: string;
  /** Its token. */
  body: string;
}

export class BrokenPromise extends Error {
  readonly promise: string;

  constructor(promise: string, how: string) {
    super(`${promise}: ${how}`);
    this.promise = promise;
  }
}

export interface ReceivedAlert {
  at: number;
  title: string;
  text: string;
  buttons: PhoneButton[];
  /** What it is about: a job, and the number of its question or the time of its hold. */
  job: string;
  question?: string;
  hold?: number;
}

export interface Outage
  extends Pick<Incident, "trouble" | "reset" | "oldWording" | "allowanceEnd"> {
  /** The account that it stops. A network blip stops both. */
  configDir?: string;
}

export class World {
  readonly random: Random;
  readonly computer: Computer;
  readonly jobs: SimulatedJob[] = [];
  readonly conversations = new Map<string, Conversation>();
  readonly alerts: ReceivedAlert[] = [];
  /** All that has happened, for whoever looks into a failure. */
  readonly story: string[] = [];
  crontab = "";
  outage?: Outage;
  readonly quota: WeeklyQuota;
  readonly monthlyCap: number;
  /** Some weeks lean towards what chance seldom brings together: paying, or a budget and a reboot. */
  readonly theme?: "key" | "budget";
  /** The jobs that the person has paused. */
  readonly paused = new Set<string>();
  /** Whether a process has been killed, and whether the guard's state has been unwritable for long. */
  hasCrashed = false;
  wasUnwritable = false;
  /** How often each thing has happened, which shows what the weeks have covered. */
  readonly counts: Record<string, number> = {};
  /** The first promise that the guard has broken. */
  broken?: BrokenPromise;
  /** What must hold once all alerts have been sent. */
  readonly checksAtEnd: (() => void)[] = [];

  constructor(seed: number) {
    this.random = new Random(Math.imul(seed, 0x9e3779b1));
    this.computer = new Computer(this.random, START);
    this.quota = new WeeklyQuota(this.computer);
    this.monthlyCap = this.random.pick([1, 2.6, 20]);
    if (this.chance(0.3)) this.theme = this.random.pick(["key", "key", "budget"] as const);
  }

  chance(probability: number): boolean {
    return this.random.between(0, 1) < probability;
  }

  note(line: string): void {
    const time = new Date(this.computer.milliseconds).toISOString().slice(5, 19);
    this.story.push(`${time} ${line}`);
  }

  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** It is not thrown, since the guard would catch it. */
  broke(promise: string, how: string): void {
    this.note(`BROKEN ${promise}: ${how}`);
    this.broken ??= new BrokenPromise(promise, how);
  }

  crashed(): void {
    this.hasCrashed = true;
    this.count("crashes");
  }

  /** The outage that stops the account in this config folder now, if one does. */
  outageOf({ configDir }: { configDir?: string }): Outage | undefined {
    const { outage } = this;
    return outage?.trouble === "network blip" || outage?.configDir === configDir
      ? outage
      : undefined;
  }

  job(label: string): SimulatedJob {
    return this.jobs.find((job) => job.label === label)!;
  }

  /** The agent has answered, and has committed and pushed its work. */
  finish(process: Process, talk: Conversation): void {
    talk.finishedIn = process.env.CLAUDE_GUARD_RUN;
    this.note(`${process.pid} finishes ${talk.id.slice(0, 8)}`);
    const work = `${talk.job.folder}/${talk.id}.work`;
    if (this.computer.disk.find(work)) this.computer.disk.remove(work);
  }

  /** The guard's own rows. */
  rows<Row>(query: string, ...values: (number | string)[]): Row[] {
    const database = this.computer.disk.find(PATHS.database)?.database;
    if (!database?.prepare("SELECT 1 FROM sqlite_master").get()) return [];
    return database.prepare(query).all(...values)
      .map((columns) => Object.assign(JSON.parse(columns.more as string), columns));
  }

  runs(clause: string, ...values: (number | string)[]): (RunRow & { row: number })[] {
    return this.rows(`SELECT rowid AS row, * FROM runs WHERE ${clause}`, ...values);
  }

  /** Whether a job is held or paused. A crash may leave that in the database's copy alone. */
  isStopped(label: string): boolean {
    const { disk } = this.computer;
    const { jobs = [] } = JSON.parse(disk.find(PATHS.holds) && disk.text(PATHS.holds) || "{}");
    return [this.storedJob(label), ...jobs].some((job) =>
      job?.label === label && (job.hold || job.paused)
    );
  }

  storedJob(label: string): Job | undefined {
    return this.rows<Job>("SELECT * FROM jobs WHERE label = ?", label)[0];
  }
}
