import { type CliEvent, numberOf, objectOf } from "./events.ts";

const WINDOWS = ["five_hour", "seven_day"] as const;
export type Window = typeof WINDOWS[number];

export const WINDOW_NAMES: Record<Window, string> = { five_hour: "5-hour", seven_day: "weekly" };

/** How full a subscription's window is, from 0 to 1. */
export interface Reading {
  window: Window;
  utilization: number;
  resetsAt: number | null;
}

export function rateLimitInfos(events: CliEvent[]): CliEvent[] {
  return events.filter(({ type }) => type === "rate_limit_event")
    .map((event) => objectOf(event.rate_limit_info));
}

/** The latest reading of each window. Older versions give only the one that is nearly full. */
export function readUsage(events: CliEvent[]): Reading[] {
  const infos = rateLimitInfos(events);
  return WINDOWS.flatMap((window) =>
    infos.flatMap((info) => {
      const source = objectOf(
        objectOf(info.unifiedWindows)[window] ?? (info.rateLimitType === window ? info : null),
      );
      const utilization = numberOf(source.utilization);
      return utilization === null
        ? []
        : [{ window, utilization, resetsAt: numberOf(source.resetsAt) }];
    }).slice(-1)
  );
}
