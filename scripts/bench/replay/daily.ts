// Daily agents take one week, side by side and in simulated time, under one way of guarding them.

import { DAY, HOUR, MINUTE } from "../../../lib/base/clock.ts";
import { readText } from "../../../lib/base/files.ts";
import { defaultFlags, flagWords } from "../../../lib/schedule/compose.ts";
import { type Guard, Home, type Output } from "../home.ts";
import {
  ANSWER,
  installAgent,
  PAID_FILE,
  type PaidRequest,
  STEP_SECONDS,
  STEPS,
  WORK_FILE,
} from "./agent/setup.ts";
import { Clock } from "./clock.ts";
import { WRAP_UP_ANSWER } from "./replies.ts";
import { flagsOf, type Incident, incidentAt, type Job, START, stops, type Week } from "./week.ts";

export const AGENTS = 8;
const RUN_SECONDS = STEPS * STEP_SECONDS;
const SCHEDULED = flagWords(defaultFlags({ every: DAY }));

export const OVERFLOW_DOLLARS = 3;
export const MONTHLY_DOLLARS = 20;
const KEY = "sk-ant-api03-not-a-real-key";
/** The plan is worth waiting for if it is back within this time. */
const NEAR_SECONDS = 15 * MINUTE;

export type Recipe = Guard | "overflow" | "retry" | "key";

/** The job's options, the call's flags and the environment of each way to guard an agent. */
export const RECIPES: Record<
  Recipe,
  { name: string; options?: string[]; flags?: string[]; env?: Record<string, string> }
> = {
  ours: { name: "Waiting", options: SCHEDULED },
  overflow: {
    name: "`--overflow`",
    options: [...SCHEDULED, `--overflow=${OVERFLOW_DOLLARS}`],
    env: {
      CLAUDE_GUARD_OVERFLOW_KEY_COMMAND: `echo ${KEY}`,
      CLAUDE_GUARD_OVERFLOW_MONTHLY_USD: String(MONTHLY_DOLLARS),
    },
  },
  key: { name: "All on the key", options: SCHEDULED, env: { ANTHROPIC_API_KEY: KEY } },
  // With no transcript, a run that is cut short can only be repeated.
  retry: {
    name: "`--retry`",
    options: [...SCHEDULED, "--retry"],
    flags: ["--no-session-persistence"],
  },
  classic: { name: "Classic" },
};

/** One firing of an agent, and what came of it. */
export interface DailyRun {
  /** Whether its caller got the agent's answer. */
  done: boolean;
  /** Whether it exited 0 with no more than an agent's wrap-up at a limit. */
  passedForDone: boolean;
  /** Whether it was skipped because the run of the day before was still under way. */
  overlapped: boolean;
  /** Whether an outage that was still on at its next firing had left it too little time. */
  outlasted: boolean;
  /** The seconds by which its end came later than with no outage. */
  delay: number;
  /** How many of its requests a key was charged for, and how many of those needlessly. */
  paid: number;
  needless: number;
  /** How many of its paid requests came after the circuit had closed. */
  paidAfterClosing: number;
  /** How many more were needless only because a limit then ended before its stated reset. */
  unforeseeable: number;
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

/**
 * Whether the plan would have served a request within 15 minutes. One that only finishes a call that
 * is already on the key never counts.
 */
export function whyNeedless(
  incidents: Incident[],
  { model }: Job,
  { at, since }: PaidRequest,
): "needless" | "unforeseeable" | undefined {
  const incident = incidentAt(incidents, at);
  if (at > since) return undefined;
  if (!stops(incident, model)) return "needless";
  if (incident.end >= at + NEAR_SECONDS) return undefined;
  return incident.reset < at + NEAR_SECONDS ? "needless" : "unforeseeable";
}

function outcomeOf(
  { code, stdout, stderr }: Output,
): Pick<DailyRun, "done" | "passedForDone" | "overlapped"> {
  // A guard that crashed must not pass for one that met an outage.
  if (!stdout && !/^CLAUDE_QUOTA_(CIRCUIT_OPEN|JOB_SKIPPED) /m.test(stderr)) {
    throw new Error(`An agent's run went wrong: ${stderr}`);
  }
  const done = stdout.includes(ANSWER);
  return {
    done,
    passedForDone: code === 0 && !done && stdout.includes(WRAP_UP_ANSWER),
    overlapped: stderr.includes("reason=already-running"),
  };
}

function linesOf(path: string): string[] {
  return readText(path)?.trim().split("\n") ?? [];
}

export async function playDaily(recipe: Recipe, week: Week): Promise<DailyRun[]> {
  const { options = [], flags = [], env } = RECIPES[recipe];
  const jobs = week.jobs.slice(0, AGENTS);
  using home = new Home(recipe === "classic" ? "classic" : "ours");
  installAgent(home.claude, home.path, week.incidents);
  const clock = new Clock(home.settings.stateDir, START);
  const folderOf = (job: Job): string => `${home.path}/${job.label}`;
  const argsOf = (job: Job): string[] => ["-p", "Work", ...flagsOf(job), ...flags];
  for (const job of jobs) {
    home.script(`${folderOf(job)}/run`, `cd ${job.label} && "$CLAUDE" ${argsOf(job).join(" ")}`);
  }

  const firings: { at: number; job: Job; ending: Promise<Output & { endedAt: number }> }[] = [];
  for (let index = 0; index < AGENTS * (week.end - START) / DAY; index++) {
    const [at, job] = [START + HOUR + index * DAY / AGENTS, jobs[index % AGENTS]];
    await clock.run(at);
    const folder = folderOf(job);
    Deno.writeTextFileSync(`${folder}/${WORK_FILE}`, `run ${index}\n`, { append: true });
    // Scripts start in the home, as under cron, so that late ones must keep their order. The
    // classic guard continues neither kind.
    const isScript = index % AGENTS >= AGENTS / 2 || recipe === "classic";
    const command = isScript ? [`${folder}/run`] : ["claude", ...argsOf(job)];
    const args = ["--job", job.label, ...options, "--", ...command];
    const ending = clock.follow(async (file) => {
      const all = { ...env, CLAUDE_GUARD_NOW: file };
      return { ...await home.guard(args, all, isScript ? home.path : folder), endedAt: clock.now };
    });
    firings.push({ at, job, ending });
  }
  await clock.run();

  return await Promise.all(firings.map(async ({ at, job, ending }, index) => {
    const output = await ending;
    const paid = linesOf(`${folderOf(job)}/${PAID_FILE}`).map((line): PaidRequest =>
      JSON.parse(line)
    )
      .filter(({ since }) => at <= since && since <= output.endedAt && output.endedAt > at);
    const whys = paid.map((request) => whyNeedless(week.incidents, job, request));
    return {
      ...outcomeOf(output),
      outlasted: isOutlasted(week.incidents, job, at),
      delay: output.endedAt - at - RUN_SECONDS,
      paid: paid.length,
      paidAfterClosing: paid.filter(({ isAfterClosing }) => isAfterClosing).length,
      needless: whys.filter((why) => why === "needless").length,
      unforeseeable: whys.filter((why) => why === "unforeseeable").length,
      repeated: repeatsByRun(linesOf(`${folderOf(job)}/${WORK_FILE}`)).get(index) ?? 0,
    };
  }));
}
