// Reads a service and its timer, after systemd.syntax(7) and systemd.time(7). Pure.

import { parseDuration } from "../../base/duration.ts";
import { home } from "../../base/paths.ts";
import { calendarOf } from "../calendar.ts";
import type { Launch } from "../entry.ts";
import type { Calendar, Field, Timing } from "../timing.ts";
import { VIA_SHELL, WEEKDAYS } from "./units.ts";

const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", s: " " };
const SHORTHANDS: Record<string, string> = {
  minutely: "*:*",
  hourly: "*:00",
  daily: "00:00",
  weekly: "Mon 00:00",
  monthly: "*-*-01 00:00",
  yearly: "*-01-01 00:00",
};
const ON_CALENDAR = /^(?:([a-z,.-]+) +)?(?:(?:\*-)?(\S+)-(\S+) +)?([^\s:]+):([^\s:]+)(?::0+)?$/i;

/** The values of a setting. An empty one clears those before it. */
function valuesOf(unit: string, key: string): string[] {
  const values = unit.split("\n").filter((line) => line.startsWith(`${key}=`))
    .map((line) => line.slice(key.length + 1).replace(/^[ \t]+|[ \t\r]+$/g, ""));
  return values.slice(values.lastIndexOf("") + 1);
}

function expanded(text: string): string {
  return text.replace(/%([%h])/g, (_, sign) => sign === "h" ? home() : sign);
}

export function withoutEscapes(text: string): string {
  const decoded = (bytes: string): string =>
    new TextDecoder("utf-8", { ignoreBOM: true })
      .decode(Uint8Array.fromHex(bytes.replaceAll("\\x", "")));
  return text.replace(
    /((?:\\x[0-9a-f]{2})+)|\\(.)/gi,
    (_, bytes, sign) => bytes ? decoded(bytes) : ESCAPES[sign] ?? sign,
  );
}

function wordsIn(value: string): string[] {
  return Array.from(
    value.matchAll(/"((?:[^"\\]|\\.)*)"|'([^']*)'|[^ \t]+/gs),
    ([bare, double, single]) => withoutEscapes(expanded(double ?? single ?? bare)),
  );
}

export function launchIn(service: string): Launch | undefined {
  const [line, ...more] = valuesOf(service, "ExecStart");
  if (!line || more.length > 0) return undefined;
  const words = wordsIn(line).map((word) => word.replaceAll("$$", "$"));
  const viaShell = VIA_SHELL.every((word, index) => word === words[index]);
  const pairs = valuesOf(service, "Environment").flatMap(wordsIn)
    .map((pair) => pair.split(/=(.*)/s, 2));
  return {
    command: words.slice(viaShell ? VIA_SHELL.length : 0),
    folder: expanded(valuesOf(service, "WorkingDirectory").at(-1) ?? home()),
    env: Object.fromEntries(pairs),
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

/** Undefined for what `--every` and `--cron` cannot say. */
export function timerTiming(timer: string): Timing | undefined {
  const [first, second, ...more] = valuesOf(timer, "OnCalendar");
  if (!first) {
    const every = parseDuration(valuesOf(timer, "OnUnitActiveSec").at(-1) ?? "");
    return every ? { every } : undefined;
  }
  const fields = fieldsIn(first);
  if (!fields || !second) return fields && calendarOf(fields);
  // Two are one calendar if the second is the first with weekdays in place of its dates.
  const other = fieldsIn(second);
  const same = JSON.stringify({ ...other, days: fields.days, weekdays: undefined }) ===
    JSON.stringify(fields);
  if (!same || more.length > 0 || !other?.weekdays || other.days) return undefined;
  return calendarOf({ ...fields, weekdays: other.weekdays, eitherDay: true });
}
