// The lines that a person wrote in their crontab.

import { decodeStrictly } from "../../base/bytes.ts";
import { messageOf } from "../../base/errors.ts";
import { which } from "../../process/programs.ts";
import { type CrontabLine, isComment, readCrontab } from "../crontab.ts";
import { CRON_PATH, cronInvocation, lineTimings, splitLine, variablesIn } from "../cron.ts";
import { wrapLine } from "./cron_wrap.ts";
import { cannotAdopt, NOT_UTF8, type Reading, type WrittenEntry } from "./own_entry.ts";
import { parseShell } from "../survey/shell.ts";
import { plainWord, unescaped } from "../word.ts";

function entryOn(line: CrontabLine, number: number, env: Record<string, string>): WrittenEntry[] {
  const exact = decodeStrictly(line.bytes);
  const source = exact ?? line.text;
  const parts = splitLine(source);
  if (!parts.written) return [];
  const code = unescaped(parts.written, parts.start, /\\%/g, () => "%");
  const launch = cronInvocation(source, env);
  const [shell] = launch.command;
  const afterCode = code.text.slice(parseShell(code).steps.at(-1)?.end);
  return [{
    scheduler: "cron",
    where: `crontab line ${number}`,
    name: /#(.*)/.exec(afterCode)?.[1].trim() ?? "",
    schedule: parts.time,
    timings: () => lineTimings(parts),
    command: source.slice(parts.start).trim(),
    launch,
    words: [plainWord(shell), plainWord("-c"), code],
    path: env.PATH ?? CRON_PATH,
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

/** The labels of the jobs whose lines a person has put a `#` before, and has not written again. */
export async function commentedOutJobs(): Promise<string[]> {
  const lines = await readCrontab().catch(() => []);
  const labelsIn = (commented: boolean): string[] =>
    lines.filter(({ text }) => isComment(text) === commented)
      .map(({ text }) => splitLine(text.replace(/^[\s#]+/, "")).code)
      .flatMap((code) => /\s--job\s+(?:(["'])(.+?)\1|(\S+))/.exec(code)?.slice(2).join("") ?? []);
  const live = labelsIn(false);
  return labelsIn(true).filter((label) => !live.includes(label));
}
