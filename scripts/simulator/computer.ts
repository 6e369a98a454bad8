// A computer whose time jumps from one event to the next: its clock, processes and signals.

import { setImmediate } from "node:timers";
import type { Stream } from "../../lib/base/output.ts";
import type { Exit } from "../../lib/process/signals.ts";
import type { Random } from "../bench/random.ts";
import { Disk, type DiskUser } from "./disk.ts";

/** What a process that has been killed meets at its next system call. */
export const KILLED = new Error("This process has been killed");

const NUMBERS: Record<string, number> = { SIGHUP: 1, SIGINT: 2, SIGKILL: 9, SIGTERM: 15 };
const GRACE_SECONDS = 5;
/** A timer this short that is set again and again is a poll. */
const POLL_SECONDS = 2;
/** A poll that can find nothing new comes late, by a part of its process's age up to this. */
export const LONGEST_STRIDE = 2 * 3600;

/** Runs in a process, and gives its exit status. The guard ends its own. */
export type Program = (process: Process) => Promise<number> | number | undefined;

export interface Start {
  env: Record<string, string>;
  cwd: string;
  input?: string | ReadableStream<Uint8Array>;
  onOutput?(stream: Stream, text: string): void;
}

interface Timer {
  at: number;
  action?(): void;
}

export class Computer {
  /** The seconds since the simulation began, and what the clock shows beyond that. */
  elapsed = 0;
  offset: number;
  readonly random: Random;
  readonly disk = new Disk(() => this.milliseconds);
  readonly processes = new Map<number, Process>();
  /** What each path runs. */
  readonly programs = new Map<string, Program>();
  /** Strikes in the midst of a process, after that many more changes to the disk. */
  trap?: { changes: number; spring(process: Process): void };
  /** How often something has changed that a poll might find. */
  news = 0;
  /** How many processes there have been. */
  started = 0;
  /** Gives the body with which any server answers. */
  fetch: (from: Process, url: URL, request: RequestInit) => string = () => "";
  /** The latest first. */
  readonly #timers: Timer[] = [];
  #idle: Timer[] = [];

  constructor(random: Random, start: number) {
    this.random = random;
    this.offset = start;
  }

  get now(): number {
    return Math.floor(this.elapsed + this.offset);
  }

  get milliseconds(): number {
    return Math.floor((this.elapsed + this.offset) * 1000);
  }

  after(seconds: number, action: () => void): Timer {
    const timer = { at: this.elapsed + seconds, action };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return timer;
  }

  /** Acts at the next news, or else after this time. */
  whenIdle(seconds: number, action: () => void): void {
    this.#idle.push(this.after(seconds, action));
  }

  tell(): void {
    this.news++;
    for (const timer of this.#idle.splice(0)) {
      if (timer.action) this.after(0.5, timer.action);
      timer.action = undefined;
    }
  }

  /** Runs each event, with all that it sets off, and then `check`, until none is left. */
  async run(check: () => void): Promise<void> {
    for (let timer; (timer = this.#timers.pop());) {
      const { at, action } = timer;
      if (!action) continue;
      timer.action = undefined;
      this.elapsed = Math.max(this.elapsed, at);
      action();
      await new Promise((resolve) => setImmediate(resolve));
      check();
    }
  }

  /** Undefined if there is no such program. */
  start(command: string[], start: Start, parent?: Process): Process | undefined {
    const paths = command[0].includes("/")
      ? [command[0]]
      : start.env.PATH.split(":").map((folder) => `${folder}/${command[0]}`);
    const path = paths.find((path) => this.disk.find(path));
    const program = path && this.programs.get(this.disk.realPath(path));
    if (!program) return undefined;
    const process = new Process(this, 100 + ++this.started, command, start, parent);
    this.processes.set(process.pid, process);
    process.after(this.random.between(0.01, 0.05), async () => {
      const code = await program(process);
      if (code !== undefined) process.exit({ code, signal: null });
    });
    return process;
  }

  powerOff(): void {
    const all = [...this.processes.values()];
    for (const process of all) process.isDead = true;
    for (const process of all) process.exit({ code: 137, signal: "SIGKILL" });
  }
}

export class Process implements DiskUser {
  readonly computer: Computer;
  readonly pid: number;
  command: string[];
  readonly env: Record<string, string>;
  readonly cwd: string;
  readonly parent?: Process;
  readonly held = new Set<Disposable>();
  readonly listeners = new Map<string, () => void>();
  readonly status: Promise<Exit>;
  isDead = false;
  readonly #start: Start;
  readonly #ended = Promise.withResolvers<Exit>();
  readonly #born: number;
  readonly #timers = new Set<Timer>();
  readonly #naps = new Map<number, number>();

  constructor(computer: Computer, pid: number, command: string[], start: Start, parent?: Process) {
    [this.computer, this.pid, this.command, this.parent] = [computer, pid, command, parent];
    [this.env, this.cwd, this.#start] = [{ ...start.env }, start.cwd, start];
    [this.status, this.#born] = [this.#ended.promise, computer.elapsed];
  }

  get args(): string[] {
    return this.command.slice(1);
  }

  get input(): Start["input"] {
    return this.#start.input;
  }

  looks(): void {
    if (this.isDead) throw KILLED;
  }

  changes(): void {
    this.looks();
    const { trap } = this.computer;
    if (!trap || trap.changes-- > 0) return;
    this.computer.trap = undefined;
    trap.spring(this);
    this.looks();
  }

  tell(): void {
    this.#naps.clear();
    this.computer.tell();
  }

  print(stream: Stream, text: string): void {
    if (!this.isDead) this.#start.onOutput?.(stream, text);
  }

  after(seconds: number, action: () => void): void {
    if (this.isDead) return;
    const timer = this.computer.after(seconds, () => (this.#timers.delete(timer), action()));
    this.#timers.add(timer);
  }

  sleep(seconds: number): Promise<void> {
    return new Promise((resolve) => this.after(seconds, resolve));
  }

  /** A timer may fire late. We make use of that, or a week's polls would take minutes. */
  setTimer(seconds: number, action: () => void): void {
    const { computer } = this;
    const [naps, news] = [(this.#naps.get(seconds) ?? 0) + 1, computer.news];
    this.#naps.set(seconds, naps);
    if (seconds > POLL_SECONDS || naps <= 2) return this.after(seconds, action);
    this.after(seconds, () => {
      if (computer.news !== news) return action();
      const stride = Math.min(Math.max(30, computer.elapsed - this.#born) / 2, LONGEST_STRIDE);
      computer.whenIdle(stride, () => this.isDead || action());
    });
  }

  /** Its child gets its variables, folder and streams, but for those that are given. */
  spawn(command: string[], start: Partial<Start> = {}): Process | undefined {
    this.looks();
    this.#naps.clear();
    const inherited = { ...this.#start, env: this.env };
    return this.computer.start(command, { ...inherited, ...start }, this);
  }

  /** Becomes another program. */
  exec(command: string[], input: string): ReturnType<Program> {
    this.looks();
    [this.command, this.#start.input] = [command, input];
    return this.computer.programs.get(command[0])!(this);
  }

  isBelow(other: Process): boolean {
    return this === other || (this.parent?.isBelow(other) ?? false);
  }

  tree(): Process[] {
    return [...this.computer.processes.values()].filter((process) => process.isBelow(this));
  }

  /** What the reaper does. */
  async endTree(): Promise<void> {
    const tree = this.tree();
    for (const process of tree) process.kill("SIGTERM");
    this.computer.after(GRACE_SECONDS, () => tree.forEach((process) => process.kill("SIGKILL")));
    await Promise.all(tree.map(({ status }) => status));
  }

  kill(signal: Deno.Signal): void {
    const listener = this.listeners.get(signal);
    if (listener) this.after(0.001, listener);
    else if (signal in NUMBERS) this.exit({ code: 128 + NUMBERS[signal], signal });
  }

  exit(exit: Exit): void {
    if (!this.computer.processes.delete(this.pid)) return;
    this.isDead = true;
    for (const timer of this.#timers) timer.action = undefined;
    for (const held of this.held) held[Symbol.dispose]();
    this.tell();
    this.#ended.resolve(exit);
  }
}
