// Reads when a LaunchAgent fires, and what it starts.

import { attempt } from "../../base/errors.ts";
import { calendarOf } from "../calendar.ts";
import type { Definition } from "../entry.ts";
import type { Calendar, Field, Timing } from "../timing.ts";
import { type Agent, agentLaunch, parseAgent } from "./agents.ts";
import { calendarIntervals } from "./plist.ts";

type Moment = Record<string, number>;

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
