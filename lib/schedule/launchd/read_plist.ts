// Reads when a LaunchAgent fires, and what it starts.

import { attempt } from "../../base/errors.ts";
import * as is from "../../store/shape.ts";
import { calendarOf } from "../calendar.ts";
import type { Definition } from "../entry.ts";
import type { Field, Timing } from "../timing.ts";
import { parsePlist } from "./agents.ts";
import { calendarIntervals } from "./plist.ts";

const launchShape = is.object({
  ProgramArguments: is.array(is.string),
  WorkingDirectory: is.or(is.string, "/"),
  EnvironmentVariables: is.record(is.string),
});

const KEYS = ["Minute", "Hour", "Day", "Month", "Weekday"];

/** The same text for two lists of the same moments. Sunday is both 0 and 7. */
function keyOf(moments: Record<string, number>[]): string {
  const keys = moments.map((moment) =>
    KEYS.map((key) => key === "Weekday" ? moment[key] % 7 : moment[key]).join()
  );
  return [...new Set(keys)].sort().join(" ");
}

/** Undefined for what `--every` and `--cron` cannot say. */
export function agentTiming(
  { StartInterval, StartCalendarInterval }: Record<string, unknown>,
): Timing | undefined {
  if (!StartCalendarInterval) {
    return Number(StartInterval) > 0 ? { every: Number(StartInterval) } : undefined;
  }
  // A moment with both day keys fires on either.
  const moments = [StartCalendarInterval].flat().map(Object).flatMap((moment) =>
    "Day" in moment && "Weekday" in moment
      ? [{ ...moment, Day: undefined }, { ...moment, Weekday: undefined }]
      : [moment]
  );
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

export async function readPlist(text: string): Promise<Definition> {
  const plist = Object(await parsePlist(text));
  const agent = attempt(() => launchShape(plist));
  const launch = agent?.ProgramArguments[0]
    ? {
      command: agent.ProgramArguments,
      folder: agent.WorkingDirectory,
      env: agent.EnvironmentVariables,
    }
    : undefined;
  return { timing: agentTiming(plist), launch };
}
