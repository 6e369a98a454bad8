// An entry as a crontab line. Pure.

import { DAY, HOUR, MINUTE } from "../../base/clock.ts";
import { UsageError } from "../../base/errors.ts";
import { basename, dirname } from "../../base/paths.ts";
import { shellWord } from "../../base/text.ts";
import { type Entry, markOf } from "../entry.ts";
import { exactDuration, type Timing } from "../timing.ts";

/** cron's buffer holds 1000 bytes, and some versions cut a longer line without a word. */
export const LINE_BYTES = 990;
/** A line cannot hold a newline, and `$(…)` drops one that comes last. */
export const DEFINE_NEWLINE = `eval "$(printf 'nl="\\n"')"; `;

/** Whether cron can hold this line. */
export function fitsInCrontab(line: string): boolean {
  return new TextEncoder().encode(line).length <= LINE_BYTES;
}

export function cronFields(timing: Timing): string {
  if (!("every" in timing)) return timing.expression;
  const { every } = timing;
  const step = (unit: number): string => every === unit ? "*" : `*/${every / unit}`;
  if (every === 7 * DAY) return "0 0 * * 0";
  if (every === DAY) return "0 0 * * *";
  if (every % HOUR === 0 && DAY % every === 0) return `0 ${step(HOUR)} * * *`;
  if (every % MINUTE === 0 && HOUR % every === 0) return `${step(MINUTE)} * * * *`;
  throw new UsageError(
    `cron cannot express --every ${exactDuration(every)}: it counts from the start of each hour ` +
      "and day. Use minutes that divide an hour, hours that divide a day, 1d or 7d, or use --cron",
  );
}

/**
 * One word for `sh`, by way of cron, which ends the command at a bare `%`. Crons disagree on two
 * backslashes in a row, so an empty pair of quotes keeps them apart.
 */
export function cronWord(word: string): string {
  if (/^--[\w-]+=[\w.]+$/.test(word)) return word;
  return shellWord(word).replace(/\\(?=[\\%])/g, "\\''").replaceAll("%", "\\%")
    .replaceAll("\n", `'"$nl"'`);
}

function shellCode({ command, folder, env, log }: Entry, quote: (word: string) => string): string {
  const variables = Object.entries(env).map(([name, value]) => `${name}=${quote(value)}`);
  // With its log folder gone, the redirection would fail and the job would never start.
  return `logs=${quote(dirname(log))}; (umask 077; mkdir -p "$logs"); ` +
    `exec >>"$logs"/${basename(log)} 2>&1; ` +
    `cd ${quote(folder)} && ${[...variables, ...command.map(quote)].join(" ")}`;
}

/** The line, and the text for the file at `script` if the command does not fit on it. */
export function cronDefinition(entry: Entry, script: string): string[] {
  const mark = `# ${markOf(entry)}`;
  const line = (code: string): string =>
    `${cronFields(entry.timing)} ${code.includes('"$nl"') ? DEFINE_NEWLINE : ""}${code} ${mark}\n`;
  const whole = line(shellCode(entry, cronWord));
  if (fitsInCrontab(whole)) return [whole];
  const short = line(`/bin/sh ${cronWord(script)}`);
  if (fitsInCrontab(short)) return [short, `${mark}\n${shellCode(entry, shellWord)}\n`];
  throw new UsageError(`cron cannot express a line of over ${LINE_BYTES} bytes: shorten the label`);
}
