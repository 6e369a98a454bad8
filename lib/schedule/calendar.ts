// A calendar from the values that launchd or systemd holds, with the cron fields that say the same.

import { attempt } from "../base/errors.ts";
import { type Calendar, type Field, parseCron } from "./timing.ts";

function fieldText(field: Field, first: number, last: number): string {
  if (!field) return "*";
  const values = [...new Set(field)].sort((a, b) => a - b);
  const step = values[1] - values[0];
  const stepped = values.every((value, index) => value === first + index * step);
  if (stepped && step > 1 && values.length > 2 && values.at(-1)! + step > last) return `*/${step}`;
  const runs: number[][] = [];
  for (const value of values) {
    if (runs.at(-1)?.at(-1) === value - 1) runs.at(-1)!.push(value);
    else runs.push([value]);
  }
  return runs.map((run) => run.length > 2 ? `${run[0]}-${run.at(-1)}` : run.join(",")).join(",");
}

/** Undefined if cron has no words for it. */
export function calendarOf(fields: Omit<Calendar, "expression">): Calendar | undefined {
  const { minutes, hours, days, months, weekdays, eitherDay } = fields;
  let [day, weekday] = [fieldText(days, 1, 31), fieldText(weekdays?.map((day) => day % 7), 0, 6)];
  // A star at the start of a day field is what makes cron require both.
  if (eitherDay) [day, weekday] = [day.replace("*/", "1-31/"), weekday.replace("*/", "0-6/")];
  else if (days && weekdays && day[0] !== "*" && weekday[0] !== "*") {
    if (days.includes(1)) day = `*/31,${day}`;
    else if (weekdays.includes(0)) weekday = `*/7,${weekday}`;
    else return undefined;
  }
  const times = [fieldText(minutes, 0, 59), fieldText(hours, 0, 23)];
  return attempt(() => parseCron([...times, day, fieldText(months, 1, 12), weekday].join(" ")));
}
