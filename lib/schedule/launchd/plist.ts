// An entry as a LaunchAgent. Pure.

import { build } from "plist";
import { UsageError } from "../../base/errors.ts";
import { type Entry, markOf } from "../entry.ts";
import { USE_CRON } from "./macos.ts";
import type { Calendar, Field, Timing } from "../timing.ts";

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
