// The person's crontab, from which the scheduler and `tick` learn how to start a job.

import { DAY } from "../../lib/base/clock.ts";
import { cronDefinition, readLine } from "../../lib/schedule/cron.ts";
import { type Launch, markedLabel } from "../../lib/schedule/entry.ts";
import { inputOf } from "./claude.ts";
import type { Process } from "./computer.ts";
import { GUARD } from "./guard.ts";
import { variablesOf } from "./jobs.ts";
import { PATHS, type SimulatedJob, type World } from "./world.ts";

/** Adds the line of a repeating job. That of a one-off job comes from the real `schedule`. */
export function addEntry(world: World, job: SimulatedJob): void {
  const { label, words, folder } = job;
  const launch = { command: [GUARD, "--job", label, ...words], folder, env: variablesOf(job) };
  const log = `${PATHS.schedulerLogs}/${label}.log`;
  const entry = { label, name: label, ...launch, timing: { every: DAY }, log };
  world.crontab += cronDefinition(entry, "")[0];
}

/** Undefined if the job has no line, or has it no longer. */
export function launchOf(world: World, { label }: SimulatedJob): Launch | undefined {
  const line = world.crontab.split("\n").find((line) => markedLabel(line) === label);
  return line === undefined ? undefined : readLine(line).launch;
}

/** `crontab -l` and `crontab -`. */
export async function crontab(world: World, process: Process): Promise<number> {
  if (process.args[0] === "-l") {
    process.print("stdout", world.crontab);
    return 0;
  }
  const text = await inputOf(process);
  process.changes();
  world.crontab = text;
  return 0;
}
