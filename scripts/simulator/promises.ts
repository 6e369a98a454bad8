// What the guard promises, checked against what has really happened in a simulated week.

import { HOUR, MINUTE } from "../../lib/base/clock.ts";
import { JOB, OWN_CALL, RUN } from "../../lib/config/variables.ts";
import { type RunRow, UNFINISHED } from "../../lib/db/schema.ts";
import type { Reply } from "../bench/replay/replies.ts";
import { type Checks, titleOf } from "./checks.ts";
import type { Process } from "./computer.ts";
import { inputFor, taskListOf } from "./jobs.ts";
import { Money } from "./money.ts";
import { OneOffs } from "./one_offs.ts";
import type { Phone } from "./phone.ts";
import { checkResult } from "./results.ts";
import { WaitingPromises } from "./waiting.ts";
import {
  type Conversation,
  KEY,
  type ReceivedAlert,
  type SimulatedJob,
  type World,
} from "./world.ts";

/** How old the news of a limit may be on which money is spent. */
const FRESH_SECONDS = 2 * MINUTE;
/** Several times as many as a week starts, unless something spins. */
const MOST_PROCESSES = 6000;
/** The alerts that say that a job's work was not done. */
const BAD_NEWS =
  /FAILED|VANISHED|ENDED|GAVE UP|HELD|CHANGED|UNFINISHED|NOT FINISH|CUT|NOT DONE|CANNOT LOG IN|budget|needs you|DEGRADED/;

/** One firing by the scheduler, with the restarts that `tick` makes of it. */
interface Turn {
  job: SimulatedJob;
  at: number;
  steps: Set<string>;
  wasStopped?: boolean;
}

/** The model and account of an alert about a circuit. */
function circuitOf({ title, text }: ReceivedAlert): string | undefined {
  const model = /^circuit \w+ \S+(.*)/.exec(title)?.[1];
  return model === undefined ? undefined : `${model} ${/^Account: .*/m.exec(text)}`;
}

export class Promises {
  readonly #world: World;
  readonly #phone: Phone;
  readonly #checks: Checks;
  readonly #turns = new Map<number, Turn>();
  readonly #runs = new Map<string, RunRow>();
  readonly #stops: { label: string; at: number }[] = [];
  #seen = { news: 0, row: 0 };
  #isResetKnown = true;
  #limitedAt = -Infinity;
  readonly #money: Money;
  readonly #oneOffs: OneOffs;
  readonly waiting: WaitingPromises;

  constructor(world: World, phone: Phone, checks: Checks) {
    this.#checks = checks;
    this.#phone = phone;
    this.#world = world;
    this.#money = new Money(world);
    this.#oneOffs = new OneOffs(world, phone);
    this.waiting = new WaitingPromises(world);
  }

  get #now(): number {
    return this.#world.computer.elapsed;
  }

  // What the world tells us.

  outageEnded({ isReplaced }: { isReplaced: boolean }): void {
    // The guard cannot see an outage end behind another.
    this.#isResetKnown &&= !isReplaced;
    this.#limitedAt = this.#now;
  }

  /** On a wrong clock, the time that a limit states seems to mean another day. */
  clockJumped(): void {
    this.#isResetKnown = false;
  }

  fired(firing: Process, job: SimulatedJob, { again }: { again: boolean }): void {
    this.#world.count(again ? "restarts" : "firings");
    if (!again) return void this.#turns.set(firing.pid, { job, at: this.#now, steps: new Set() });
    this.#world.note(`${firing.pid} restarts ${job.label}`);
    const parked = this.#world.runs(UNFINISHED)
      .findLast((run) => run.job === job.label && run.live!.restarted_at !== undefined);
    const turn = this.#turns.get(parked?.live?.pid ?? 0);
    const isScript = job.shape !== "call" && job.shape !== "tasks";
    if (isScript && !job.retry && parked?.began_at !== undefined) {
      this.#world.broke("no step is done twice", `the script of ${job.label} starts from its top`);
    }
    // It also makes up for the time of a one-off job, which needs a wish only to work again.
    if (!parked && !job.isOneOff && !this.#phone.grant(job.label, "Run again")) {
      this.#world.broke("tick starts only what is parked or asked for", job.label);
    }
    this.#turns.set(firing.pid, turn ?? { job, at: this.#now, steps: new Set() });
  }

  /** A button does what the command of its name does. */
  pressed(button: string, label: string): void {
    if (button === "Resume") this.waiting.resumed(label);
    if (button === "Stop") this.#stops.push({ label, at: Infinity });
  }

  commanded(command: Process): void {
    const [name, label] = command.args;
    if (name === "resume") {
      this.#world.paused.delete(label);
      this.waiting.resumed(label);
    }
    if (name === "stop") this.#stops.push({ label, at: this.#now });
    const running = [...this.#world.computer.processes.values()]
      .filter(({ args, env }) => args[0] === "--job" && args[1] === label && !env[RUN]);
    command.status.then(({ code }) => {
      if (code !== 0) return;
      this.#world.count(name);
      if (name === "pause") this.#world.paused.add(label);
      if (name !== "stop" || this.#world.wasUnwritable) return;
      for (const { pid } of running) this.#turns.get(pid)!.wasStopped = true;
    });
  }

  #turnOf(process: Process): Turn {
    return this.#turns.get(process.pid) ?? this.#turnOf(process.parent!);
  }

  invoked(process: Process, talk: Conversation): void {
    const { id, prompt, input, job, steps } = talk;
    const run = process.env[RUN];
    this.waiting.worked(process);
    this.#world.note(`${process.pid} claude ${id.slice(0, 8)} after ${steps}: ${titleOf(talk)}`);
    this.waiting.invoked(process);
    this.#oneOffs.invoked(job, this.#turnOf(process));
    if (process.args.includes("--resume")) this.#world.count("continuations");
    if (talk.finishedIn) {
      this.#world.broke("no step is done twice", `${id} was finished, and is resumed`);
    }
    if (input !== inputFor(job, run)) {
      this.#world.broke("no input is dropped", `"${prompt}" of ${run} works on "${input}"`);
    }
  }

  refused(talk: Conversation, { error }: Reply): void {
    this.#world.note(`${talk.id.slice(0, 8)} is refused: ${error?.kind}`);
  }

  requested(process: Process, talk: Conversation): void {
    this.waiting.worked(process);
    this.#money.requested(process, talk, this.#turnOf(process));
  }

  paying(process: Process): void {
    const { computer, alerts } = this.#world;
    const job = this.#world.job(process.env[JOB]);
    const outage = this.#world.outageOf({ configDir: process.env.CLAUDE_CONFIG_DIR });
    const complain = (how: string): void =>
      this.#world.broke("money is spent only on purpose", how);
    this.#world.note(`${process.pid} is on the key`);
    this.#world.count("paid invocations");
    if (!job?.overflow || process.env[OWN_CALL]) return complain(`${process.pid} has the key`);
    this.#money.paying(process);
    if (this.#now - this.#limitedAt > FRESH_SECONDS && !outage) complain("the plan works");
    const left = outage?.trouble.endsWith("limit") ? outage.reset - computer.now : Infinity;
    if (job.isPatient && this.#isResetKnown && left > -HOUR && left < 15 * MINUTE - FRESH_SECONDS) {
      complain(`the reset is in ${left} s`);
    }
    this.#world.checksAtEnd.push(() => {
      if (alerts.some(({ title }) => title.startsWith(`job ${job.label} is PAYING`))) return;
      complain(`${job.label} has paid untold`);
    });
  }

  stepped(process: Process, talk: Conversation): void {
    const [{ job }, turn] = [talk, this.#turnOf(process)];
    const step = `step ${talk.steps} of "${talk.prompt}"`;
    this.#world.note(`${process.pid} ${job.label} takes step ${talk.steps}`);
    this.#world.count("steps");
    this.waiting.stepped(process, talk);
    if (turn.wasStopped) {
      this.#world.broke("a stopped run does nothing", `${job.label} takes ${step}`);
    }
    // An impatient script itself repeats a call that it has ended at work.
    if (turn.steps.has(step) && !job.retry && job.shape !== "impatient") {
      this.#world.broke("no step is done twice", `${job.label} repeats ${step} in one firing`);
    }
    turn.steps.add(step);
    const rival = [...this.#world.computer.processes.values()].find(({ env, command }) => {
      const other = command[0] === "/bin/claude" && !env.CLAUDE_GUARD_OWN_CALL &&
        this.#world.job(env.CLAUDE_GUARD_JOB);
      return other && other !== job && other.repo && job.repo && other.folder === job.folder;
    });
    if (rival && !this.#world.wasUnwritable) {
      this.#world.broke("runs in one repository never overlap", `${job.label} meets ${rival.pid}`);
    }
    if (job.shape !== "tasks" || talk.steps > 1 || talk.prompt.startsWith("Ask")) return;
    const done = this.#talksOf(job).find((one) =>
      one.prompt === talk.prompt && one.finishedIn && !one.isRejected
    );
    if (!done || job.retry) return;
    this.#world.checksAtEnd.push(() => {
      if (!this.#wasTold(done)) {
        this.#world.broke("no step is done twice", `"${talk.prompt}" was done`);
      }
    });
  }

  published(process: Process): void {
    this.#checkDone(this.#turnOf(process).job, process.env[RUN], "its --then runs");
  }

  alerted(alert: ReceivedAlert): void {
    const { alerts } = this.#world;
    const { title, text } = alert;
    this.#world.count("alerts");
    if (title.includes("INTERNAL ERROR")) this.#world.broke("no error of our own", text);
    const goodRun = checkResult(this.#world, alert);
    if (goodRun) this.#checkDone(this.#world.job(alert.job), goodRun, "its result is sent");
    // A crash between sending an alert and noting that, or a full disk, tells it twice.
    if (!this.#world.hasCrashed && !this.#world.wasUnwritable) {
      const circuit = circuitOf(alert);
      const before = alerts.findLast((other) => circuitOf(other) === circuit);
      const isRepeat = circuit !== undefined && before?.title === title &&
        !/same (incident|outage)|flapping/.test(text);
      if (isRepeat || alerts.some((other) => other.text === text && /GAVE UP/.test(title))) {
        this.#world.broke("every stop is told once", `"${title}" is told again`);
      }
    }
    alerts.push(alert);
  }

  // What we look for ourselves.

  #talksOf(job: SimulatedJob): Conversation[] {
    return [...this.#world.conversations.values()].filter((talk) => talk.job === job);
  }

  /** Bad news of a job is told once, and stands until a run of it has done all its work. */
  #hasBadNews(job: SimulatedJob, at: number): boolean {
    const talks = this.#talksOf(job);
    // A list may be ok though its budget left tasks for later.
    const hasSpentAll = (run: string): boolean =>
      job.shape === "tasks" &&
      talks.filter(({ runs }) => runs.has(run)).reduce((sum, { dollars }) => sum + dollars, 0) >=
        (job.budget ?? Infinity);
    const isClean = (run: string): boolean =>
      this.#runs.get(run)?.state === "ok" && !hasSpentAll(run) &&
      talks.every((talk) => !talk.runs.has(run) || talk.finishedIn);
    const since =
      talks.findLast(({ beganAt, finishedIn = "" }) => beganAt < at && isClean(finishedIn))
        ?.beganAt ?? 0;
    return this.#stops.some((stop) => stop.label === job.label && stop.at > at) ||
      this.#world.alerts.some(({ at, title }) =>
        at > since && title.startsWith(`job ${job.label}`) && BAD_NEWS.test(title)
      );
  }

  #wasTold({ job, id, beganAt, runs }: Conversation): boolean {
    // A crash leaves no trace of a run that began on a full disk.
    const isUnknown = [...runs].every((run) => !this.#runs.has(run));
    if (this.#world.wasUnwritable && this.#world.hasCrashed && isUnknown) return true;
    return this.#hasBadNews(job, beganAt) ||
      this.#world.alerts.some(({ text }) => text.includes(id));
  }

  #checkDone(job: SimulatedJob, run: string, claim: string): void {
    this.#checks.ranWell(job, run);
    const done = this.#talksOf(job).filter(({ finishedIn }) => finishedIn === run);
    const undone = job.prompts.find((prompt) => !done.some((talk) => talk.prompt === prompt));
    if (!undone) return;
    const at = this.#now;
    const complain = (): void =>
      this.#world.broke(
        "nothing is ok that was not done",
        `${job.label}: ${claim} without "${undone}"`,
      );
    // Nobody but its script sees a call that is killed as it starts.
    if (
      job.shape === "careless" && this.#world.hasCrashed &&
      !this.#talksOf(job).some((it) => it.runs.has(run) && !it.finishedIn)
    ) {
      return;
    }
    // A script that passes over a failed call is taken at its word, with an alert.
    if (job.shape !== "careless" || done.every(({ prompt }) => prompt !== job.prompts.at(-1))) {
      return complain();
    }
    this.#world.checksAtEnd.push(() =>
      this.#hasBadNews(job, Math.min(at, done[0].beganAt)) || complain()
    );
  }

  #checkTicks(job: SimulatedJob): void {
    const list = this.#world.computer.disk.text(taskListOf(job));
    for (const [, title] of list.matchAll(/^- \[x\] (.*)/gm)) {
      this.#checks.ticked(job, title);
      const isDone = this.#talksOf(job).some((talk) =>
        titleOf(talk) === title && talk.finishedIn &&
        (title.startsWith("Do") || talk.prompt.includes("replied"))
      );
      if (!isDone) this.#world.broke("nothing is ok that was not done", `"${title}" is ticked`);
    }
  }

  #changed(run: RunRow, before: RunRow | undefined): void {
    const job = this.#world.job(run.job!);
    if (
      run.began_at && !before?.began_at && this.#world.paused.has(job.label) &&
      !this.#world.wasUnwritable
    ) {
      this.#world.broke("a paused job starts no run", job.label);
    }
    if (run.live?.tree_change && !before?.live?.tree_change) this.#world.count("changed trees");
    this.waiting.changed(run, before, job);
    if (run.state === before?.state) return;
    this.#world.note(`run ${run.id} of ${job.label} is ${run.state} ${run.reason ?? ""}`);
    this.#world.count(`runs ${run.state}`);
    if (run.state === "ok") this.#checkDone(job, run.id, "a run is ok");
    if (run.state !== "vanished" && !(run.state === "deferred" && before?.state === "parked")) {
      return;
    }
    this.#world.checksAtEnd.push(() => {
      if (this.#hasBadNews(job, this.#turns.get(before?.live?.pid ?? 0)?.at ?? 0)) return;
      this.#world.broke("every stop is told once", `run ${run.id} is ${run.state}, untold`);
    });
  }

  /** After every event. */
  check(): void {
    const { computer, jobs } = this.#world;
    if (this.#seen.news !== computer.news) {
      const runs = this.#world.runs("rowid >= ? ORDER BY rowid", this.#seen.row);
      for (const run of runs) {
        this.#changed(run, this.#runs.get(run.id)), this.#runs.set(run.id, run);
      }
      this.#seen = { news: computer.news, row: runs.at(-1)?.row ?? this.#seen.row };
      this.#phone.check();
      for (const job of jobs) if (job.shape === "tasks") this.#checkTicks(job);
    }
    if (computer.started > MOST_PROCESSES) this.#world.broke("every run ends", "something spins");
    this.waiting.check();
    if (this.#world.broken) throw this.#world.broken;
  }

  checkAtEnd(): void {
    const { computer, conversations, alerts } = this.#world;
    for (const { pid } of computer.processes.values()) {
      this.#world.broke("every run ends", `process ${pid}`);
    }
    for (const { id, state } of this.#world.runs(UNFINISHED)) {
      this.#world.broke("every run ends", `run ${id} is ${state}`);
    }
    for (const check of this.#world.checksAtEnd) check();
    this.#oneOffs.checkAtEnd((label) => this.#stops.some((stop) => stop.label === label));
    this.#phone.checkAtEnd(this.#world.wasUnwritable);
    for (const talk of conversations.values()) {
      if (talk.steps === 0 || talk.finishedIn || talk.hasFailed || this.#wasTold(talk)) continue;
      const isScriptsAffair = this.#world.hasCrashed && talk.job.shape === "impatient";
      if (talk.job.retry || isScriptsAffair) continue;
      this.#world.broke("no work is dropped untold", `${talk.job.label} left ${talk.id}`);
    }
    if (this.#world.story.some((line) => line.includes(KEY))) {
      this.#world.broke("the key is secret", KEY);
    }
    const hasOpened = this.#world.rows("SELECT more FROM incidents").length > 0;
    // A crash may come between the alert and the circuit, which then has no end.
    for (const word of hasOpened ? ["OPEN", ...this.#world.hasCrashed ? [] : ["CLOSED"]] : []) {
      if (alerts.some(({ text }) => text.includes(`claude-quota-guard circuit ${word}`))) continue;
      this.#world.broke("every stop is told once", `there was no alert "circuit ${word}"`);
    }
  }
}
