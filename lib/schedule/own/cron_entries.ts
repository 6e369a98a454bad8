// The lines that a person wrote in their crontab.

import { messageOf } from "../../base/errors.ts";
import { which } from "../../process/programs.ts";
import { isComment, type Line, readCrontab } from "../cron/crontab.ts";
import { cronInvocation, splitLine, variablesIn } from "../cron/invocation.ts";
import { wrapLine } from "./cron_wrap.ts";
import { cannotAdopt, exactText, NOT_UTF8, type Reading, type WrittenEntry } from "./own_entry.ts";
import { parseShell } from "../survey/shell.ts";
import { plainWord, unescaped } from "../word.ts";

/** The time, and the command up to its first bare `%`. */
const ENTRY = /^(\s*(@\w+|[-\d*~]\S*(?:[ \t]+\S+){4})[ \t]+)((?:\\[^\n]?|[^%\\\n])*)/;

function entryOn(line: Line, number: number, env: Record<string, string>): WrittenEntry[] {
  const exact = exactText(line.bytes);
  const source = exact ?? line.text;
  const [, head, time, command] = ENTRY.exec(source) ?? [];
  if (!command) return [];
  const code = unescaped(command, head.length, /\\%/g, () => "%");
  const launch = cronInvocation(source, env);
  const [shell] = launch.command;
  const afterCode = code.text.slice(parseShell(code).steps.at(-1)?.end);
  return [{
    scheduler: "cron",
    where: `crontab line ${number}`,
    name: /#(.*)/.exec(afterCode)?.[1].trim() ?? "",
    schedule: time.split(/\s+/).join(" "),
    timing: () => splitLine(source).timing,
    command: source.slice(head.length).trim(),
    launch,
    words: [plainWord(shell), plainWord("-c"), code],
    path: env.PATH ?? "/usr/bin:/bin",
    logs: [],
    source,
    cautions: [],
    wrap: (job, others, calls) =>
      exact === undefined
        ? cannotAdopt(NOT_UTF8)
        : wrapLine({ source, code, shell, calls }, job, others),
  }];
}

export async function cronEntries(): Promise<Reading<WrittenEntry>> {
  const reading: Reading<WrittenEntry> = { entries: [], unreadable: [] };
  const lines = !which("crontab") ? [] : await readCrontab().catch((error) => {
    const problem = messageOf(error);
    // The status of a command that is not there, as from a stub that a package left behind.
    if (!problem.includes("(exit 127)")) {
      reading.unreadable.push({ scheduler: "cron", where: "crontab", problem });
    }
    return [];
  });
  for (const [index, line] of lines.entries()) {
    if (isComment(line.text) || line.label !== undefined) continue;
    reading.entries.push(...entryOn(line, index + 1, variablesIn(lines.slice(0, index))));
  }
  return reading;
}
