// Random jobs.

import { HOME, SECOND_ACCOUNT, type SimulatedJob, type World } from "./world.ts";

export const TASK_CODE = 'claude -p "$CLAUDE_GUARD_TASK"';

/** How many calls a run must make, for the shapes that do not leave that to chance. */
const CALLS: Partial<Record<SimulatedJob["shape"], number>> = {
  call: 1,
  impatient: 1,
  tasks: 0,
  endless: 0,
};
const MAY_GO_AROUND: SimulatedJob["shape"][] = ["script", "careless", "fan-out"];

/** What a job's entry adds to the environment. */
export function variablesOf({ configDir }: SimulatedJob): Record<string, string> {
  return configDir ? { CLAUDE_CONFIG_DIR: configDir } : {};
}

export function inputFor({ hasFreshInput }: SimulatedJob, run: string): string {
  return hasFreshInput ? `The mail of ${run}` : "";
}

export function taskListOf({ folder, label }: SimulatedJob): string {
  return `${folder}/${label}.md`;
}

export function randomJob(world: World, label: string): SimulatedJob {
  const { random } = world;
  const shape = random.pick(
    [
      "call",
      "call",
      "tasks",
      "tasks",
      "script",
      "careless",
      "fan-out",
      "loop",
      "impatient",
      "endless",
    ] as const,
  );
  const isScript = shape !== "call" && shape !== "tasks";
  const calls = CALLS[shape] ?? random.pick([2, 3]);
  const job: SimulatedJob = {
    ...{ label, shape, folder: `${HOME}/${random.pick(["shop", "shop", "blog"])}`, words: [] },
    prompts: Array.from({ length: calls }, (_, index) => `Part ${index + 1} of the work`),
    callFlags: ["--output-format", random.pick(["text", "json"])]
      .concat(world.chance(0.3) ? ["--model", "sonnet"] : []),
    hasFreshInput: isScript && world.chance(0.4),
    ...{ steps: random.pick([1, 2, 3]), stepMinutes: random.pick([5, 40]) },
    checkFailureRate: random.pick([undefined, undefined, undefined, 0.1, 0.6]),
    failureRate: random.pick([0, 0, 0, 0.1, 0.8]),
    ...{ retry: world.chance(0.25), repo: world.chance(0.3) },
    budget: random.pick([undefined, undefined, undefined, 1, 2.1]),
    overflow: random.pick([undefined, undefined, undefined, 0.4, 1.5]),
    isPatient: false,
    configDir: world.chance(0.25) ? SECOND_ACCOUNT : undefined,
    goesAround: MAY_GO_AROUND.includes(shape) && world.chance(0.3),
    spare: world.chance(0.15),
    notify: world.chance(0.25),
    isOneOff: shape !== "endless" && world.chance(0.2),
  };
  if (world.theme) {
    job.steps = world.theme === "key" ? 5 : 3;
    job.stepMinutes = 40;
    job.spare = false;
  }
  if (world.theme === "key") job.overflow ??= 1.5;
  if (world.theme === "budget") {
    job.budget ??= random.pick([1, 2.1]);
    // Its restart is then not the same call, and has only what is left of the budget.
    job.retry = true;
    job.hasFreshInput = isScript;
    job.goesAround = false;
  }
  // The manual promises no cap for a call around the shim, and an endless job would outrun any.
  const hasNoCap = job.goesAround || shape === "endless";
  if (hasNoCap) job.budget = undefined;
  if (hasNoCap || job.spare) job.overflow = undefined;
  if (shape === "endless") job.repo = false;
  // A call with two prompts cannot be continued, so after a limit --retry starts it anew.
  if (job.retry && !world.theme && world.chance(0.5)) job.callFlags.push("and more");
  const options = {
    "catch-up": world.theme ? "7d" : random.pick([undefined, "0", "6h", "7d", "7d", "7d"]),
    "give-up-after": random.pick([undefined, undefined, undefined, "10h"]),
    timeout: shape !== "endless" && world.chance(0.25) ? "1h" : undefined,
    budget: job.budget,
    overflow: job.overflow,
    repo: job.repo ? job.folder : undefined,
    tasks: shape === "tasks" ? taskListOf(job) : undefined,
    check: job.checkFailureRate === undefined ? undefined : "verify",
    then: world.chance(0.2) ? "publish" : undefined,
  };
  job.isPatient = ![undefined, "0"].includes(options["catch-up"]) && !options["give-up-after"];
  job.words = [
    ...Object.entries(options).flatMap(([name, value]) => value ? `--${name}=${value}` : []),
    ...job.retry ? ["--retry"] : [],
    ...job.spare ? ["--spare"] : [],
    ...job.notify ? ["--notify"] : [],
    "--",
    ...isScript ? [shape] : shape === "tasks" ? ["sh", "-c", TASK_CODE] : [
      ...["claude", "-p", job.prompts[0], ...job.callFlags],
    ],
  ];
  return job;
}
