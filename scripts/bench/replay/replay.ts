import { DAY, formatDuration } from "../../../lib/base/clock.ts";
import { count, dollars } from "../../../lib/base/text.ts";
import { CLASSIC_PATTERNS } from "../../../lib/claude/wordings.ts";
import { paragraph, progress } from "../report.ts";
import { REQUEST_DOLLARS, STEP_SECONDS, STEPS } from "./agent/setup.ts";
import {
  AGENTS,
  type DailyRun,
  MONTHLY_DOLLARS,
  OVERFLOW_DOLLARS,
  playDaily,
  type Recipe,
} from "./daily.ts";
import { playHourly } from "./hourly.ts";
import { episodesOf } from "./measures.ts";
import { failureIn } from "./replies.ts";
import { causeTable, dailyTable, type Results, summaryTable } from "./tables.ts";
import { drawWeek, isKnownLimit, START, type Week } from "./week.ts";

const WEEKS = 2;
/** One more than the cores that we reckon with, since daily agents often leave theirs idle. */
const AT_ONCE = 3;

function describe(weeks: Week[], seeds: number[]): string {
  const incidents = weeks.flatMap(({ incidents }) => incidents);
  const limits = incidents.filter(({ trouble }) => isKnownLimit(trouble));
  const known = limits.filter((limit) => CLASSIC_PATTERNS.test(failureIn(limit, limit.start).text));
  return `${count(weeks.length, "synthetic week")} (seeds ${seeds.join(", ")}) with ` +
    `${
      count(incidents.length, "incident")
    }. The classic guard knows the words of ${known.length} ` +
    `of the ${limits.length} limits that have one of Claude Code's wordings. Both guards have ` +
    "their default settings, and `tick` is not run.";
}

function firstDayOf({ jobs, incidents, firings }: Week): Week {
  const end = START + DAY;
  return {
    jobs,
    end,
    incidents: incidents.filter(({ start }) => start < end),
    firings: firings.filter(({ at }) => at < end),
  };
}

async function runAll(queue: (() => Promise<void>)[]): Promise<void> {
  async function work(): Promise<void> {
    for (let next; (next = queue.shift());) await next();
  }
  // Wait for all even if one fails, so that each removes its home.
  for (const worker of await Promise.allSettled(Array.from({ length: AT_ONCE }, work))) {
    if (worker.status === "rejected") throw worker.reason;
  }
}

export async function replay(
  firstSeed: number,
  { quick, dailyOnly }: { quick: boolean; dailyOnly: boolean },
): Promise<void> {
  const seeds = Array.from({ length: quick ? 1 : WEEKS }, (_, index) => firstSeed + index);
  const weeks = seeds.map(drawWeek).map((week) => quick ? firstDayOf(week) : week);
  const hourly: Results = { ours: [], classic: [] };
  const daily: Record<Recipe, DailyRun[]> = {
    ours: [],
    overflow: [],
    key: [],
    retry: [],
    classic: [],
  };
  const eachWeek = (what: string, play: (week: Week) => Promise<unknown>) =>
    weeks.map((week, index) => async (): Promise<void> => {
      progress(`replaying week ${index + 1} of ${weeks.length} (${what})`);
      await play(week);
    });
  // The slower first, so that the last to finish is not left running alone for long.
  await runAll([
    ...(dailyOnly ? [] : ["ours", "classic"] as const).flatMap((guard) =>
      eachWeek(
        `hourly jobs, ${guard}`,
        async (week) => hourly[guard].push(...episodesOf(await playHourly(guard, week))),
      )
    ),
    ...(Object.keys(daily) as Recipe[]).flatMap((recipe) =>
      eachWeek(
        `daily agents, ${recipe}`,
        async (week) => daily[recipe].push(...await playDaily(recipe, week)),
      )
    ),
  ]);

  paragraph(`## Outage replay\n\n${describe(weeks, seeds)}`);
  paragraph(
    `### Daily agents\n\n${AGENTS} agents fire ${daily.ours.length} times. A run is ${STEPS} ` +
      `steps of ${formatDuration(STEP_SECONDS)}. A short outage is one that ends before the ` +
      `run's next firing. A request on a key costs ${dollars(REQUEST_DOLLARS)}, and the caps are ` +
      `${dollars(OVERFLOW_DOLLARS)} a run and ${dollars(MONTHLY_DOLLARS)} a month.`,
  );
  dailyTable(daily);
  if (dailyOnly) return;
  const firings = weeks.flatMap(({ firings }) => firings);
  paragraph(`### Hourly jobs\n\n${weeks[0].jobs.length} jobs are due ${firings.length} times.`);
  summaryTable(hourly);
  causeTable(hourly);
}
