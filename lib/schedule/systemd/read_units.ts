// What a service starts, and when its timer fires, after systemd.time(7). Pure.

import { parseDuration } from "../../base/duration.ts";
import { userPath } from "../../base/paths.ts";
import { calendarOf } from "../calendar.ts";
import type { Definition, Launch } from "../entry.ts";
import type { Calendar, Field, Timing } from "../timing.ts";
import {
  assignmentsIn,
  commandWords,
  listed,
  type Setting,
  settingsIn,
  valueOf,
} from "./unit_file.ts";
import { VIA_SHELL, WEEKDAYS } from "./units.ts";

const SHORTHANDS: Record<string, string> = {
  minutely: "*:*",
  hourly: "*:00",
  daily: "00:00",
  weekly: "Mon 00:00",
  monthly: "*-*-01 00:00",
  yearly: "*-01-01 00:00",
};
const ON_CALENDAR = /^(?:([a-z,.-]+) +)?(?:(?:\*-)?(\S+)-(\S+) +)?([^\s:]+):([^\s:]+)(?::0+)?$/i;

/** What one of its commands starts. `fromFiles` is the assignments in its environment files. */
export function serviceLaunch(
  service: Setting[],
  exec: Pick<Setting, "raw" | "start">,
  fromFiles: string[] = [],
): Launch {
  const pairs = [...assignmentsIn(service), ...fromFiles].filter((text) => /^\w+=/.test(text));
  const env = Object.fromEntries(pairs.map((text) => text.split(/=(.*)/s, 2)));
  const words = commandWords(exec, { HOME: userPath("~"), ...env }).map(({ text }) => text);
  const viaShell = VIA_SHELL.every((word, index) => word === words[index]);
  const folder = valueOf(service, "Service.WorkingDirectory").replace(/^-/, "");
  return {
    command: words.slice(viaShell ? VIA_SHELL.length : 0),
    folder: folder.startsWith("/") ? folder : userPath(folder || "~"),
    env,
  };
}

/** The numbers in a list of values, `a..b` ranges and `a/step` repetitions. */
function fieldOf(text: string | undefined, last: number): Field {
  if (text === undefined || text === "*") return undefined;
  return text.split(",").flatMap((item) => {
    const [, from, to, step] = /^(\d+)(?:\.\.(\d+))?(?:\/([1-9]\d*))?$/.exec(item) ?? [];
    const [end, stride] = [Math.min(last, Number(to ?? (step ? last : from))), Number(step ?? 1)];
    const length = Math.floor((end - Number(from)) / stride) + 1;
    return length > 0 ? Array.from({ length }, (_, at) => Number(from) + at * stride) : [NaN];
  });
}

/** Monday is 1 and Sunday 7, so that `Sat..Sun` is a range. */
function numbered(weekdays: string): string {
  const names = WEEKDAYS.map((name) => name.toLowerCase());
  return weekdays.toLowerCase().replace("-", "..")
    .replace(/[a-z]+/g, (name) => String(names.indexOf(name.slice(0, 3)) || 7));
}

function fieldsIn(text: string): Omit<Calendar, "expression"> | undefined {
  const match = ON_CALENDAR.exec(Object.hasOwn(SHORTHANDS, text) ? SHORTHANDS[text] : text);
  if (!match) return undefined;
  const [, weekdays, months, days, hours, minutes] = match;
  return {
    minutes: fieldOf(minutes, 59),
    hours: fieldOf(hours, 23),
    days: fieldOf(days, 31),
    months: fieldOf(months, 12),
    weekdays: fieldOf(weekdays && numbered(weekdays), 7)?.map((day) => day % 7),
    eitherDay: false,
  };
}

/** Two calendars are one if the second is the first with weekdays in place of its dates. */
function joined(first: Calendar, second: Calendar): Calendar | undefined {
  const times = ({ minutes, hours, months }: Calendar): string =>
    JSON.stringify([minutes, hours, months]);
  const isPair = !first.weekdays && first.days && second.weekdays && !second.days;
  if (!isPair || times(first) !== times(second)) return undefined;
  return calendarOf({ ...first, weekdays: second.weekdays, eitherDay: true });
}

/** It fires at each of these. There are none if `--every` and `--cron` cannot say one of them. */
export function timerTimings(timer: Setting[]): Timing[] {
  const calendars = listed(timer, "Timer.OnCalendar").map(({ raw }) => {
    const fields = fieldsIn(raw);
    return fields && calendarOf(fields);
  });
  if (calendars.length === 0) {
    const every = parseDuration(valueOf(timer, "Timer.OnUnitActiveSec"));
    return every ? [{ every }] : [];
  }
  if (!calendars.every((calendar) => calendar !== undefined)) return [];
  const both = calendars.length === 2 && joined(calendars[0], calendars[1]);
  return both ? [both] : calendars;
}

/** Reads back what `units.ts` wrote. */
export function readUnits(serviceText: string, timerText: string): Definition {
  const service = settingsIn(serviceText);
  const [exec, ...more] = listed(service, "Service.ExecStart");
  return {
    timings: timerTimings(settingsIn(timerText)),
    launch: exec && more.length === 0 ? serviceLaunch(service, exec) : undefined,
  };
}
