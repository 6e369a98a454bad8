// The week so far against an even pace, with the forecast and the reset.

import { HOUR, localTime } from "../../base/clock.ts";
import { WINDOW_SECONDS } from "../../claude/usage.ts";
import { meanPace, weeklyUseAt } from "../../quota/forecast.ts";
import { currentSamples, percent, type Series } from "../../quota/series.ts";
import { fit, paint } from "./layout.ts";

const ROWS = 5;
const COLUMN_SECONDS = 3 * HOUR;
const COLUMNS = WINDOW_SECONDS.seven_day / COLUMN_SECONDS;
const EIGHTHS = " ▁▂▃▄▅▆▇█";

/** The row that a level lies in, counted from the bottom. */
function rowOf(level: number): number {
  return Math.min(ROWS - 1, Math.floor(level * ROWS));
}

/** The name of each day, under the column in which it begins. */
function dayNames(start: number): string {
  const dayAt = (column: number): string => localTime(start + column * COLUMN_SECONDS).slice(0, 3);
  let names = "";
  for (let column = 0; column <= COLUMNS - 3; column++) {
    if (dayAt(column + 1) !== dayAt(column)) names = names.padEnd(column) + dayAt(column + 1);
  }
  return names;
}

/** Nothing if the current week has no reading. */
export function weekChart(series: Series, now: number): string[] {
  const samples = currentSamples(series.seven_day, now);
  const last = samples.at(-1);
  if (!last?.resets_at) return [];
  const start = last.resets_at - WINDOW_SECONDS.seven_day;
  const pace = meanPace(last, "seven_day", now);

  function cell(row: number, column: number): string {
    const [from, to] = [start + column * COLUMN_SECONDS, start + (column + 1) * COLUMN_SECONDS];
    const onPace = rowOf((column + 0.5) / COLUMNS) === row;
    if (from <= now) {
      const height = weeklyUseAt(samples, start, Math.min(to, now)) * ROWS - row;
      const eighths = Math.max(0, Math.min(8, Math.round(height * 8)));
      // The pace shows through the bars that have passed it.
      if (eighths > 0) return onPace && eighths === 8 ? "▒" : EIGHTHS[eighths];
    } else {
      const expected = last!.utilization + pace * (from - now);
      if (expected < 1 && rowOf(expected) === row) {
        const runsOut = expected + pace * COLUMN_SECONDS >= 1;
        return runsOut ? paint("X", "red") : paint("*", "yellow");
      }
    }
    return onPace ? paint("·", "dim") : " ";
  }

  const rows = Array.from({ length: ROWS }, (_, index) => {
    const row = ROWS - 1 - index;
    const cells = Array.from({ length: COLUMNS }, (_, column) => cell(row, column)).join("");
    return `  ${fit(percent((row + 1) / ROWS), 4, "right")} |${cells}|${index ? "" : " reset"}`;
  });
  const legend = "█ used   · ▒ even pace   * forecast   X runs out";
  return ["", ...rows, `        ${dayNames(start)}`, paint(`        ${legend}`, "dim")];
}
