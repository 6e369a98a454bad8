// What cron does with a line of a crontab, after crontab(5). Pure.

import { attempt } from "../../base/errors.ts";
import { home } from "../../base/paths.ts";
import type { Launch } from "../entry.ts";
import { parseCron, type Timing } from "../timing.ts";

const LINE = /^\s*(@\w+|(?:\S+\s+){4}\S+)\s+((?:\\[^]|[^\\%])*\\?)(?:%([^]*))?$/;
const SETTING = /^\s*([A-Za-z_]\w*)\s*=\s*(?:"(.*)"|'(.*)'|(.*))$/;

export interface CronLine {
  /** Absent for `@reboot`, and for fields that we cannot read. */
  timing?: Timing;
  /** What the shell is given. */
  code: string;
  /** What follows the first bare `%`. */
  input?: string;
}

export function splitLine(text: string): CronLine {
  const [, time = "", code = "", rest] = LINE.exec(text.trimEnd()) ?? [];
  return {
    timing: attempt(() => parseCron(time)),
    code: code.replace(/\\([\\%])/g, "$1"),
    input: rest?.replace(/\\?%/g, (sign) => sign === "%" ? "\n" : "%").concat("\n"),
  };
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
