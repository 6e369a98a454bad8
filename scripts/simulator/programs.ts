// The programs that a simulated computer has beside claude and the guard: the jobs' scripts, a
// shell and git.

import { HOUR, MINUTE } from "../../lib/base/clock.ts";
import { attempt } from "../../lib/base/errors.ts";
import { JOB, RUN } from "../../lib/config/variables.ts";
import { WORDS_SCRIPT } from "../../lib/process/arguments_of.ts";
import { OPEN_FILES_SCRIPT } from "../../lib/process/shell_scripts.ts";
import { readLine } from "../../lib/schedule/cron.ts";
import { inputOf } from "./claude.ts";
import type { Process, Program } from "./computer.ts";
import { crontab } from "./crontab.ts";
import { inputFor, TASK_CODE } from "./jobs.ts";
import type { Simulation } from "./simulation.ts";
import { KEY, type SimulatedJob } from "./world.ts";

function call(job: SimulatedJob, script: Process, prompt: string): Process {
  const input = inputFor(job, script.env[RUN]);
  return script.spawn([job.goesAround ? "/bin/claude" : "claude", "-p", prompt, ...job.callFlags], {
    input,
  })!;
}

async function statusOf(job: SimulatedJob, script: Process, prompt: string): Promise<number> {
  return (await call(job, script, prompt).status).code;
}

const SCRIPTS: Record<string, (job: SimulatedJob, script: Process) => Promise<number>> = {
  /** With `set -e`. */
  async script(job, script) {
    for (const prompt of job.prompts) {
      const code = await statusOf(job, script, prompt);
      if (code !== 0) return code;
    }
    return 0;
  },
  async careless(job, script) {
    for (const prompt of job.prompts) await statusOf(job, script, prompt);
    return 0;
  },
  async "fan-out"(job, script) {
    return Math.max(...await Promise.all(job.prompts.map((one) => statusOf(job, script, one))));
  },
  /** It spins on refusals. */
  async loop(job, script) {
    for (const prompt of job.prompts) {
      let code: number;
      while ((code = await statusOf(job, script, prompt)) === 75);
      if (code !== 0) return code;
    }
    return 0;
  },
  /** `while true; do claude …; sleep …; done` */
  async endless(job, script) {
    for (let round = 1;; round++) {
      await statusOf(job, script, `Round ${round}`);
      await script.sleep(script.computer.random.between(4 * HOUR, 8 * HOUR));
    }
  },
  /** `timeout 3h claude … || claude …` */
  async impatient(job, script) {
    const first = call(job, script, job.prompts[0]);
    script.after(180 * MINUTE, () => first.kill("SIGTERM"));
    const { code } = await first.status;
    return code === 143 ? await statusOf(job, script, job.prompts[0]) : code;
  },
};

/** It knows the few kinds of code that it is ever given. */
function shell(world: Simulation, process: Process): ReturnType<Program> {
  const [, code, target, link] = process.args;
  if (code.includes("ln -s")) {
    return attempt(() => world.computer.disk.create(link, { target })) ? 0 : 1;
  }
  // Its scripts are functions, and have no file that could be rewritten.
  if (code === OPEN_FILES_SCRIPT) return 0;
  if (code === WORDS_SCRIPT) {
    const words = ["claude", ...world.computer.processes.get(Number(target))?.args ?? []];
    process.print("stdout", words.map((word) => `${word}\0`).join(""));
    return 0;
  }
  if (code === "show-key") return world.chance(0.05) ? 1 : (process.print("stdout", KEY), 0);
  if (code === "publish") return world.promises.published(process), 0;
  if (code === "verify") return world.checks.check(process);
  if (code === TASK_CODE) {
    const job = world.job(process.env[JOB]);
    return statusOf(job, process, process.env.CLAUDE_GUARD_TASK);
  }
  const { command, folder, env } = readLine(`* * * * * ${code}`).launch!;
  const firing: Process = process.spawn(command, {
    cwd: folder,
    env: { ...process.env, ...env },
    onOutput: (_, text) => world.note(`${firing.pid} > ${text.trimEnd()}`),
  })!;
  world.promises.fired(firing, world.job(command[2]), { again: true });
  return firing.status.then(({ code }) => code);
}

/** `bash -p -c CODE bash COMMAND…` takes the key from the first line of its input. */
async function handOverKey(process: Process): Promise<number> {
  const input = (await inputOf(process)).slice(KEY.length + 1);
  return (await process.exec(process.args.slice(4), input))!;
}

/** In its repositories, work that is not finished is an untracked file, the person's too. */
function git({ computer: { disk } }: Simulation, process: Process): number {
  const [, , root, command, first] = process.args;
  const unfinished = [...disk.inode(root).names!].filter((name) => /\.(work|mine)$/.test(name))
    .sort();
  const answers: Record<string, string> = {
    "rev-parse": first === "--show-toplevel" ? root : `${root}/.git`,
    status: unfinished.map((name) => `? ${name}\0`).join(""),
  };
  return process.print("stdout", answers[command] ?? ""), 0;
}

/** By their names in /bin. */
export function programsOf(world: Simulation): Record<string, Program> {
  const scripts = Object.entries(SCRIPTS).map(([name, script]): [string, Program] => [
    name,
    (process) => script(world.job(process.env[JOB]), process),
  ]);
  return {
    ...Object.fromEntries(scripts),
    sh: (process) => shell(world, process),
    bash: handOverKey,
    git: (process) => git(world, process),
    crontab: (process) => crontab(world, process),
  };
}
