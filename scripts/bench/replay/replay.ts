import { CLASSIC_PATTERNS } from "../../../lib/claude/wordings.ts";
import { count } from "../../../lib/base/text.ts";
import type { Guard } from "../home.ts";
import { paragraph, progress } from "../report.ts";
import { episodesOf } from "./measures.ts";
import { play } from "./play.ts";
import { failureIn } from "./replies.ts";
import { causeTable, type Results, summaryTable } from "./tables.ts";
import { drawWeek, isKnownLimit, type Week } from "./week.ts";

const WEEKS = 3;
const AT_ONCE = 2;
const QUICK_FIRINGS = 360;
/** The slower first, so that the last to finish is not left running alone for long. */
const GUARDS: Guard[] = ["classic", "ours"];

function describe(weeks: Week[], seeds: number[]): string {
  const incidents = weeks.flatMap(({ incidents }) => incidents);
  const limits = incidents.filter(({ trouble }) => isKnownLimit(trouble));
  const known = limits.filter((limit) => CLASSIC_PATTERNS.test(failureIn(limit, limit.start).text));
  const firings = weeks.flatMap(({ firings }) => firings);
  return `${count(weeks.length, "synthetic week")} (seeds ${seeds.join(", ")}), each with every ` +
    `kind of trouble, an early reset and a late one. ${weeks[0].jobs.length} hourly jobs fire ` +
    `${firings.length} times through ${incidents.length} incidents. The classic guard knows the ` +
    `words of ${known.length} of the ${limits.length} limits that have a real wording. Both ` +
    "guards have their default settings, and `tick` is not run.";
}

export async function replay(firstSeed: number, quick: boolean): Promise<void> {
  const seeds = Array.from({ length: quick ? 1 : WEEKS }, (_, index) => firstSeed + index);
  const weeks = seeds.map(drawWeek);
  if (quick) weeks[0].firings.length = QUICK_FIRINGS;
  const queue = GUARDS.flatMap((guard) => weeks.map((week, index) => ({ guard, week, index })));
  const results: Results = { ours: [], classic: [] };
  async function work(): Promise<void> {
    for (let next; (next = queue.shift());) {
      progress(`replaying week ${next.index + 1} of ${weeks.length} (${next.guard})`);
      results[next.guard].push(...episodesOf(await play(next.guard, next.week)));
    }
  }
  // Wait for both even if one fails, so that each removes its home.
  for (const worker of await Promise.allSettled(Array.from({ length: AT_ONCE }, work))) {
    if (worker.status === "rejected") throw worker.reason;
  }

  paragraph(`## Outage replay\n\n${describe(weeks, seeds)}`);
  summaryTable(results);
  causeTable(results);
}
