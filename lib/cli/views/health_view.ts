import type { Result } from "../../health/checks.ts";
import { redact } from "../../system/redact.ts";
import { oneLine } from "../../system/text.ts";
import { fit, paint } from "./layout.ts";

const LEVEL_COLOURS = { OK: "green", WARN: "yellow", RED: "red" } as const;

/** A result as it may be shown: its text may come from a plist or a command line. */
export function presentable({ check, level, message, fix }: Result): Omit<Result, "news"> {
  return { check, level, message: redact(oneLine(message)), fix: fix && redact(oneLine(fix)) };
}

/** One line for each result, unwrapped so that grep finds all of it, and its fix under it. */
export function healthLines(results: Result[]): string[] {
  return results.map(presentable).flatMap(({ check, level, message, fix }) => [
    `${paint(fit(level, 4), LEVEL_COLOURS[level])}  ${fit(check, 13)}  ${message}`,
    ...fix ? [`${" ".repeat(21)}fix: ${fix}`] : [],
  ]);
}
