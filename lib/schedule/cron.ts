// A crontab line, after crontab(5): what cron does with one, and ours, written and read. Pure.

import { DAY, HOUR, MINUTE } from "../base/clock.ts";
import { attempt, UsageError } from "../base/errors.ts";
import { basename, dirname, home } from "../base/files.ts";
import { shellWord } from "../base/text.ts";
import { type Definition, type Entry, type Launch, markOf } from "./entry.ts";
import { exactDuration, parseCron, type Timing } from "./timing.ts";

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

/** A word whose meaning depends on nothing around it: no variable, glob or operator. */
const WORD = /(?:[^\s'"\\$`;&|<>()*?[{~#]|'[^']*'|\\.|"(?:\$nl|[^"$`\\]*)")+/.source;
const WORDS = new RegExp(WORD, "g");
const CODE = new RegExp(
  `^logs=${WORD}; \\([^)]*\\); exec \\S+ 2>&1; cd (${WORD}) &&((?: +${WORD})+)(?:\\s+#.*)?\\s*$`,
);

function unquote(word: string): string {
  return word.replace(
    /'([^']*)'|\\(.)|"([^"]*)"/g,
    (_, single, escaped, double) => double === "$nl" ? "\n" : single ?? escaped ?? double,
  );
}

function launchIn(code: string): Launch | undefined {
  const [, folder, rest] = CODE.exec(code) ?? [];
  if (!folder) return undefined;
  const words = rest.match(WORDS)!;
  const start = words.findIndex((word) => !/^\w+=/.test(word));
  const env = words.slice(0, start).map((word) => /^(\w+)=(.*)/s.exec(unquote(word))!.slice(1));
  const command = words.slice(start).map(unquote);
  return start < 0 ? undefined : { command, folder: unquote(folder), env: Object.fromEntries(env) };
}

/** `script` is the text of the file that holds a command too long for the line. */
export function readLine(line: string, script = ""): Definition {
  const parts = splitLine(line);
  const own = parts.code.replace(DEFINE_NEWLINE, "");
  const launch = launchIn(own.startsWith("/bin/sh ") ? script.replace(/^#.*\n/, "") : own);
  return { timings: lineTimings(parts), launch };
}
