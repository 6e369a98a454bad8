// What an hourly backlog costs the person and the other jobs, and how much it gets done.

import { must, paragraph, progress, table } from "../report.ts";
import { demandOf, type Step, trulySpare, WEEKS } from "./demand.ts";
import { play, type Setup, type Tally } from "./play.ts";

const SEEDS = 10;
const DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const TIMES_FEWER = 20;
const LEAST_USED = 0.75;

const YIELD: Setup = { backlog: { spare: false, yieldAt: 0.8 } };
const SPARE: Setup = { backlog: { spare: true } };
const SETUPS: [string, Setup][] = [
  ["No backlog", { backlog: "absent" }],
  ["Classic guard", { backlog: "classic" }],
  ["`--yield-at 80%`", YIELD],
  ["`--spare`", SPARE],
  ["`--spare`, with the status line", { ...SPARE, statusLine: true }],
];

interface Trial {
  resetDay: number;
  steps: Step[];
}

/** Means over trials. `used` is what the backlog got, as a share of what was truly spare. */
export type Result = Tally & { used: number };

function trialsFrom(firstSeed: number, seeds: number): Trial[] {
  return Array.from({ length: seeds * DAYS.length }, (_, index) => {
    const resetDay = index % DAYS.length;
    return { resetDay, steps: demandOf(firstSeed + Math.floor(index / DAYS.length), resetDay) };
  });
}

export function measure(trials: Trial[], setup: Setup): Result {
  const tallies = trials.map(({ steps }) => play(steps, setup));
  const mean = (field: keyof Tally): number =>
    tallies.reduce((sum, tally) => sum + tally[field], 0) / trials.length;
  const spare = trials.reduce((sum, { steps }) => sum + trulySpare(steps), 0) / trials.length;
  return {
    lockedHours: mean("lockedHours"),
    lostRuns: mean("lostRuns"),
    backlog: mean("backlog"),
    probes: mean("probes"),
    idleProbes: mean("idleProbes"),
    used: mean("backlog") / spare,
  };
}

export function meetsTarget(result: Result, recipe: Result): boolean {
  return result.lockedHours * TIMES_FEWER <= recipe.lockedHours &&
    result.lostRuns * TIMES_FEWER <= recipe.lostRuns && result.used >= LEAST_USED;
}

function cells({ lockedHours, lostRuns, used }: Result): string[] {
  return [lockedHours.toFixed(1), lostRuns.toFixed(1), `${Math.round(used * 100)}%`];
}

export function spare(firstSeed: number, quick: boolean): void {
  progress("spare quota");
  const seeds = quick ? 1 : SEEDS;
  const trials = trialsFrom(firstSeed, seeds);
  const results = new Map(SETUPS.map(([, setup]) => [setup, measure(trials, setup)]));
  const head = ["Hours locked out, of 180", "Daily runs lost, of 56", "Backlog, of what was spare"];
  paragraph(
    `## Spare quota\n\nMeans over ${trials.length} synthetic trials of ${WEEKS} weeks: seeds ` +
      `${firstSeed} to ${firstSeed + seeds - 1}, each with every reset day. The target is a ` +
      "twentieth of the lock-outs and lost runs of `--yield-at 80%`, with 75% of the spare used.",
  );
  table(
    ["Setup", ...head, "Probes (on an idle account)", ""],
    SETUPS.map(([name, setup]) => {
      const result = results.get(setup)!;
      const probes = `${result.probes.toFixed(0)} (${result.idleProbes.toFixed(1)})`;
      const judged = setup.backlog === SPARE.backlog;
      const target = judged ? must(name, "Target", meetsTarget(result, results.get(YIELD)!)) : "";
      return [name, ...cells(result), probes, target];
    }),
  );
  table(
    ["`--spare`, by reset day", ...head],
    DAYS.map((name, day) => [
      name,
      ...cells(measure(trials.filter(({ resetDay }) => resetDay === day), SPARE)),
    ]),
  );
}
