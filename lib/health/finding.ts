import type { Facts } from "./facts.ts";

export type Level = "OK" | "WARN" | "RED";

export interface Finding {
  level: Level;
  message: string;
  fix?: string;
  /**
   * Names a problem that the watchdog is to announce, for as long as it lasts. Absent where a job
   * or a circuit has told of it already.
   */
  news?: string;
  /** Told once, with no daily reminder: the person did it on purpose. */
  once?: boolean;
  /** The check could not run, so what it found before may still hold. */
  unchecked?: boolean;
}

/** One check. It gives an OK finding, or one finding for each problem. */
export type Check = (facts: Facts) => Finding[];

export function ok(message: string): Finding {
  return { level: "OK", message };
}

export function warning(message: string, fix: string, news?: string): Finding {
  return { level: "WARN", message, fix, news };
}

export function red(message: string, fix: string, news?: string): Finding {
  return { level: "RED", message, fix, news };
}

/** A check that could not run is never OK. */
export function unchecked(why: string, fix = "repair or remove what is named"): Finding {
  return { ...warning(`could not be checked: ${why}`, fix), unchecked: true };
}

export function orOk(problems: Finding[], message: string): Finding[] {
  return problems.length > 0 ? problems : [ok(message)];
}
