// Random jobs.

import { HOME, type SimulatedJob, type World } from "./world.ts";

export const TASK_CODE = 'claude -p "$CLAUDE_GUARD_TASK"';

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
    ] as const,
  );
  const isScript = shape !== "call" && shape !== "tasks";
  const calls = shape === "tasks" ? 0 : isScript && shape !== "impatient" ? random.pick([2, 3]) : 1;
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
  };
  // A call with two prompts cannot be continued, so after a limit --retry starts it anew.
  if (job.retry && world.chance(0.5)) job.callFlags.push("and more");
  const options = {
    "catch-up": random.pick([undefined, "0", "6h", "7d", "7d", "7d"]),
    "give-up-after": random.pick([undefined, undefined, undefined, "10h"]),
    timeout: random.pick([undefined, undefined, undefined, "1h"]),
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
    "--",
    ...isScript ? [shape] : shape === "tasks" ? ["sh", "-c", TASK_CODE] : [
      ...["claude", "-p", job.prompts[0], ...job.callFlags],
    ],
  ];
  return job;
}
