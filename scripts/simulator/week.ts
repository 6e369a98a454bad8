// One random week: jobs fire, Claude and the computer fail, and a person steps in.

import { DAY, HOUR, MINUTE } from "../../lib/base/clock.ts";
import { JOB, RUN } from "../../lib/config/variables.ts";
import { UNFINISHED } from "../../lib/db/schema.ts";
import { ALLOWANCE_SECONDS, type Trouble } from "../bench/replay/week.ts";
import { claude } from "./claude.ts";
import { KILLED, type Process, type Program } from "./computer.ts";
import { addEntry, launchOf } from "./crontab.ts";
import { GUARD } from "./guard.ts";
import { randomJob, taskListOf, variablesOf } from "./jobs.ts";
import { programsOf } from "./programs.ts";
import { Simulation } from "./simulation.ts";
import { isChange } from "./waiting.ts";
import { HOME, type ReceivedAlert, SECOND_ACCOUNT, type SimulatedJob, STATE } from "./world.ts";

const WEEK = 7 * DAY;
const ENV = { HOME, PATH: "/bin" };
const SHIM_FOLDER = `${HOME}/.local/share/claude-quota-guard/bin`;
/** Each with the least and most that it lasts. */
const OUTAGES: [Trouble, number, number][] = [
  ["5-hour limit", 5 * MINUTE, 5 * HOUR],
  ["5-hour limit", 5 * MINUTE, 5 * HOUR],
  ["weekly limit", 8 * HOUR, 2 * DAY],
  ["Opus limit", HOUR, DAY],
  ["expired login", 10 * MINUTE, 12 * HOUR],
  ["network blip", 5, 20 * MINUTE],
];
/** Too short to pay for, over while a call pays, and long enough for several firings to pay. */
const LIMITS_FOR_KEY: typeof OUTAGES = [
  ["5-hour limit", 5 * MINUTE, 30 * MINUTE],
  ["5-hour limit", 30 * MINUTE, HOUR],
  ["weekly limit", DAY, 3 * DAY],
];

function install(world: Simulation, guard: Program): void {
  const { computer: { disk, programs }, random } = world;
  const others = { ...programsOf(world), claude: (process: Process) => claude(world, process) };
  for (const [name, program] of Object.entries(others)) {
    disk.append(`/bin/${name}`, "");
    programs.set(`/bin/${name}`, program);
  }
  disk.append(GUARD, "the guard");
  programs.set(GUARD, guard);
  disk.makeFolder(SHIM_FOLDER);
  disk.create(`${SHIM_FOLDER}/claude`, { target: GUARD });
  for (const folder of ["/tmp", `${HOME}/shop/.git`, `${HOME}/blog`]) disk.makeFolder(folder);
  const config = [
    'webhook_url = "http://ntfy.invalid/alerts"',
    'overflow_key_command = "show-key"',
    `overflow_monthly_usd = ${world.monthlyCap}`,
    `replies = ${world.chance(0.5)}`,
    `probe_seconds = ${random.pick([900, 3600])}`,
    world.chance(0.2) ? 'fallback_model = "sonnet"' : "",
  ];
  disk.append(`${HOME}/.config/claude-quota-guard/config.toml`, config.join("\n"));
  world.computer.fetch = (...request) => world.phone.serve(...request);
}

class Week {
  readonly #world: Simulation;
  #tickPlans = 0;
  #tickedAt = 0;
  #tickWasKilled = false;
  #tasks = 0;
  #edits = 0;

  constructor(world: Simulation) {
    this.#world = world;
  }

  plan(): void {
    const { random, computer, jobs } = this.#world;
    const days = random.shuffled([0, 1, 2, 3, 4, 5, 6]).slice(0, random.pick([2, 3, 4]));
    const firings = ["alpha", "bravo", "charlie"].slice(0, random.pick([1, 1, 2, 2, 3]))
      .flatMap((label) => {
        const job = randomJob(this.#world, label);
        const hours = [
          random.between(1, 4),
          ...this.#world.chance(0.2) ? [random.between(4, 9)] : [],
        ];
        jobs.push(job);
        if (job.repo) computer.disk.makeFolder(`${job.folder}/.git`);
        if (job.shape === "tasks") this.#addTasks(job);
        this.#world.note(`job ${label} in ${job.folder}: ${job.words.join(" ")}`);
        const times = days.flatMap((day) => hours.map((hour) => day * DAY + hour * HOUR));
        if (job.isOneOff) return this.#planOneOff(job, times).map((at) => ({ job, at }));
        addEntry(this.#world, job);
        return times.map((at) => ({ job, at }));
      });
    for (const { job, at } of firings) computer.after(at, () => this.#fire(job));
    // Trouble that meets no run teaches nothing, so it comes close to firings.
    for (let outages = random.pick([1, 2, 3]); outages > 0; outages--) {
      const { job, at } = random.pick(firings);
      const start = at + random.between(-10 * MINUTE, job.steps * job.stepMinutes * MINUTE / 2);
      const seconds = this.#planOutage(start, job);
      if (this.#world.chance(0.3)) {
        computer.after(start + random.between(0, seconds), () => this.#edit(job));
      }
      if (this.#world.theme === "budget") {
        computer.after(start + random.between(seconds / 2, seconds), () => this.#reboot());
      }
      for (let mishaps = random.pick([0, 1, 1, 2, 3]); mishaps > 0; mishaps--) {
        const when = random.pick([
          at - 1,
          start + random.between(0, 20 * MINUTE),
          start + random.between(0, seconds),
          start + random.between(0, seconds),
          start + seconds + random.between(0, 20 * MINUTE),
        ]);
        computer.after(when, () => this.#mishap(this.#world.chance(0.7) ? job : random.pick(jobs)));
      }
    }
    // A press may start an endless job again, long after its last firing.
    for (const day of [8, 12, 20, 26]) computer.after(day * DAY, () => this.#stopEndlessJobs());
    // A call shows any outage to be over, and a last tick ends what is parked and sends the rest.
    computer.after(WEEK + 20 * DAY, () => {
      computer.trap = undefined;
      const calls = [{}, { CLAUDE_CONFIG_DIR: SECOND_ACCOUNT }]
        .map((variables) =>
          this.#guard(["-p", "Hello"], HOME, variables as Record<string, string>)
        );
      Promise.all(calls.map(({ status }) => status)).then(() => this.#guard(["tick"]));
    });
    // That tick may act on an old press, and start one once more.
    computer.after(WEEK + 20.5 * DAY, () => this.#stopEndlessJobs());
    computer.after(WEEK + 21 * DAY, () => this.#world.promises.checkAtEnd());
  }

  /** Schedules it for the first of these times, and gives those at which trouble is to come. */
  #planOneOff(job: SimulatedJob, [time, ...others]: number[]): number[] {
    const { computer, random } = this.#world;
    const at = Math.ceil(time / MINUTE) * MINUTE;
    const args = ["schedule", job.label, "--yes", "--scheduler=cron"];
    const words = [`--at=+${at / MINUTE}m`, ...job.words];
    this.#guard([...args, ...words], job.folder, variablesOf(job));
    // No scheduler knows the year, so its entry also fires when it is not due.
    for (const stray of [...others, at + random.between(0, 3 * HOUR)]) {
      computer.after(stray, () => this.#fire(job));
    }
    return [at];
  }

  #guard(args: string[], cwd = HOME, variables: Record<string, string> = {}): Process {
    const { computer } = this.#world;
    const onOutput = (_: string, text: string): void => {
      this.#world.note(`${process.pid} > ${text.trimEnd()}`);
      if (text.includes("Internal error")) this.#world.broke("no error of our own", text);
    };
    const process: Process = computer.start([GUARD, ...args], {
      env: { ...ENV, ...variables },
      cwd,
      onOutput,
    })!;
    this.#world.note(`${process.pid} $ ${args.slice(0, 2).join(" ")}`);
    return process;
  }

  #fire(job: SimulatedJob): void {
    const launch = launchOf(this.#world, job);
    if (!launch) return;
    // The computer sleeps through it.
    if (job.isOneOff && this.#world.chance(0.3)) return this.#planTicks();
    if (job.shape === "tasks" && this.#world.chance(0.6)) this.#addTasks(job);
    const firing = this.#guard(launch.command.slice(1), launch.folder, launch.env);
    this.#world.promises.fired(firing, job, { again: false });
    firing.status.then(() => this.#planTicks());
  }

  #addTasks(job: SimulatedJob): void {
    for (let left = this.#world.random.pick([1, 2]); left > 0; left--) {
      const verb = this.#world.chance(0.2) ? "Ask about" : "Do";
      this.#world.computer.disk.append(taskListOf(job), `- [ ] ${verb} item ${++this.#tasks}\n`);
    }
  }

  /** Of a real computer's 2,016 ticks a week, only those that may have something to do. */
  #planTicks(): void {
    const { computer, random } = this.#world;
    const plan = ++this.#tickPlans;
    for (const seconds of [random.between(1, 5 * MINUTE), 11 * MINUTE, 3 * HOUR, 9 * HOUR]) {
      computer.after(seconds, () => {
        if (plan !== this.#tickPlans || computer.elapsed - this.#tickedAt < 5 * MINUTE) return;
        const runs = this.#world.runs(UNFINISHED).filter(({ live }) => !live!.stranded);
        const isAbandoned = runs.some(({ live }) => !computer.processes.has(live!.pid));
        const hasOneOff = this.#world.jobs.some((job) =>
          job.isOneOff && launchOf(this.#world, job)
        );
        const hasWork = isAbandoned || hasOneOff || this.#world.phone.hasUnread;
        if (!hasWork && !this.#tickWasKilled) return;
        this.#tickedAt = computer.elapsed;
        this.#guard(["tick"]).status.then(({ signal }) => this.#tickWasKilled = Boolean(signal));
      });
    }
  }

  #stir(what: string): void {
    this.#world.note(what.toUpperCase());
    this.#world.promises.waiting.stirred();
    this.#planTicks();
  }

  /** Gives how long it lasts. */
  #planOutage(start: number, near: SimulatedJob): number {
    const { random, computer } = this.#world;
    const [trouble, least, most] = random.pick(
      this.#world.theme === "key" ? LIMITS_FOR_KEY : OUTAGES,
    );
    const seconds = random.between(least, most);
    // It may end early, as when credits are bought, or late.
    const stated = seconds + random.pick([0, 0, 0, seconds, -Math.min(seconds, 10 * MINUTE)]);
    const configDir = this.#world.chance(0.8)
      ? near.configDir
      : random.pick([undefined, SECOND_ACCOUNT]);
    const flaps = this.#world.chance(0.15) ? 4 : 0;
    const hasAllowance = trouble === "5-hour limit" && this.#world.chance(0.5);
    const set = (at: number, isOn: boolean): unknown =>
      computer.after(at, () => {
        const reset = computer.now + Math.round(Math.max(0, start + stated - at));
        if (this.#world.outage) this.#world.promises.outageEnded({ isReplaced: isOn });
        const allowanceEnd = hasAllowance ? computer.now + ALLOWANCE_SECONDS : undefined;
        this.#world.outage = isOn
          ? { trouble, reset, oldWording: false, allowanceEnd, configDir }
          : undefined;
        if (trouble === "weekly limit") this.#world.quota.upset();
        this.#stir(isOn ? `${trouble} begins in ${configDir ?? "~/.claude"}` : `${trouble} ends`);
      });
    for (let flap = 0; flap <= flaps; flap++) {
      const from = flap === 0 ? start : start + seconds + (flap * 2 - 1) * 4 * MINUTE;
      set(from, true);
      set(start + seconds + flap * 8 * MINUTE, false);
    }
    return seconds;
  }

  #mishap(job: SimulatedJob): void {
    const world = this.#world;
    const { random, computer } = world;
    const reboot = (): void => (computer.powerOff(), this.#stir("reboot"), world.crashed());
    const kill = (process: Process | undefined, signal: Deno.Signal): void => {
      process?.kill(signal);
      this.#stir(`${signal} for ${process?.pid}`);
      world.crashed();
    };
    const ofJob = (): Process | undefined =>
      random.pick(
        [...computer.processes.values()].filter(({ env, args }) =>
          (env[JOB] === job.label && env[RUN]) || args[1] === job.label
        ),
      );
    random.pick([
      reboot,
      reboot,
      () => this.#setTrap(reboot),
      () => this.#setTrap((process) => kill(process, "SIGKILL")),
      () => kill(ofJob(), random.pick(["SIGKILL", "SIGTERM"])),
      () => {
        for (const process of [...computer.processes.values()]) process.kill("SIGTERM");
        world.crashed();
        this.#stir("shutdown");
        computer.after(random.pick([0.05, 10]), reboot);
      },
      () => {
        computer.disk.full = random.pick([[STATE], [STATE], [STATE, "/tmp"]]);
        this.#stir(`full: ${computer.disk.full}`);
        world.wasUnwritable = true;
        world.count("full disks");
        computer.after(random.between(MINUTE, 6 * HOUR), () => {
          computer.disk.full = [];
          computer.tell();
          this.#stir("the disk has room");
        });
      },
      () => {
        const seconds = Math.round(
          random.pick([-HOUR, -30, HOUR, 9 * HOUR]) * random.between(1, 2),
        );
        computer.offset += seconds;
        world.promises.clockJumped();
        world.quota.upset();
        this.#stir(`the clock jumps by ${seconds} s`);
      },
      () => this.#lockDatabase(random.between(1, 20)),
      () => this.#lockDatabase(random.between(1, 20)),
      () => {
        world.wasUnwritable = true;
        this.#lockDatabase(random.between(MINUTE, 3 * HOUR));
      },
      () => this.#person(["stop", job.label]),
      () => {
        this.#person(["pause", job.label]);
        computer.after(random.between(HOUR, 2 * DAY), () => this.#person(["resume", job.label]));
      },
    ])();
  }

  #lockDatabase(seconds: number): void {
    const { computer } = this.#world;
    computer.disk.readers++;
    this.#world.count("locks");
    this.#stir(`a reader holds the database for ${Math.ceil(seconds)} s`);
    computer.after(seconds, () => {
      computer.disk.readers--;
      computer.tell();
      this.#stir("the reader has gone");
    });
  }

  /** The person begins a file of their own where a job works, and perhaps deletes it later. */
  #edit({ folder }: SimulatedJob): void {
    const { computer, random, promises } = this.#world;
    const path = `${folder}/notes-${++this.#edits}.mine`;
    if (!computer.disk.find(`${folder}/.git`)) return;
    computer.disk.append(path, "An idea\n");
    this.#world.note(`THE PERSON WRITES ${path}`);
    promises.waiting.edited(folder, path);
    if (this.#world.chance(0.5)) return;
    computer.after(random.between(MINUTE, DAY), () => computer.disk.remove(path));
  }

  #stopEndlessJobs(): void {
    const unfinished = this.#world.runs(UNFINISHED);
    for (const { label, shape } of this.#world.jobs) {
      if (shape !== "endless" || unfinished.every(({ job }) => job !== label)) continue;
      this.#world.count("endless runs");
      this.#person(["stop", label]);
    }
  }

  #person(args: string[]): void {
    const process = this.#guard(args);
    this.#world.promises.commanded(process);
    if (args[0] === "pause" || args[0] === "resume") this.#world.phone.typed(args[0], args[1]);
    process.status.then(() => this.#stir(`${args[0]} is over`));
  }

  /** The person deals with most alerts that need it, from a phone or a shell. */
  react(alert: ReceivedAlert): void {
    const { random, computer, phone } = this.#world;
    const { buttons, job, question, title } = alert;
    const isHold = title.endsWith("HELD");
    if (
      !(isHold || isChange(title) || question || buttons.length > 0) || this.#world.chance(0.25)
    ) return;
    const press = (): void => {
      phone.press(alert, random.pick(buttons));
      this.#stir("pressed");
      if (this.#world.chance(0.3)) this.#setTrap(() => this.#reboot());
    };
    computer.after(random.between(MINUTE, random.pick([HOUR, DAY])), () => {
      if (isHold) this.#tidy(this.#world.job(job));
      if (buttons.length > 0 && this.#world.chance(0.8)) press();
      else if (isHold) this.#person(["resume", job]);
      else if (isChange(title)) this.#person([random.pick(["resume", "stop"]), job]);
      else if (question) {
        this.#person(["answer", question, "Sure"]);
        phone.answered(question, { job, reply: "Sure", isSure: true });
      }
      // Once more, when it has been dealt with, or is too old.
      if (buttons.length > 0 && this.#world.chance(0.4)) {
        computer.after(random.pick([20 * MINUTE, DAY, 3 * DAY, 8.5 * DAY]), press);
      }
    });
  }

  #tidy({ folder }: SimulatedJob): void {
    const { disk } = this.#world.computer;
    for (const name of disk.inode(folder).names!) {
      if (name.endsWith(".work")) disk.remove(`${folder}/${name}`);
    }
  }

  #setTrap(spring: (process: Process) => void): void {
    const { computer, random } = this.#world;
    computer.trap = { changes: Math.floor(random.between(0, 60)), spring };
  }

  #reboot(): void {
    this.#world.computer.powerOff();
    this.#world.crashed();
    this.#stir("reboot");
  }
}

export interface Played {
  world: Simulation;
  failure?: Error;
}

export async function playWeek(guard: Program, seed: number): Promise<Played> {
  const world = new Simulation(seed);
  const week = new Week(world);
  let failure: Error | undefined;
  function onRejection(event: PromiseRejectionEvent): void {
    event.preventDefault();
    if (event.reason !== KILLED) failure ??= event.reason;
  }
  addEventListener("unhandledrejection", onRejection);
  try {
    install(world, guard);
    world.phone.onAlert = (alert) => {
      world.promises.alerted(alert);
      week.react(alert);
    };
    world.phone.onPress = (button, job) => world.promises.pressed(button, job);
    week.plan();
    await world.computer.run(() => {
      if (failure) throw failure;
      world.promises.check();
    });
  } catch (error) {
    failure = error as Error;
  }
  world.computer.powerOff();
  await new Promise((resolve) => setTimeout(resolve));
  removeEventListener("unhandledrejection", onRejection);
  for (const { sql } of world.computer.disk.databases) sql.close();
  return { world, failure };
}
