// What cron does with a line of a crontab, after crontab(5). Pure.

import { attempt } from "../../base/errors.ts";
import { home } from "../../base/paths.ts";
import type { Launch } from "../entry.ts";
import { parseCron, type Timing } from "../timing.ts";

export const CRON_PATH = "/usr/bin:/bin";

const LINE = /^(\s*(@\w+|[-\d*~]\S*(?:[ \t]+\S+){4})[ \t]+)((?:\\[^\n]?|[^%\\\n])*)(?:%([^]*))?/;
const SETTING = /^\s*([A-Za-z_]\w*)\s*=\s*(?:"(.*)"|'(.*)'|(.*))$/;

interface CronLine {
  /** Its five fields, or a word such as `@daily`. */
  time: string;
  /** The command up to its first bare `%`, with its escapes, and its offset in the line. */
  written: string;
  start: number;
  /** What the shell is given. */
  code: string;
  /** What follows the first bare `%`. */
  input?: string;
}

/** Every part is empty for a line that is no entry. */
export function splitLine(text: string): CronLine {
  const [, head = "", time = "", written = "", rest] = LINE.exec(text.trimEnd()) ?? [];
  return {
    time: time.split(/\s+/).join(" "),
    written,
    start: head.length,
    code: written.replace(/\\([\\%])/g, "$1"),
    input: rest?.replace(/\\?%/g, (sign) => sign === "%" ? "\n" : "%").concat("\n"),
  };
}

/** None for `@reboot`, and for fields that we cannot read. */
export function lineTimings({ time }: CronLine): Timing[] {
  return attempt(() => [parseCron(time)]) ?? [];
}

/** The variables that these lines set for those below them. */
export function variablesIn(lines: { text: string }[]): Record<string, string> {
  return Object.fromEntries(
    lines.map(({ text }) => SETTING.exec(text)).filter((match) => match !== null)
      .map(([, name, double, single, bare]) => [name, double ?? single ?? bare]),
  );
}

/** The process that cron starts for a line, given the variables that are set above it. */
export function cronInvocation(text: string, env: Record<string, string>): Launch {
  const { code, input } = splitLine(text);
  return { command: [env.SHELL ?? "/bin/sh", "-c", code], folder: env.HOME ?? home(), env, input };
}
