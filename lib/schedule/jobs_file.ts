// The jobs file: reading it, writing today's jobs in its form, and its JSON Schema.

import { parse, stringify, TomlError } from "smol-toml";
import { messageOf, UsageError } from "../base/errors.ts";
import {
  basename,
  dirname,
  home,
  installedShim,
  realPath,
  shortPath,
  statOf,
} from "../base/files.ts";
import { redactWords, safeLine } from "../base/redact.ts";
import { didYouMean } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import { isLabel } from "../job/label.ts";
import { clashIn, OPTION_ROWS, type OptionRow } from "../job/options.ts";
import { pathFolders, which } from "../process/programs.ts";
import {
  defaultFlags,
  derivedNames,
  type JobFlags,
  pathInFolder,
  takeApart,
  typed,
  type WantedJob,
  withAbsolutePaths,
  type WrittenJob,
} from "./compose.ts";
import type { Launch } from "./entry.ts";
import { carriedEnvironment } from "./environment.ts";
import type { JobEntry } from "./job_entries.ts";
import { exactDuration, parseCron, parseEvery, type Timing } from "./timing.ts";

/** A job that fires once has no place in a file of the jobs that last. */
const FILE_OPTIONS = OPTION_ROWS.filter(({ name }) => name !== "at");

/** In an entry's variables, the jobs file that made it. */
export const MADE_BY = "CLAUDE_GUARD_JOBS_FILE";

/** What runs a command that is one string. */
const BY_SHELL = ["/bin/sh", "-c"];

export function defaultJobsFile({ configPath }: Settings): string {
  return `${dirname(configPath)}/jobs.toml`;
}

export function jobsFileOf({ ours }: JobEntry): string | undefined {
  return ours?.guard?.env[MADE_BY];
}

function keyOf({ name }: OptionRow): string {
  return name.replaceAll("-", "_");
}

/** Whether `false` may stand for an option that is not given: it is off then. */
function isOffUnlessGiven({ unset }: OptionRow): boolean {
  return !unset;
}

function optionSchema(row: OptionRow): object {
  const { kind, help: description } = row;
  if (kind === "flag") return { description, type: "boolean" };
  const value = { type: kind === "path" ? "string" : ["string", "number"], minLength: 1 };
  if (!isOffUnlessGiven(row)) return { description, ...value };
  return {
    description,
    anyOf: [value, kind === "optional" ? { type: "boolean" } : { const: false }],
  };
}

const KEYS: Record<string, object> = {
  cron: {
    description: "Run at these local times: minute hour day month weekday",
    type: "string",
    minLength: 1,
  },
  every: { description: "Run at this interval", type: ["string", "number"], minLength: 1 },
  folder: {
    description: "Where it runs; counted from this file's folder, which is the default",
    type: "string",
    minLength: 1,
  },
  command: {
    description: "A list is run as it is, and a string by sh",
    type: ["string", "array"],
    minLength: 1,
    minItems: 1,
    items: { type: "string" },
  },
  ...Object.fromEntries(FILE_OPTIONS.map((row) => [keyOf(row), optionSchema(row)])),
};

export const JOBS_FILE_SCHEMA = {
  $schema: "http://json-schema.org/draft-07/schema#",
  title: "The jobs file of claude-quota-guard",
  type: "object",
  additionalProperties: false,
  required: ["jobs"],
  properties: {
    defaults: { $ref: "#/definitions/job" },
    jobs: { type: "object", additionalProperties: { $ref: "#/definitions/job" } },
  },
  definitions: {
    job: {
      type: "object",
      additionalProperties: false,
      not: { required: ["cron", "every"] },
      properties: KEYS,
    },
  },
};

/** What one table says. An option that it turns off is there, and undefined. */
interface TableValues {
  timing?: Timing;
  folder?: string;
  command?: string[];
  flags: JobFlags;
}

export interface JobsFile {
  /** Those that can be checked further, each with its program as it was written. */
  jobs: WantedJob[];
  labels: string[];
  mistakes: string[];
}

function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && !Array.isArray(value) && !(value instanceof Date);
}

/** A table's name, as its header has it. */
export function headerOf(label: string): string {
  return `[jobs.${/^[\w-]+$/.test(label) ? label : JSON.stringify(label)}]`;
}

function textOf(key: string, value: unknown, takesNumber = false): string {
  if (takesNumber && typeof value === "number") return String(value);
  if (typeof value === "string" && value.trim() && !value.includes("\0")) return value;
  throw new UsageError(`${key} needs ${takesNumber ? "a number or " : ""}text in quotes`);
}

function commandIn(value: unknown): string[] {
  if (typeof value === "string") return [...BY_SHELL, textOf("command", value)];
  const isWord = (word: unknown): boolean => typeof word === "string" && !word.includes("\0");
  if (Array.isArray(value) && value[0] && value.every(isWord)) {
    return value.map((word) => word.replace(/^~(?=\/|$)/, home));
  }
  throw new UsageError('command needs text, or a list of texts such as ["claude", "-p", "Hi"]');
}

function optionIn(row: OptionRow, value: unknown): string | undefined {
  const key = keyOf(row);
  if (value === false && isOffUnlessGiven(row)) return undefined;
  if (value === true && (row.kind === "flag" || row.kind === "optional")) return "";
  if (row.kind === "flag") throw new UsageError(`${key} needs true or false, with no quotes`);
  const text = textOf(key, value, row.kind !== "path");
  row.parse(text, key);
  return text;
}

function unknownKey(key: string, value: unknown): UsageError {
  const known = Object.keys(KEYS);
  const hint = isTable(value)
    ? ' A label with a dot needs quotes, as in [jobs."a.b"].'
    : didYouMean(key, known) || ` The keys are ${known.join(", ")}.`;
  return new UsageError(`Unknown key "${key}".${hint}`);
}

/** Reads every key that it can, and gives `note` the mistake in each of the others. */
function valuesIn(table: Record<string, unknown>, note: (mistake: string) => void): TableValues {
  const values: TableValues = { flags: {} };
  if ("cron" in table && "every" in table) note("It has both cron and every: keep one");
  for (const [key, value] of Object.entries(table)) {
    const row = FILE_OPTIONS.find((row) => keyOf(row) === key);
    try {
      if (row) values.flags[row.name] = optionIn(row, value);
      else if (key === "cron") values.timing = parseCron(textOf(key, value), key);
      else if (key === "every") values.timing = parseEvery(textOf(key, value, true), key);
      else if (key === "folder") values.folder = textOf(key, value);
      else if (key === "command") values.command = commandIn(value);
      else throw unknownKey(key, value);
    } catch (error) {
      note(messageOf(error));
    }
  }
  return values;
}

function parsedFile(path: string): Record<string, unknown> {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(Deno.readFileSync(path));
    // A string of several lines would keep them, and sh takes a CR for part of a word.
    return parse(text.replaceAll("\r\n", "\n"));
  } catch (error) {
    if (error instanceof TypeError) throw new UsageError("It is not UTF-8: save it as UTF-8");
    if (error instanceof Deno.errors.NotFound) {
      throw new UsageError(
        "There is no such file. To start one, use: claude-quota-guard jobs --toml",
      );
    }
    // The parser's message goes on to quote the line, which may hold a secret.
    const line = error instanceof TomlError ? `Line ${error.line}: ` : "";
    throw new UsageError(line + messageOf(error).split("\n")[0]);
  }
}

export function readJobsFile(path: string): JobsFile {
  const file: JobsFile = { jobs: [], labels: [], mistakes: [] };
  function tableOf(header: string, value: unknown): Record<string, unknown> | undefined {
    if (isTable(value)) return value;
    file.mistakes.push(`${header}: Write it as a table, under this header in single brackets`);
  }
  let parsed: Record<string, unknown>;
  try {
    parsed = parsedFile(path);
  } catch (error) {
    return { ...file, mistakes: [messageOf(error)] };
  }

  for (const key of Object.keys(parsed).filter((key) => key !== "defaults" && key !== "jobs")) {
    const hint = didYouMean(key, ["defaults", "jobs"]) || " Use [defaults] and [jobs.LABEL].";
    file.mistakes.push(`Unknown key "${key}" at the top.${hint}`);
  }
  if (parsed.jobs === undefined) {
    file.mistakes.push("It has no [jobs.LABEL]. To remove all that it made, write the line [jobs]");
  }
  const common = tableOf("[defaults]", parsed.defaults ?? {}) ?? {};
  const defaults = valuesIn(common, (mistake) => file.mistakes.push(`[defaults]: ${mistake}`));
  // Through a link or not, the same file must mean the same jobs.
  const base = dirname(realPath(path) ?? path);

  for (const [label, value] of Object.entries(tableOf("[jobs.LABEL]", parsed.jobs ?? {}) ?? {})) {
    file.labels.push(label);
    const table = tableOf(headerOf(label), value);
    if (!table) continue;
    const note = (mistake: string): number => file.mistakes.push(`${headerOf(label)}: ${mistake}`);
    if (!isLabel(label)) {
      note("A label is one short line, with no space at either end and no - first");
    }
    const own = valuesIn(table, note);
    const { timing, command, folder: written = "." } = { ...defaults, ...own };
    const keys = { ...common, ...table };
    if (!("cron" in keys || "every" in keys)) note('It needs cron = "0 6 * * *" or every = "1h"');
    if (!("command" in keys)) note("It needs a command");
    const folder = realPath(pathInFolder(base, written)) ?? "";
    if (!statOf(folder)?.isDirectory) {
      note(`There is no folder ${shortPath(pathInFolder(base, written))}`);
    }
    if (!timing || !command || !folder) continue;
    const given = withAbsolutePaths({ ...defaults.flags, ...own.flags }, folder);
    const clash = clashIn(given);
    if (clash) note(clash);
    file.jobs.push({
      label,
      timing,
      command,
      folder,
      flags: { ...defaultFlags(timing), ...given },
    });
  }
  return file;
}

/** A path as it would be under any home. */
function portable(word: string): string {
  const start = [home(), realPath(home())].find((folder) => `${word}/`.startsWith(`${folder}/`));
  return start ? `~${word.slice(start.length)}` : word;
}

/** The command as a person would write it, with nothing of this machine in its program. */
function portableCommand({ command, guard }: WrittenJob): string | string[] {
  const [program, ...args] = command;
  if (command.length === 3 && BY_SHELL.every((word, at) => word === command[at])) return command[2];
  const isOnPath = which(basename(program), pathFolders(guard.env.PATH)) === program;
  let words = [isOnPath || program === installedShim() ? basename(program) : program, ...args];
  if (program === guard.command[0]) {
    words = args[0] === "claude" ? args : ["claude-quota-guard", ...args];
  }
  // In a list, it would come back as the home folder.
  return words.some((word) => /^~(\/|$)/.test(word)) ? typed(words) : words.map(portable);
}

function tableFor(job: WrittenJob, timing: Timing): Record<string, unknown> {
  const table: Record<string, unknown> = {
    ..."every" in timing ? { every: exactDuration(timing.every) } : { cron: timing.expression },
    folder: portable(job.folder),
    command: portableCommand(job),
  };
  const [defaults, derived] = [defaultFlags(timing), derivedNames(job.flags, timing)];
  for (const row of FILE_OPTIONS.filter(({ name }) => !derived.includes(name))) {
    const text = job.flags[row.name];
    if (text === undefined && !(row.name in defaults)) continue;
    if (!text) table[keyOf(row)] = text === "";
    else if (row.kind === "path") table[keyOf(row)] = portable(text);
    else table[keyOf(row)] = /^\d/.test(text) && String(+text) === text ? +text : text;
  }
  return table;
}

function entryAsToml(entry: JobEntry, shell: Launch["env"]): string {
  const { label, where, schedule = "", ours } = entry;
  const comment = (text: string): string => `# ${safeLine(text, 400)}\n`;
  const job = takeApart(entry);
  if (!ours) return comment(`${label} is an entry of your own, in ${where}: ${schedule}`);
  if (!job?.timing) return comment(`${label} is left out: its entry in ${where} cannot be read`);
  const words = job.guard.command;
  if (redactWords(words).some((word, index) => word !== words[index])) {
    return comment(`${label} is left out: part of its command looks like a secret`);
  }
  const { env } = job.guard;
  const own = Object.keys(env).filter((name) =>
    !["PATH", MADE_BY].includes(name) && env[name] !== shell[name]
  );
  const note = `Its entry has its own ${own.join(" and ")}. A new one gets those of your shell.`;
  return (own.length > 0 ? comment(note) : "") +
    stringify({ jobs: { [label]: tableFor(job, job.timing) } });
}

/** These entries as a jobs file. What it cannot hold is named in a comment. */
export function asJobsFile(settings: Settings, entries: JobEntry[]): string {
  const shell = carriedEnvironment(settings);
  return entries.filter((entry) => !takeApart(entry)?.flags.at).map((entry) =>
    entryAsToml(entry, shell).trimEnd()
  ).join("\n\n");
}
