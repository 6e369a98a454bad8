// When an entry fires: what `--every` and `--cron` mean, whatever the scheduler. Pure.

import { CronPattern } from "croner";
import { DAY, HOUR, MINUTE, requireDuration } from "../base/clock.ts";
import { attempt, messageOf, UsageError } from "../base/errors.ts";
import { keepStart } from "../base/text.ts";

/** The values that a field allows, in order. Undefined allows them all. */
export type Field = number[] | undefined;

export interface Calendar {
  /** Five fields that every cron reads alike. */
  expression: string;
  minutes: Field;
  hours: Field;
  days: Field;
  months: Field;
  /** Sunday is 0. */
  weekdays: Field;
  /** Whether a date needs only one of `days` and `weekdays`. If so, both are set. */
  eitherDay: boolean;
}

export type Timing = { every: number } | Calendar;

const NICKNAMES: Record<string, string> = {
  "@hourly": "0 * * * *",
  "@daily": "0 0 * * *",
  "@midnight": "0 0 * * *",
  "@weekly": "0 0 * * 0",
  "@monthly": "0 0 1 * *",
  "@yearly": "0 0 1 1 *",
  "@annually": "0 0 1 1 *",
};
const NAMES = /jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat/g;
const ITEM = /^((\*|\d+-\d+)(\/\d+)?|\d+)$/;
/** Dates and weekdays repeat every 28 years, so twice that holds every gap whole. */
const DAYS_TO_SEARCH = 56 * 366;

export function parseEvery(text: string, name = "--every"): Timing {
  const every = requireDuration(name, text);
  if (every >= 1 && Number.isInteger(every)) return { every };
  throw new UsageError(`Cannot read ${name} "${text}": use whole seconds or more, such as 15m`);
}

export function parseCron(text: string, name = "--cron"): Calendar {
  function refuse(why: string): never {
    throw new UsageError(`Cannot use ${name} "${keepStart(text, 60)}": ${why}`);
  }
  const typed = text.trim().toLowerCase();
  const fields = (Object.hasOwn(NICKNAMES, typed) ? NICKNAMES[typed] : typed).split(/\s+/);
  if (fields.length !== 5) {
    refuse("write five fields (minute hour day month weekday) in quotes, such as '0 6 * * 1-5'");
  }
  // The parser knows L, W, # and ?, which no scheduler here does.
  const odd = fields.join(",").split(",").find((item) => !ITEM.test(item.replace(NAMES, "1")));
  if (odd !== undefined) refuse(`"${odd}" is not a number, name, range, */step or range/step`);
  let pattern: CronPattern;
  try {
    pattern = new CronPattern(fields.join(" "));
  } catch (error) {
    refuse(messageOf(error).replace(/^CronPattern: /, ""));
  }

  const allowed = [pattern.minute, pattern.hour, pattern.day, pattern.month, pattern.dayOfWeek];
  const [minutes, hours, days, months, weekdays] = allowed.map((flags, index) => {
    const first = index === 2 || index === 3 ? 1 : 0;
    return flags.every(Boolean) ? undefined : flags.flatMap((on, at) => on ? [at + first] : []);
  });
  // In cron, the two day fields mean "either" unless one of them starts with a star.
  const either = !fields[2].startsWith("*") && !fields[4].startsWith("*");
  const everyDay = either && !(days && weekdays);
  // Not every cron reads names in a list or range, so they are written as numbers.
  const numeric = [minutes, hours, days, months, weekdays].map((values, index) =>
    /[a-z]/.test(fields[index]) ? values?.join(",") ?? (index === 4 ? "0-6" : "*") : fields[index]
  );
  const calendar: Calendar = {
    expression: numeric.join(" "),
    minutes,
    hours,
    months,
    ...everyDay ? { days: undefined, weekdays: undefined } : { days, weekdays },
    eitherDay: either && !everyDay,
  };
  if (firingDays(calendar).next().done) refuse("no such date exists, so it would never fire");
  return calendar;
}

/** Whether it fires on a day, counted from 1970. */
function firesOn({ days, months, weekdays, eitherDay }: Calendar, day: number): boolean {
  const allows = (field: Field, value: number): boolean => field?.includes(value) ?? true;
  const date = new Date(day * DAY * 1000);
  const [byDate, byWeekday] = [allows(days, date.getUTCDate()), allows(weekdays, date.getUTCDay())];
  return allows(months, date.getUTCMonth() + 1) &&
    (eitherDay ? byDate || byWeekday : byDate && byWeekday);
}

function* firingDays(calendar: Calendar, from = 0): Generator<number> {
  const span = calendar.days || calendar.months ? DAYS_TO_SEARCH : 2 * 7;
  for (let day = from; day < from + span; day++) if (firesOn(calendar, day)) yield day;
}

function upTo(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

function widestStep(values: number[]): number {
  return values.slice(1).reduce((widest, value, at) => Math.max(widest, value - values[at]), 0);
}

/** The longest time from one firing to the next, in seconds. Clock changes are not counted. */
export function longestGap(timing: Timing): number {
  if ("every" in timing) return timing.every;
  const times = (timing.hours ?? upTo(24))
    .flatMap((hour) => (timing.minutes ?? upTo(60)).map((minute) => hour * HOUR + minute * MINUTE));
  const betweenDays = widestStep([...firingDays(timing)]) * DAY + times[0] - times.at(-1)!;
  return Math.max(widestStep(times), betweenDays);
}

/** The first firing after a time. An interval counts from `started`. */
export function nextFiring(timing: Timing, after: number, started: number): number | undefined {
  if ("every" in timing) {
    return started + (Math.floor(Math.max(0, after - started) / timing.every) + 1) * timing.every;
  }
  const today = Math.floor((after - new Date(after * 1000).getTimezoneOffset() * MINUTE) / DAY);
  for (const day of firingDays(timing, today)) {
    const at = (hour: number, minute: number): number =>
      new Date(1970, 0, day + 1, hour, minute).getTime() / 1000;
    for (const hour of (timing.hours ?? upTo(24)).filter((hour) => at(hour, 59) > after)) {
      const minute = (timing.minutes ?? upTo(60)).find((minute) => at(hour, minute) > after);
      if (minute !== undefined) return at(hour, minute);
    }
  }
}

/** A duration in the largest unit that loses nothing, such as `90m`. */
export function exactDuration(seconds: number): string {
  const [size, unit] = ([[DAY, "d"], [HOUR, "h"], [MINUTE, "m"]] as const)
    .find(([size]) => seconds % size === 0) ?? [1, "s"];
  return `${seconds / size}${unit}`;
}

export function describeTiming(timing: Timing): string {
  return "every" in timing ? `every ${exactDuration(timing.every)}` : `at "${timing.expression}"`;
}

/** Each as `--cron` takes it, or as `every 1h`. */
export function timingsText(timings: Timing[]): string {
  return timings.map((one) => "every" in one ? describeTiming(one) : one.expression).join("; ");
}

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
