// What may be typed after each command. It is read from the help, so the two cannot differ. Pure.

import { SCHEDULER_NAMES } from "../../schedule/entry.ts";

export interface Option {
  flag: string;
  about: string;
  /** What its value may be: one of some words, a path, or anything. Absent if it takes none. */
  value?: string[] | "path" | "any";
}

export interface Grammar {
  name: string;
  about: string;
  /** What its first operand may be. */
  operand?: string[] | "label";
  options: Option[];
}

export const PROGRAM = "claude-quota-guard";
/** What the scripts run to list the labels, one a line. */
export const LIST_LABELS = `${PROGRAM} completions --labels 2>/dev/null`;

const CHOICES: Record<string, string[]> = {
  "--scheduler": [...SCHEDULER_NAMES, "none"],
  "--on-streak": ["explain", "hold"],
};

/** Each line such as `  --timeout 30m   End the command`. */
export function optionsIn(help: string): Option[] {
  const lines = help.matchAll(/^ {2}(--[a-z-]+)(?:\[\S+\]| (\S+(?: \S+)*))? {2,}(.+)$/gm);
  const options = Array.from(lines, ([, flag, sample, about]): Option => ({
    flag,
    about,
    value: !sample ? undefined : CHOICES[flag] ?? (/^(FILE|DIR)$/.test(sample) ? "path" : "any"),
  }));
  return [...options, { flag: "--help", about: "Show what it does" }];
}
