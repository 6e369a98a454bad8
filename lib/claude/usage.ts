// What Claude meters: a subscription's windows, the families of models, and what a call has used.

import { DAY, HOUR } from "../base/clock.ts";
import { type CliEvent, numberOf, objectOf } from "./events.ts";

export const WINDOWS = ["five_hour", "seven_day"] as const;
export type Window = typeof WINDOWS[number];

export const WINDOW_NAMES: Record<Window, string> = { five_hour: "5-hour", seven_day: "weekly" };
export const WINDOW_SECONDS: Record<Window, number> = { five_hour: 5 * HOUR, seven_day: 7 * DAY };

/** How full a subscription's window is, from 0 to 1. */
export interface Reading {
  window: Window;
  utilization: number;
  resetsAt: number | null;
  /** Set while calls are billed as extra usage, with the reset of the limit that was passed. */
  extra?: { until: number | null };
}

export function rateLimitInfos(events: CliEvent[]): CliEvent[] {
  return events.filter(({ type }) => type === "rate_limit_event")
    .map((event) => objectOf(event.rate_limit_info));
}

function readingsIn(info: CliEvent): Reading[] {
  const readings = WINDOWS.flatMap((window) => {
    const named = info.rateLimitType === window ? info : null;
    const source = objectOf(objectOf(info.unifiedWindows)[window] ?? named);
    const utilization = numberOf(source.utilization);
    return utilization === null
      ? []
      : [{ window, utilization, resetsAt: numberOf(source.resetsAt) }];
  });
  if (info.isUsingOverage !== true) return readings;
  const until = numberOf(info.resetsAt);
  // Older versions give no figure with extra usage, though it begins only at a limit.
  const window = String(info.rateLimitType).startsWith("seven_day") ? "seven_day" : "five_hour";
  if (readings.length === 0) readings.push({ window, utilization: 1, resetsAt: until });
  return readings.map((reading) => ({ ...reading, extra: { until } }));
}

/** The latest reading of each window. Older versions give only the one that is nearly full. */
export function readUsage(events: CliEvent[]): Reading[] {
  const readings = rateLimitInfos(events).flatMap(readingsIn);
  return WINDOWS.flatMap((window) => readings.findLast((one) => one.window === window) ?? []);
}

/** The readings in the JSON that a `statusLine` command is given. Either window may be absent. */
export function readStatusLine(input: unknown): Reading[] {
  return WINDOWS.flatMap((window) => {
    const source = objectOf(objectOf(objectOf(input).rate_limits)[window]);
    const percent = numberOf(source.used_percentage);
    if (percent === null) return [];
    const utilization = Math.round(percent * 100) / 10_000;
    return [{ window, utilization, resetsAt: numberOf(source.resets_at) }];
  });
}

/** The window that a limit message is about, if it names one. */
export function windowNamedIn(line: string): Window | undefined {
  if (/\b(5-hour|session) limit\b/i.test(line)) return "five_hour";
  if (/\bweekly limit\b/i.test(line)) return "seven_day";
}

/** Whether a limit message is about a subscription's own windows, and not about money or an admin. */
export function namesAPlanLimit(line: string): boolean {
  const which = [
    "5-hour",
    "session",
    "weekly",
    "usage",
    ...FAMILIES.map((name) => `${name}( [\\d.]+)?`),
  ];
  const limit = `((${which.join("|")}) ){0,2}limit`;
  const wordings = `You('ve| have) (hit|reached) your ${limit}|(Claude (AI )?)?${limit} reached`;
  return new RegExp(`^(${wordings}|You're out of extra usage)`, "i").test(
    line.replaceAll("’", "'"),
  );
}

/** What a result object says of the work behind it. */
export interface Accounting {
  costUsd: number | null;
  /** Input, output and cache tokens together. */
  tokens: number | null;
  /** The tools that were denied, each once. */
  denied: string[];
  turns: number | null;
}

const TOKEN_COUNT = /^(input|output|cache_?(read|creation)_?input)_?tokens$/i;

function sumTokens(usages: unknown[]): number | null {
  const counts = usages.flatMap((usage) => Object.entries(objectOf(usage)))
    .flatMap(([name, value]) => TOKEN_COUNT.test(name) ? numberOf(value) ?? [] : []);
  return counts.length > 0 ? counts.reduce((sum, count) => sum + count) : null;
}

export function readAccounting(result: CliEvent = {}): Accounting {
  const denied = [result.permission_denials].flat().map(objectOf)
    .filter(({ auto_mode_unchecked }) => !auto_mode_unchecked).map(({ tool_name }) => tool_name);
  return {
    costUsd: numberOf(result.total_cost_usd),
    // Only `modelUsage` includes subagents, and old versions lack it.
    tokens: sumTokens(Object.values(objectOf(result.modelUsage))) ?? sumTokens([result.usage]),
    denied: [...new Set(denied.filter((name) => typeof name === "string"))],
    turns: numberOf(result.num_turns),
  };
}

export const FAMILIES = ["opus", "sonnet", "haiku", "fable", "mythos"];

/** The family that an alias or a full id names, if it names one. */
export function familyOf(model: string | null | undefined): string | undefined {
  return model?.toLowerCase().split(/[^a-z]+/).find((word) => FAMILIES.includes(word));
}

export function isFamily(model: string | null): boolean {
  return FAMILIES.some((family) => family === model);
}

/** A cheap model of another family, which can show whether a fault is this model's alone. */
export function anotherModel(model: string | null): string {
  return familyOf(model) === "haiku" ? "sonnet" : "haiku";
}
