// cron, after crontab(5): what it does with a line, our own lines, and the user's crontab.

import { DAY, HOUR, MINUTE } from "../base/clock.ts";
import { attempt, messageOf, UsageError } from "../base/errors.ts";
import { basename, dirname, home, installedShim } from "../base/files.ts";
import { shellWord } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import type { Finished } from "../process/child.ts";
import {
  type Definition,
  type Entry,
  failureOf,
  type Launch,
  markedLabel,
  markOf,
  type Rewrite,
  type Scheduler,
  unknownStanding,
} from "./entry.ts";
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
const DEFINE_NEWLINE = `eval "$(printf 'nl="\\n"')"; `;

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

const TIMEOUT_SECONDS = 30;
const NEWLINE = 0x0a;

/** It is kept as bytes, since other people's lines may be in any encoding. */
export interface CrontabLine {
  bytes: Uint8Array<ArrayBuffer>;
  text: string;
  /** Null for the watchdog, and undefined for a line that is not ours or is commented out. */
  label: string | null | undefined;
}

export function isComment(text: string): boolean {
  return /^\s*#/.test(text);
}

/** Whether a crontab's SHELL reads the language of `sh`. */
export function isBourneShell(path: string): boolean {
  return /(^|\/)(ba|da|a|k|mk|z)?sh$/.test(path);
}

function toLine(bytes: Uint8Array<ArrayBuffer>): CrontabLine {
  const text = new TextDecoder().decode(bytes).trimEnd();
  return { bytes, text, label: isComment(text) ? undefined : markedLabel(text) };
}

async function crontab(
  flag: "-l" | "-",
  input?: Blob,
): Promise<Finished & { bytes: Uint8Array<ArrayBuffer> }> {
  let child: Deno.ChildProcess;
  try {
    child = new Deno.Command("crontab", {
      args: [flag],
      // "no crontab" is told from a failure by its words alone.
      env: { LC_ALL: "C" },
      stdin: input ? "piped" : "null",
      stdout: "piped",
      stderr: "piped",
      signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000),
    }).spawn();
  } catch (error) {
    throw new Error(`Cannot run crontab: ${messageOf(error)}`);
  }
  input?.stream().pipeTo(child.stdin).catch(() => {});
  const { code, signal, stdout, stderr } = await child.output();
  return { code, signal, stdout: "", stderr: new TextDecoder().decode(stderr), bytes: stdout };
}

/** Throws if it cannot be read. A failure taken for an empty crontab would wipe it. */
export async function readCrontab(): Promise<CrontabLine[]> {
  const listed = await crontab("-l");
  if (listed.code !== 0) {
    if (listed.code === 1 && /no crontab/i.test(listed.stderr)) return [];
    throw new Error(failureOf("crontab -l", listed));
  }
  const { bytes } = listed;
  const lines: CrontabLine[] = [];
  for (let start = 0, end; start < bytes.length; start = end) {
    end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
    lines.push(toLine(bytes.subarray(start, end)));
  }
  return lines;
}

export async function writeCrontabBytes(content: Blob): Promise<void> {
  const written = await crontab("-", content);
  if (written.code !== 0) throw new Error(failureOf("Writing the crontab", written));
}

async function writeCrontab(lines: CrontabLine[]): Promise<void> {
  // Debian refuses a crontab whose last line is not ended.
  const parts = lines.flatMap(({ bytes }) => bytes.at(-1) === NEWLINE ? [bytes] : [bytes, "\n"]);
  await writeCrontabBytes(new Blob(parts));
}

/** A crontab may choose its own shell, and our lines are written for `sh`. */
function requireBourneShell(linesAbove: CrontabLine[]): void {
  const { SHELL } = variablesIn(linesAbove);
  if (!SHELL || isBourneShell(SHELL)) return;
  throw new Error(
    `The crontab sets SHELL=${SHELL}, and our line needs sh: end it with SHELL=/bin/sh`,
  );
}

function withRewrite(lines: CrontabLine[], { label, after: [text] }: Rewrite): CrontabLine[] {
  const others = lines.filter((line) => line.label !== label);
  if (text === undefined) return others;
  // It keeps its place, since the variables set above a line apply to it.
  const old = lines.findIndex((line) => line.label === label);
  const place = old < 0 ? others.length : old;
  requireBourneShell(others.slice(0, place));
  return others.toSpliced(place, 0, toLine(new TextEncoder().encode(text)));
}

/** We keep a copy of each line that we add. Only that tells a vanished line from none. */
export function cron({ paths }: Settings): Scheduler {
  const copy = (name: string): string => `${paths.crontab}/${name}.line`;
  // Not with the state, which a person may delete without meaning to stop their jobs.
  const script = (name: string): string => `${dirname(dirname(installedShim()))}/cron/${name}.sh`;
  return {
    name: "cron",
    paths: (name) => [copy(name), script(name)],
    define: (entry) => cronDefinition(entry, script(entry.name)),
    where: () => "crontab",
    async update(rewrites, writeFiles) {
      const old = await readCrontab();
      const lines = rewrites.reduce(withRewrite, old);
      writeFiles();
      const isSame = lines.length === old.length && lines.every((line, at) => line === old[at]);
      if (!isSame) await writeCrontab(lines);
    },
    async ask(ids) {
      try {
        const lines = await readCrontab();
        const present = new Set(lines.map(({ label }) => label));
        const marked = new Set(lines.map(({ text }) => markedLabel(text)));
        return ids.map(({ label }) => {
          const loaded = present.has(label);
          return { loaded, commentedOut: !loaded && marked.has(label), lastExit: undefined };
        });
      } catch (error) {
        return unknownStanding(ids, messageOf(error));
      }
    },
    loadCommand: (name) => `(crontab -l; cat ${shellWord(copy(name))}) | crontab -`,
  };
}
