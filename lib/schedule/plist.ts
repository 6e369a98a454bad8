// An entry as a LaunchAgent, and a LaunchAgent read back.

import { build, parse } from "plist";
import { attempt, UsageError } from "../base/errors.ts";
import { object } from "../store/shape.ts";
import { type Definition, type Entry, type Launch, markOf } from "./entry.ts";
import { USE_CRON } from "./macos.ts";
import { type Calendar, calendarOf, type Field, type Timing } from "./timing.ts";

/** launchd's default ThrottleInterval. */
const SHORTEST_INTERVAL = 10;
const MOST_MOMENTS = 1000;
/** Longer than it takes us to end a run's children and send its alert. */
const EXIT_SECONDS = 30;
// deno-lint-ignore no-control-regex
const NOT_IN_XML = /[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/;

type Moment = Record<string, number>;

export function agentLabel(name: string): string {
  return `claude-quota-guard.${name}`;
}

/** launchd has no lists or ranges, so each combination is a dictionary of its own. */
function combinations(fields: Record<string, Field>): Moment[] {
  return Object.entries(fields).reduce<Moment[]>(
    (moments, [key, values]) =>
      values ? moments.flatMap((rest) => values.map((at) => ({ ...rest, [key]: at }))) : moments,
    [{}],
  );
}

export function calendarIntervals(calendar: Calendar): Moment[] {
  const { expression, minutes, hours, days, months, weekdays, eitherDay } = calendar;
  if (days && weekdays && !eitherDay) {
    throw new UsageError(
      `launchd cannot express "${expression}": it fires on a day of the month or a weekday, ` +
        `and cannot require both. Drop one of the two, or use ${USE_CRON}`,
    );
  }
  const dayFields: Record<string, Field>[] = eitherDay
    ? [{ Day: days }, { Weekday: weekdays }]
    : [{ Day: days, Weekday: weekdays }];
  const moments = dayFields
    .flatMap((day) => combinations({ Month: months, ...day, Hour: hours, Minute: minutes }));
  if (moments.length <= MOST_MOMENTS) return moments;
  throw new UsageError(
    `launchd cannot express "${expression}": it has no ranges, so this takes ${moments.length} ` +
      `entries, and the limit is ${MOST_MOMENTS}. Use --every, or ${USE_CRON}`,
  );
}

function startKey(timing: Timing): Record<string, number | Moment[]> {
  if (!("every" in timing)) return { StartCalendarInterval: calendarIntervals(timing) };
  if (timing.every >= SHORTEST_INTERVAL) return { StartInterval: timing.every };
  throw new UsageError(
    `launchd cannot start a job more often than every ${SHORTEST_INTERVAL}s: raise --every`,
  );
}

export function agentPlist(entry: Entry): string {
  const { name, timing, command, folder, env, log } = entry;
  const [banned] = NOT_IN_XML.exec([...command, ...Object.values(env), folder, log].join("")) ?? [];
  if (banned) {
    const code = banned.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
    throw new UsageError(
      `launchd cannot express the control character U+${code}, which XML forbids: ` +
        "put the command in a script, and schedule that",
    );
  }
  const xml = build({
    Label: agentLabel(name),
    ProgramArguments: command,
    WorkingDirectory: folder,
    EnvironmentVariables: env,
    ...startKey(timing),
    StandardOutPath: log,
    StandardErrorPath: log,
    ExitTimeOut: EXIT_SECONDS,
  });
  return `${xml.replace("<plist ", (root) => `<!-- ${markOf(entry)} -->\n${root}`)}\n`;
}

/** launchd ignores a value that is not a string. */
function text(value: unknown): string {
  return typeof value === "string" ? value : "";
}

function variables(value: unknown): Record<string, string> {
  const pairs = Object.entries(Object(value)).map(([name, given]) => [name, text(given)]);
  return Object.fromEntries(pairs);
}

const toAgent = object({
  Label: text,
  Program: text,
  ProgramArguments: (value) => Array.isArray(value) ? value.map(String) : [],
  EnvironmentVariables: variables,
  WorkingDirectory: text,
  StandardInPath: text,
  StandardOutPath: text,
  StandardErrorPath: text,
  StartInterval: (value): unknown => value,
  StartCalendarInterval: (value): unknown => value,
  RunAtLoad: Boolean,
  AbandonProcessGroup: Boolean,
  KeepAlive: Boolean,
  Disabled: Boolean,
});

export type Agent = ReturnType<typeof toAgent>;

/** What launchd starts. */
export function argvOf({ Program, ProgramArguments: [first = "", ...args] }: Agent): string[] {
  return [Program || first, ...args];
}

export function agentLaunch(agent: Agent): Launch {
  const { WorkingDirectory, EnvironmentVariables: env } = agent;
  return { command: argvOf(agent), folder: WorkingDirectory || "/", env };
}

/** The XML parser prints its complaints, quoting the file, as well as throwing them. */
export function parseAgent(plist: string | Uint8Array): Agent | undefined {
  const { error, warn } = console;
  console.error = console.warn = () => {};
  const agent = attempt(() => toAgent(parse(plist)));
  Object.assign(console, { error, warn });
  return agent;
}

const KEYS = ["Minute", "Hour", "Day", "Month", "Weekday"];

/** The same text for two lists of the same moments. Sunday is both 0 and 7. */
function keyOf(moments: Moment[]): string {
  const keys = moments.map((moment) =>
    KEYS.map((key) => key === "Weekday" ? moment[key] % 7 : moment[key]).join()
  );
  return [...new Set(keys)].sort().join(" ");
}

/** Undefined if no one calendar fires at just these moments. */
function calendarFor(moments: Moment[]): Calendar | undefined {
  const [minutes, hours, days, months, weekdays] = KEYS.map((key): Field => {
    const values = moments.flatMap((moment) => moment[key] ?? []);
    return values.length > 0 ? values : undefined;
  });
  const eitherDay = days !== undefined && weekdays !== undefined;
  const calendar = calendarOf({ minutes, hours, days, months, weekdays, eitherDay });
  // 06:00 and 18:30 are two moments, and the fields that allow both make four.
  const exact = calendar && attempt(() => keyOf(calendarIntervals(calendar)) === keyOf(moments));
  return exact ? calendar : undefined;
}

/** It fires at each of these. */
export function agentTimings(
  { StartInterval, StartCalendarInterval }: Pick<Agent, "StartInterval" | "StartCalendarInterval">,
): Timing[] {
  if (!StartCalendarInterval) {
    return Number(StartInterval) > 0 ? [{ every: Number(StartInterval) }] : [];
  }
  // A moment with both day keys fires on either.
  const moments: Moment[] = [StartCalendarInterval].flat().map(Object).flatMap((moment) =>
    "Day" in moment && "Weekday" in moment
      ? [{ ...moment, Day: undefined }, { ...moment, Weekday: undefined }]
      : [moment]
  );
  const whole = calendarFor(moments);
  if (whole) return [whole];
  const byTime = Map.groupBy(moments, ({ Hour, Minute }) => `${Hour}:${Minute}`);
  return [...byTime.values()].flatMap((alike) =>
    calendarFor(alike) ?? alike.flatMap((moment) => calendarFor([moment]) ?? [])
  );
}

export function readPlist(text: string): Definition {
  const agent = parseAgent(text);
  const launch = agent && agentLaunch(agent);
  return {
    timings: agent ? agentTimings(agent) : [],
    launch: launch?.command[0] ? launch : undefined,
  };
}
