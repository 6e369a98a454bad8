// The promises about waiting: no run waits once it could work, none goes on over the person's
// changes, spare work leaves a scarce quota alone, and a passing lock changes no result.

import { MINUTE } from "../../lib/base/clock.ts";
import { QUOTA } from "../../lib/circuit/state.ts";
import { RUN } from "../../lib/config/variables.ts";
import {
  EARLIER_RUN,
  REPO_BUSY,
  type RunRow,
  TREE_CHANGED,
  UNFINISHED,
  type UnfinishedRow,
} from "../../lib/db/schema.ts";
import { hasOpenCircuit } from "../bench/replay/agent/setup.ts";
import { LONGEST_STRIDE, type Process } from "./computer.ts";
import { type Conversation, PATHS, type SimulatedJob, type World } from "./world.ts";

/** A waiter needs a few looks to go on, and each may come late. */
const PATIENCE = 5 * LONGEST_STRIDE;

/** A change that the person made in a folder while a run there waited for an outage. */
interface Edit {
  path: string;
  run: string;
  label: string;
}

export function isChange(title: string): boolean {
  return title.endsWith("its work tree has CHANGED");
}

export class WaitingPromises {
  readonly #world: World;
  /** Since when each unfinished run has done nothing, with no cause. */
  readonly #idleSince = new Map<string, number>();
  #edits: Edit[] = [];
  #stirs = 0;
  /** The config folders of the accounts that have had an outage. */
  readonly #troubled = new Set<string | undefined>();
  /** Most events are polls, which change no run. */
  #read?: { news: number; runs: UnfinishedRow[] };

  constructor(world: World) {
    this.#world = world;
  }

  #unfinished(): UnfinishedRow[] {
    const { news } = this.#world.computer;
    if (this.#read?.news !== news) {
      const runs = this.#world.runs(UNFINISHED).filter((run) => run.live !== undefined);
      this.#read = { news, runs };
    }
    return this.#read.runs;
  }

  /** Something has happened to the computer or to Claude, which every run may need time to notice. */
  stirred(): void {
    this.#idleSince.clear();
    this.#stirs++;
    if (this.#world.outage) this.#troubled.add(this.#world.outage.configDir);
  }

  /** Claude exits 0 after it, and the guard must still know of the limit a minute later. */
  wrappedUp({ job }: Conversation): void {
    const world = this.#world;
    const { computer } = world;
    const stirs = this.#stirs;
    // A call around the shim is judged only when its script ends.
    if (job.goesAround) return;
    computer.after(MINUTE, () => {
      const isLimited = (world.outageOf(job)?.reset ?? 0) > computer.now;
      if (!isLimited || stirs !== this.#stirs || world.wasUnwritable) return;
      const circuits = computer.disk.find(PATHS.circuit) && computer.disk.text(PATHS.circuit);
      if (circuits && hasOpenCircuit(circuits, computer.now)) return;
      world.broke("a wrap-up counts as a limit", job.label);
    });
  }

  /** Only a run's own work shows that it is not stuck. */
  worked({ env }: Process): void {
    this.#idleSince.delete(env[RUN]);
  }

  /** Without its row, `stop` would find nothing. */
  invoked({ env }: Process): void {
    const world = this.#world;
    if (world.wasUnwritable || world.runs("id = ?", env[RUN]).length > 0) return;
    world.broke("a passing lock changes no result", `run ${env[RUN]} works with no record`);
  }

  edited(folder: string, path: string): void {
    const world = this.#world;
    for (const { id, job: label = "", began_at, live } of this.#unfinished()) {
      const job = world.job(label);
      // It must have had time to note how it left the folder.
      const hasSettled = world.computer.now - (live.waiting_since ?? Infinity) > 60;
      const isStopped = live.blocker?.circuit && world.outageOf(job);
      if (job.folder !== folder || began_at === undefined || !hasSettled || !isStopped) continue;
      world.count("edits during a wait");
      this.#edits.push({ path, run: id, label });
    }
  }

  /** The person has told a job to go on, whatever has changed. */
  resumed(label: string): void {
    this.#edits = this.#edits.filter((edit) => edit.label !== label);
  }

  stepped({ env }: Process, { job, steps }: Conversation): void {
    const world = this.#world;
    const isSingleCall = job.shape === "call" || job.shape === "tasks";
    for (const { path, run } of this.#edits) {
      if (run !== env[RUN] || !world.computer.disk.find(path)) continue;
      // A single call that has written nothing yet may start in whatever it finds.
      if (isSingleCall && steps === 1) this.resumed(job.label);
      else world.broke("no run goes on over the person's changes", `${job.label} meets ${path}`);
    }
  }

  changed(run: RunRow, before: RunRow | undefined, job: SimulatedJob): void {
    const world = this.#world;
    const hasBegun = run.began_at !== undefined && before?.began_at === undefined;
    if (hasBegun && job.spare && world.quota.isKnownToBeScarce(job) && !world.hasCrashed) {
      world.broke("spare work leaves a scarce quota alone", job.label);
    }
    const isLimited = (run.live?.blocker?.reason ?? run.reason) === QUOTA;
    if (isLimited && !this.#troubled.has(job.configDir)) {
      world.broke("a limit stops only its own account", job.label);
    }
    const hasCause = world.hasCrashed || world.wasUnwritable;
    if (run.state === "vanished" && !hasCause) {
      world.broke("a passing lock changes no result", `run ${run.id} has vanished`);
    }
    if (run.reason?.includes("no room to note it") && !hasCause) {
      world.broke("a passing lock changes no result", `run ${run.id}: ${run.reason}`);
    }
  }

  /** Whether an earlier run has not yet had the time that lay between the two firings. */
  #isOwedTime(other: UnfinishedRow, run: UnfinishedRow): boolean {
    const { now } = this.#world.computer;
    const waited = (other.waited ?? 0) + now - (other.live.waiting_since ?? now);
    return other.at <= run.at && now - waited < run.at;
  }

  #hasCause(run: UnfinishedRow, others: UnfinishedRow[]): boolean {
    const world = this.#world;
    const { computer } = world;
    const job = world.job(run.job ?? "");
    const { blocker, stranded, pid } = run.live;
    if (world.outageOf(job) || computer.disk.isTroubled) return true;
    if (run.state === "parked" && (stranded || world.isStopped(job.label))) return true;
    // A later run of its job works or waits, and any of that run's calls may still continue it.
    const hasSuccessor = others.some((other) => other.job === run.job && other.state !== "parked");
    if (run.state === "parked" && hasSuccessor) return true;
    // Its process has gone, and the next tick finds that.
    if (run.state !== "parked" && !computer.processes.has(pid)) return true;
    // Its script sleeps for hours between two calls, and also after one that was refused.
    if (run.state === "running" && job.shape === "endless") return true;
    const neighbours = others.filter((other) => world.job(other.job ?? "").folder === job.folder);
    // A parked run keeps the blocker of its outage when its work tree changes.
    switch (run.live.tree_change ? TREE_CHANGED : blocker?.reason) {
      case "no-spare":
        return !world.quota.isAmple();
      case REPO_BUSY:
        return neighbours.some((other) => other.began_at !== undefined);
      case EARLIER_RUN:
        return neighbours.some((other) => this.#isOwedTime(other, run));
      case TREE_CHANGED:
        return world.alerts.some(({ job: label, title }) => label === job.label && isChange(title));
      default:
        return false;
    }
  }

  check(): void {
    const { elapsed } = this.#world.computer;
    const runs = this.#unfinished();
    for (const run of runs) {
      if (this.#hasCause(run, runs.filter((other) => other !== run))) {
        this.#idleSince.delete(run.id);
        continue;
      }
      const since = this.#idleSince.get(run.id) ?? elapsed;
      this.#idleSince.set(run.id, since);
      if (elapsed - since <= PATIENCE) continue;
      const how = `${run.id} of ${run.job} is ${run.state}, for ${run.live.blocker?.reason}`;
      this.#world.broke("no run waits once it could work", how);
    }
  }
}
