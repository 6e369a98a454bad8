// The one reader of the entries that a person wrote, in all three schedulers. It writes nothing.

import { parse } from "unbash";
import { attempt, messageOf } from "../../base/errors.ts";
import { home, namesIn, shortPath, statOf } from "../../base/files.ts";
import { shellWord } from "../../base/text.ts";
import { readArguments } from "../../claude/arguments.ts";
import { realClaudeFile } from "../../claude/locate.ts";
import type { Settings } from "../../config/settings.ts";
import { pathFolders, which } from "../../process/programs.ts";
import { isDesktopApp, LAUNCHD_PATH, usersAgents } from "../agents.ts";
import {
  CRON_PATH,
  cronInvocation,
  isComment,
  lineTimings,
  readCrontab,
  splitLine,
  variablesIn,
} from "../cron.ts";
import { type Launch, markedLabel, type SchedulerName } from "../entry.ts";
import { type Agent, agentLaunch, agentTimings, argvOf, parseAgent } from "../launchd.ts";
import { serviceLaunch, timerTimings, unitsFolder } from "../systemd.ts";
import { type Timing, timingsText } from "../timing.ts";
import { commandWords, listed, type Setting, settingsIn, valueOf } from "../unit_file.ts";
import { plainWord, unescaped, type Word } from "../word.ts";
import { agentWords } from "./agent_xml.ts";
import { type Survey, survey } from "./survey.ts";

const SYSTEMD_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** What an entry's text says that it starts. */
interface EntryCommand {
  /** The crontab line, or the whole file. */
  source: string;
  /** As it was written. It may hold a secret. */
  command: string;
  launch: Launch;
  /** The command of `launch`, with its places in `source`. */
  words: Word[];
  /** For a unit: its settings with those of its drop-ins, and the ExecStart that this entry is. */
  unit?: { settings: Setting[]; exec: Setting };
  agent?: Agent;
}

interface WrittenEntry extends EntryCommand {
  scheduler: SchedulerName;
  /** For people: "crontab line 4", or a path. */
  where: string;
  /** Absent for cron. */
  file?: string;
  /** Its launchd label, its unit's name, or the comment that ends its crontab line. */
  name: string;
  /** When it fires, for people, where there are no `timings`. */
  schedule: string;
  /** It fires at each of these. Empty for what `--every` and `--cron` cannot say. */
  timings(): Timing[];
}

export interface OwnEntry extends WrittenEntry, Survey {
  /** The PATH that it starts with. */
  path: string;
  runsClaude: boolean;
}

export interface OwnEntries {
  entries: OwnEntry[];
  unreadable: { scheduler: SchedulerName; where: string; problem: string }[];
}

/** Its message says why an entry is left as it is, and what would let it be adopted. */
export class CannotAdopt extends Error {}

export function cannotAdopt(reason: string): never {
  throw new CannotAdopt(reason);
}

export function scheduleOf(entry: OwnEntry): string {
  return timingsText(entry.timings()) || entry.schedule;
}

function textOf(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}

function lineCommand(source: string, env: Launch["env"]): EntryCommand {
  const { written, start } = splitLine(source);
  const launch = cronInvocation(source, env);
  const code = unescaped(written, start, /\\%/g, () => "%");
  const words = [...launch.command.slice(0, 2).map(plainWord), code];
  return { source, command: source.slice(start).trim(), launch, words };
}

async function cronEntries(unreadable: OwnEntries["unreadable"]): Promise<WrittenEntry[]> {
  const lines = !which("crontab") ? [] : await readCrontab().catch((error) => {
    const problem = messageOf(error);
    // The status of a command that is not there, as from a stub that a package left behind.
    if (!problem.includes("(exit 127)")) {
      unreadable.push({ scheduler: "cron", where: "crontab", problem });
    }
    return [];
  });
  return lines.flatMap(({ text, bytes, label }, index) => {
    const parts = splitLine(text);
    if (!parts.written || label !== undefined) return [];
    const afterCode = parts.code.slice(parse(parts.code).commands.at(-1)?.end);
    return {
      ...lineCommand(textOf(bytes), variablesIn(lines.slice(0, index))),
      scheduler: "cron",
      where: `crontab line ${index + 1}`,
      name: /#(.*)/.exec(afterCode)?.[1].trim() ?? "",
      schedule: parts.time,
      timings: () => lineTimings(parts),
    };
  });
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

function agentEntry(file: string, source: string, agent: Agent): WrittenEntry {
  const argv = argvOf(agent);
  const words = attempt(() => agentWords(source));
  // Our own look at the XML is trusted only where the real parser agrees with it.
  const agrees = words?.map(({ text }) => text).join("\0") === argv.join("\0");
  return {
    scheduler: "launchd",
    where: shortPath(file),
    file,
    name: agent.Label,
    schedule: agent.StartCalendarInterval ? "at set times" : "on demand",
    timings: () => agentTimings(agent),
    source,
    command: argv.map(shellWord).join(" "),
    launch: agentLaunch(agent),
    words: agrees ? words : argv.map(plainWord),
    agent,
  };
}

async function agentEntries(unreadable: OwnEntries["unreadable"]): Promise<WrittenEntry[]> {
  const files = await usersAgents({ all: true })
    .catch((error) => [{ file: "~/Library/LaunchAgents", problem: messageOf(error) }]);
  return files.flatMap((read) => {
    if ("problem" in read) {
      unreadable.push({ scheduler: "launchd", where: shortPath(read.file), problem: read.problem });
      return [];
    }
    const { file, bytes, agent, ours } = read;
    if (ours || agent.Disabled || isDesktopApp(file, agent)) return [];
    return agentEntry(file, textOf(bytes), agent);
  });
}

function fileText(file: string): string {
  return statOf(file)?.isFile && attempt(() => textOf(Deno.readFileSync(file))) || "";
}

function unitSettings(file: string, source: string): Setting[] {
  const dropIns = namesIn(`${file}.d`).filter((name) => name.endsWith(".conf"))
    .map((name) => `${file}.d/${name}`).flatMap((path) => settingsIn(fileText(path), path));
  return [...settingsIn(source, file), ...dropIns];
}

/** An `Exec…` setting's command, and the signs before it, such as `-`. */
export function splitExec({ raw, start }: Setting): { signs: string; raw: string; start: number } {
  const [signs] = /^[-@:+!]*/.exec(raw)!;
  return { signs, raw: raw.slice(signs.length), start: start + signs.length };
}

/** One for each ExecStart. */
function unitCommands(file: string, source: string): EntryCommand[] {
  const settings = unitSettings(file, source);
  const fromFiles = listed(settings, "Service.EnvironmentFile")
    .flatMap((one) => fileText(valueOf([one], one.name).replace(/^-/, "")).split(/\r?\n/))
    .map((line) => line.trim().replace(/^(\w+=)(["'])(.*)\2$/, "$1$3"));
  return listed(settings, "Service.ExecStart").map((exec) => ({
    source,
    command: exec.raw.replace(/\s*\\\r?\n\s*/g, " "),
    launch: serviceLaunch(settings, splitExec(exec), fromFiles),
    words: commandWords(splitExec(exec)),
    unit: { settings, exec },
  }));
}

function unitEntries(): WrittenEntry[] {
  const unitsOf = (kind: string): { name: string; file: string; source: string }[] =>
    namesIn(unitsFolder()).filter((name) => name.endsWith(kind)).flatMap((name) => {
      const file = `${unitsFolder()}/${name}`;
      const source = fileText(file);
      return markedLabel(source) === undefined ? { name, file, source } : [];
    });
  const timers = new Map(
    unitsOf(".timer").map(({ name, file, source }) => {
      const timer = unitSettings(file, source);
      return [valueOf(timer, "Timer.Unit") || name.replace(/timer$/, "service"), timer];
    }),
  );
  return unitsOf(".service").flatMap(({ name, file, source }) => {
    const timer = timers.get(name) ?? [];
    const calendars = listed(timer, "Timer.OnCalendar").map(({ raw }) => raw).join("; ");
    const span = valueOf(timer, "Timer.OnUnitActiveSec") ||
      valueOf(timer, "Timer.OnUnitInactiveSec");
    return unitCommands(file, source).map((command) => ({
      ...command,
      scheduler: "systemd",
      where: shortPath(file),
      file,
      name,
      schedule: calendars || (span ? `every ${span}` : "on demand"),
      timings: () => timerTimings(timer),
    }));
  });
}

function surveyed(settings: Settings, entry: WrittenEntry, readsScripts = true): OwnEntry {
  const { scheduler, words, agent, launch: { folder, env: own } } = entry;
  const path = own.PATH ??
    { cron: CRON_PATH, launchd: LAUNCHD_PATH, systemd: SYSTEMD_PATH }[scheduler];
  const [env, real] = [{ HOME: home(), ...own, PATH: path }, realClaudeFile(settings.realBin)];
  const found = survey(words, { folder, env, real, readsScripts });
  if (agent) found.paths.push(...[agent.StandardOutPath, agent.StandardErrorPath].filter(Boolean));
  return { ...entry, ...found, path, runsClaude: found.calls.length > 0 };
}

export async function readOwnEntries(
  settings: Settings,
  { readsScripts = true } = {},
): Promise<OwnEntries> {
  const unreadable: OwnEntries["unreadable"] = [];
  const written = [await cronEntries(unreadable), await agentEntries(unreadable), unitEntries()];
  return {
    entries: written.flat().map((one) => surveyed(settings, one, readsScripts)),
    unreadable,
  };
}

/** Those that can be read. Entries that `schedule` wrote are not among them. */
export async function ownEntries(
  settings: Settings,
  options?: { readsScripts: boolean },
): Promise<OwnEntry[]> {
  return (await readOwnEntries(settings, options)).entries;
}

function commandIn(source: string, { file, agent, launch }: OwnEntry): EntryCommand | undefined {
  if (!file) return lineCommand(source, launch.env);
  if (!agent) return unitCommands(file, source).at(-1);
  const parsed = parseAgent(source.replace(/^\ufeff/, ""));
  return parsed && agentEntry(file, source, parsed);
}

/** An entry as it would be read if it had this text. */
export function withSource(settings: Settings, entry: OwnEntry, source: string): OwnEntry {
  const changed = { ...entry, ...commandIn(source, entry), job: undefined };
  return surveyed(settings, changed);
}

/** What a command is for: its scripts with their arguments, and the prompts that it spells out. */
function workOf({ scripts, calls }: Survey): string[] {
  const prompts = calls.filter(({ script }) => !script)
    .flatMap(({ args }) => readArguments(args[0] === "claude" ? args.slice(1) : args).prompt ?? []);
  return [...scripts.map((words) => words.join("\0")), ...prompts];
}

/** A sentence for each entry that does the same work, or runs as a job of the same label. */
export function twinWarnings(
  entries: OwnEntry[],
  { label, command, folder }: { label: string; command: string[]; folder: string },
): string[] {
  const env = { HOME: home(), PATH: pathFolders().join(":") };
  const work = workOf(survey(command.map(plainWord), { folder, env, readsScripts: true }));
  return entries.flatMap((entry) => {
    const { where, job, runsClaude } = entry;
    const twin = `Your own entry, ${where} (${scheduleOf(entry)}), already runs`;
    if (job?.label === label) return `${twin} a job named ${label}. Remove it, or both will fire.`;
    if (!workOf(entry).some((item) => work.includes(item))) return [];
    const instead = runsClaude && !job ? ", or guard it with: claude-quota-guard adopt" : ".";
    return `${twin} the same command, so the work would be done twice. Remove that twin${instead}`;
  });
}
