// Daily agents take one week, side by side and in simulated time, under one way of guarding them.

import { DAY, HOUR } from "../../../lib/base/clock.ts";
import { readText } from "../../../lib/base/files.ts";
import { defaultFlags, flagWords } from "../../../lib/schedule/compose.ts";
import { type Guard, Home, type Output } from "../home.ts";
import { ANSWER, FOLDER, installAgent, STEP_SECONDS, STEPS, WORK_FILE } from "./agent/setup.ts";
import { Clock } from "./clock.ts";
import { flagsOf, type Incident, type Job, START, stops, type Week } from "./week.ts";

export const AGENTS = 8;
const RUN_SECONDS = STEPS * STEP_SECONDS;
const SCHEDULED = flagWords(defaultFlags({ every: DAY }));

export type Recipe = Guard | "retry";

const RECIPES: Record<Recipe, { guard: Guard; options: string[]; flags: string[] }> = {
  ours: { guard: "ours", options: SCHEDULED, flags: [] },
  // With no transcript, a run that is cut short can only be repeated.
  retry: { guard: "ours", options: [...SCHEDULED, "--retry"], flags: ["--no-session-persistence"] },
  classic: { guard: "classic", options: [], flags: [] },
};

/** One firing of an agent, and what came of it. */
export interface DailyRun {
  /** Whether its caller got the agent's answer. */
  done: boolean;
  /** Whether it was skipped because the run of the day before was still under way. */
  overlapped: boolean;
  /** Whether an outage that was still on at its next firing had left it too little time. */
  outlasted: boolean;
  /** Whether its job's command is a script, and not claude itself. */
  scripted: boolean;
  /** Its steps that were done again, by its own retry or by a later run, with no answer between. */
  repeated: number;
}

export function isOutlasted(incidents: Incident[], { model }: Job, at: number): boolean {
  const met = incidents.filter((one) => stops(one, model) && one.end > at && one.start <= at + DAY);
  const down = met.map(({ start, end }) => Math.min(end, at + DAY) - Math.max(start, at));
  const available = DAY - down.reduce((sum, seconds) => sum + seconds, 0);
  return met.some(({ end }) => end > at + DAY) && available <= RUN_SECONDS;
}

/** From an agent's work file, in which a line `run N` marks the Nth firing. */
export function repeatsByRun(lines: string[]): Map<number, number> {
  const [repeats, doneBy] = [new Map<number, number>(), new Map<string, number>()];
  let run = 0;
  for (const line of lines) {
    if (line === ANSWER) doneBy.clear();
    else if (line.startsWith("run ")) run = Number(line.slice(4));
    else {
      const earlier = doneBy.get(line);
      if (earlier !== undefined) repeats.set(earlier, (repeats.get(earlier) ?? 0) + 1);
      doneBy.set(line, run);
    }
  }
  return repeats;
}

function outcomeOf({ stdout, stderr }: Output): Pick<DailyRun, "done" | "overlapped"> {
  // A guard that crashed must not pass for one that met an outage.
  if (!stdout && !/^CLAUDE_QUOTA_(CIRCUIT_OPEN|JOB_SKIPPED) /m.test(stderr)) {
    throw new Error(`An agent's run went wrong: ${stderr}`);
  }
  return { done: stdout.includes(ANSWER), overlapped: stderr.includes("reason=already-running") };
}

function isScripted(firing: number): boolean {
  return firing % AGENTS >= AGENTS / 2;
}

export async function playDaily(recipe: Recipe, week: Week): Promise<DailyRun[]> {
  const { guard, options, flags } = RECIPES[recipe];
  const jobs = week.jobs.slice(0, AGENTS);
  using home = new Home(guard);
  installAgent(home.claude, home.path, week.incidents);
  const clock = new Clock(home.settings.stateDir, START);
  const argsOf = (job: Job): string[] => ["-p", "Work", ...flagsOf(job), ...flags];
  const scripts = jobs.map((job) =>
    home.script(
      `${home.path}/${job.label}/run`,
      `"$CLAUDE" ${argsOf(job).join(" ")}`,
    )
  );

  const firings: { at: number; job: Job; output: Promise<Output> }[] = [];
  for (let index = 0; index < AGENTS * (week.end - START) / DAY; index++) {
    const [at, job] = [START + HOUR + index * DAY / AGENTS, jobs[index % AGENTS]];
    await clock.run(at);
    const folder = `${home.path}/${job.label}`;
    Deno.writeTextFileSync(`${folder}/${WORK_FILE}`, `run ${index}\n`, { append: true });
    // The classic guard continues neither kind.
    const command = isScripted(index) || guard === "classic"
      ? [scripts[index % AGENTS]]
      : ["claude", ...argsOf(job)];
    const args = ["--job", job.label, ...options, "--", ...command];
    const output = clock.follow((file) =>
      home.guard(args, { CLAUDE_GUARD_NOW: file, [FOLDER]: folder })
    );
    firings.push({ at, job, output });
  }
  await clock.run();

  return await Promise.all(firings.map(async ({ at, job, output }, index) => {
    const lines = readText(`${home.path}/${job.label}/${WORK_FILE}`)?.trim().split("\n") ?? [];
    return {
      ...outcomeOf(await output),
      outlasted: isOutlasted(week.incidents, job, at),
      scripted: isScripted(index),
      repeated: repeatsByRun(lines).get(index) ?? 0,
    };
  }));
}
