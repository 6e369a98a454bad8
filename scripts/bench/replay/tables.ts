import { formatDuration } from "../../../lib/base/clock.ts";
import { dollars, median } from "../../../lib/base/text.ts";
import type { Guard } from "../home.ts";
import { goal, must, table, times } from "../report.ts";
import { REQUEST_DOLLARS } from "./agent/setup.ts";
import { type DailyRun, type Recipe, RECIPES } from "./daily.ts";
import { type Episode, isUnseen, isUntold, TALK } from "./measures.ts";
import { KNOWN_LIMITS, REFUSALS, TROUBLES } from "./week.ts";

export type Results = Record<Guard, Episode[]>;

type Count = "lost" | "failed" | "probes" | "failedProbes" | "alerts" | "falseAlerts";
type Row = (string | number)[];

function total(episodes: Episode[], count: Count): number {
  return episodes.reduce((sum, episode) => sum + episode[count], 0);
}

function both<T>({ ours, classic }: Results, measure: (episodes: Episode[]) => T): [T, T] {
  return [measure(ours), measure(classic)];
}

function only(results: Results, keep: (cause: Episode["cause"]) => boolean): Results {
  const [ours, classic] = both(results, (all) => all.filter(({ cause }) => keep(cause)));
  return { ours, classic };
}

function timeToAlert(episodes: Episode[]): string {
  const delays = episodes.flatMap(({ toldAfter }) => toldAfter ?? []);
  if (delays.length === 0) return "–";
  return `${formatDuration(median(delays)!)} (${formatDuration(Math.max(...delays))})`;
}

/** The mean and the range, over the incidents that made a call fail. */
function alertsEach(episodes: Episode[]): string {
  const met = episodes.filter(({ failed }) => failed > 0);
  if (met.length === 0) return "–";
  const counts = met.map(({ alerts }) => alerts);
  const mean = total(met, "alerts") / met.length;
  return `${mean.toFixed(1)} (${Math.min(...counts)} to ${Math.max(...counts)})`;
}

export function summaryTable(results: Results): void {
  const totals = (count: Count): [number, number] => both(results, (all) => total(all, count));
  function fewer(name: string, count: Count, ratio: number): Row {
    const [ours, classic] = totals(count);
    const cell = must(name, `${ratio}× fewer`, ours * ratio <= classic);
    return [name, ours, classic, `${cell} (${times(classic / ours)})`];
  }
  function none(name: string, counts: (episode: Episode) => boolean): Row {
    const [ours, classic] = both(results, (all) => all.filter(counts).length);
    return [name, ours, classic, must(name, "none", ours === 0)];
  }
  function twoAlerts(what: string, causes: readonly string[]): Row {
    const [name, part] = [`Alerts per ${what}`, only(results, (cause) => causes.includes(cause))];
    const met = part.ours.every(({ failed, alerts }) => failed === 0 || alerts === 2);
    return [name, ...both(part, alertsEach), must(name, "2 each", met)];
  }
  table(["Measure", "Ours", "Classic", "Target"], [
    fewer("Runs lost while Claude was available", "lost", 20),
    fewer("Failed calls", "failed", 2),
    ["Probes", ...totals("probes")],
    ["Probes that failed", ...totals("failedProbes")],
    ["Time to the alert: median (worst)", ...both(results, timeToAlert)],
    none("Incidents never told", isUntold),
    none("Incidents unseen behind an earlier stop", isUnseen),
    ["Alerts per incident: mean (range)", ...both(results, alertsEach)],
    twoAlerts("limit in known words", KNOWN_LIMITS),
    twoAlerts("refusal in a provider's or gateway's words", REFUSALS),
    twoAlerts("network blip", ["network blip"]),
    twoAlerts("limit in unknown words, with no status", ["unknown wording"]),
    ["False alerts", ...totals("falseAlerts")],
  ]);
}

/** So that a reader whose weeks are different can weigh the causes anew. */
export function causeTable(results: Results): void {
  table(
    ["Cause (ours / classic)", "Met", "Runs lost", "Failed calls", "Probes", "Alerts", "Untold"],
    [...TROUBLES.map(([trouble]) => trouble), TALK].map((name) => {
      const measures: ((episodes: Episode[]) => number)[] = [
        (all) => all.filter(({ cause, failed }) => cause === TALK || failed > 0).length,
        (all) => total(all, "lost"),
        (all) => total(all, "failed"),
        (all) => total(all, "probes"),
        (all) => total(all, "alerts") + total(all, "falseAlerts"),
        (all) => all.filter(isUntold).length,
      ];
      const part = only(results, (cause) => cause === name);
      return [name, ...measures.map((measure) => both(part, measure).join(" / "))];
    }),
  );
}

const LATE = "Paid after the circuit had closed";

export function dailyTable(results: Record<Recipe, DailyRun[]>): void {
  const recipes = Object.keys(RECIPES) as Recipe[];
  const { ours, overflow } = results;
  type Measure = (run: DailyRun) => number | boolean;
  const sum = (runs: DailyRun[], measure: Measure): number =>
    runs.reduce((sum, run) => sum + Number(measure(run)), 0);
  const row = (
    name: string,
    cell: (runs: DailyRun[]) => string | number,
  ): Row => [name, ...recipes.map((recipe) => cell(results[recipe]))];
  const sums = (name: string, measure: Measure): Row => row(name, (runs) => sum(runs, measure));
  const none = (
    name: string,
    measure: Measure,
    runs = [...ours, ...overflow],
  ): Row => [...sums(name, measure), must(name, "none", sum(runs, measure) === 0)];
  const delays = (runs: DailyRun[]): number[] =>
    runs.filter(({ done }) => done).map(({ delay }) => delay);
  const shown = (seconds: number | undefined): string =>
    seconds === undefined ? "–" : formatDuration(seconds);
  const isLost: Measure = ({ done }) => !done;

  table(["Measure", ...recipes.map((recipe) => RECIPES[recipe].name), "Target"], [
    none("Steps repeated", (run) => run.repeated),
    none("Half-done runs that exited 0", (run) => run.passedForDone),
    [...sums("Runs lost", isLost), goal("none with `--overflow`", sum(overflow, isLost) === 0)],
    none("Runs lost to a short outage", (run) => !run.done && !run.outlasted && !run.overlapped),
    sums("Runs lost to a long outage", (run) => !run.done && run.outlasted && !run.overlapped),
    sums("Runs skipped behind the day before's", (run) => run.overlapped),
    sums("Runs that finished late", (run) => run.done && run.delay > 0),
    row("Median delay, of all that finished", (runs) => shown(median(delays(runs)))),
    row("Median delay, of the late ones", (runs) => shown(median(delays(runs).filter(Boolean)))),
    row("Worst delay", (runs) => shown(Math.max(0, ...delays(runs)))),
    row("Paid", (runs) => dollars(sum(runs, (run) => run.paid) * REQUEST_DOLLARS)),
    [
      ...row(LATE, (runs) => dollars(sum(runs, (run) => run.paidAfterClosing) * REQUEST_DOLLARS)),
      // A run of the replay is one call.
      must(LATE, "one request a call at most", overflow.every((run) => run.paidAfterClosing <= 1)),
    ],
    none("Calls begun on the key needlessly", (run) => run.needless, overflow),
    sums("Calls begun on the key just before an early reset", (run) => run.unforeseeable),
  ]);
}
