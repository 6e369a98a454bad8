// launchd: an entry as a LaunchAgent, a LaunchAgent read back, and loading one.

import { build, parse } from "plist";
import * as v from "valibot";
import { sleep } from "../base/clock.ts";
import { attempt, UsageError } from "../base/errors.ts";
import { userPath } from "../base/files.ts";
import { shellWord } from "../base/text.ts";
import { type Finished, runHelper } from "../process/child.ts";
import {
  type Definition,
  type Entry,
  type EntryStanding,
  failureOf,
  isRemoval,
  type Launch,
  markOf,
  type Rewrite,
  type Scheduler,
} from "./entry.ts";
import { USE_CRON } from "./macos.ts";
import { type Calendar, calendarOf, type Field, type Timing } from "./timing.ts";

/** launchd's default ThrottleInterval. */
const SHORTEST_INTERVAL = 10;
const MOST_MOMENTS = 1000;
/** Longer than it takes us to end a run's children and send its alert. */
const EXIT_SECONDS = 30;
// deno-lint-ignore no-control-regex
const NOT_IN_XML = /[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/;

type Moment = Record<string, number>;

export function agentLabel(name: string): string {
  return `claude-quota-guard.${name}`;
}

/** launchd has no lists or ranges, so each combination is a dictionary of its own. */
function combinations(fields: Record<string, Field>): Moment[] {
  return Object.entries(fields).reduce<Moment[]>(
    (moments, [key, values]) =>
      values ? moments.flatMap((rest) => values.map((at) => ({ ...rest, [key]: at }))) : moments,
    [{}],
  );
}

export function calendarIntervals(calendar: Calendar): Moment[] {
  const { expression, minutes, hours, days, months, weekdays, eitherDay } = calendar;
  if (days && weekdays && !eitherDay) {
    throw new UsageError(
      `launchd cannot express "${expression}": it fires on a day of the month or a weekday, ` +
        `and cannot require both. Drop one of the two, or use ${USE_CRON}`,
    );
  }
  const dayFields: Record<string, Field>[] = eitherDay
    ? [{ Day: days }, { Weekday: weekdays }]
    : [{ Day: days, Weekday: weekdays }];
  const moments = dayFields
    .flatMap((day) => combinations({ Month: months, ...day, Hour: hours, Minute: minutes }));
  if (moments.length <= MOST_MOMENTS) return moments;
  throw new UsageError(
    `launchd cannot express "${expression}": it has no ranges, so this takes ${moments.length} ` +
      `entries, and the limit is ${MOST_MOMENTS}. Use --every, or ${USE_CRON}`,
  );
}

function startKey(timing: Timing): Record<string, number | Moment[]> {
  if (!("every" in timing)) return { StartCalendarInterval: calendarIntervals(timing) };
  if (timing.every >= SHORTEST_INTERVAL) return { StartInterval: timing.every };
  throw new UsageError(
    `launchd cannot start a job more often than every ${SHORTEST_INTERVAL}s: raise --every`,
  );
}

export function agentPlist(entry: Entry): string {
  const { name, timing, command, folder, env, log } = entry;
  const [banned] = NOT_IN_XML.exec([...command, ...Object.values(env), folder, log].join("")) ?? [];
  if (banned) {
    const code = banned.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
    throw new UsageError(
      `launchd cannot express the control character U+${code}, which XML forbids: ` +
        "put the command in a script, and schedule that",
    );
  }
  const xml = build({
    Label: agentLabel(name),
    ProgramArguments: command,
    WorkingDirectory: folder,
    EnvironmentVariables: env,
    ...startKey(timing),
    StandardOutPath: log,
    StandardErrorPath: log,
    ExitTimeOut: EXIT_SECONDS,
  });
  return `${xml.replace("<plist ", (root) => `<!-- ${markOf(entry)} -->\n${root}`)}\n`;
}

/** launchd ignores a value that is not a string. */
const text = v.fallback(v.string(), "");
const isOn = v.fallback(v.pipe(v.unknown(), v.transform(Boolean)), false);

const AGENT = v.looseObject({
  Label: text,
  Program: text,
  ProgramArguments: v.fallback(v.array(v.pipe(v.unknown(), v.transform(String))), () => []),
  EnvironmentVariables: v.fallback(v.record(v.string(), text), () => ({})),
  WorkingDirectory: text,
  StandardInPath: text,
  StandardOutPath: text,
  StandardErrorPath: text,
  StartInterval: v.optional(v.unknown()),
  StartCalendarInterval: v.optional(v.unknown()),
  RunAtLoad: isOn,
  AbandonProcessGroup: isOn,
  KeepAlive: isOn,
  Disabled: isOn,
});

export type Agent = v.InferOutput<typeof AGENT>;

/** What launchd starts. */
export function argvOf({ Program, ProgramArguments: [first = "", ...args] }: Agent): string[] {
  return [Program || first, ...args];
}

export function agentLaunch(agent: Agent): Launch {
  const { WorkingDirectory, EnvironmentVariables: env } = agent;
  return { command: argvOf(agent), folder: WorkingDirectory || "/", env };
}

/** The XML parser prints its complaints, quoting the file, as well as throwing them. */
export function parseAgent(plist: string | Uint8Array): Agent | undefined {
  const { error, warn } = console;
  console.error = console.warn = () => {};
  const agent = attempt(() => v.parse(AGENT, parse(plist)));
  Object.assign(console, { error, warn });
  return agent;
}

const KEYS = ["Minute", "Hour", "Day", "Month", "Weekday"];

/** The same text for two lists of the same moments. Sunday is both 0 and 7. */
function keyOf(moments: Moment[]): string {
  const keys = moments.map((moment) =>
    KEYS.map((key) => key === "Weekday" ? moment[key] % 7 : moment[key]).join()
  );
  return [...new Set(keys)].sort().join(" ");
}

/** Undefined if no one calendar fires at just these moments. */
function calendarFor(moments: Moment[]): Calendar | undefined {
  const [minutes, hours, days, months, weekdays] = KEYS.map((key): Field => {
    const values = moments.flatMap((moment) => moment[key] ?? []);
    return values.length > 0 ? values : undefined;
  });
  const eitherDay = days !== undefined && weekdays !== undefined;
  const calendar = calendarOf({ minutes, hours, days, months, weekdays, eitherDay });
  // 06:00 and 18:30 are two moments, and the fields that allow both make four.
  const exact = calendar && attempt(() => keyOf(calendarIntervals(calendar)) === keyOf(moments));
  return exact ? calendar : undefined;
}

/** It fires at each of these. */
export function agentTimings(
  { StartInterval, StartCalendarInterval }: Pick<Agent, "StartInterval" | "StartCalendarInterval">,
): Timing[] {
  if (!StartCalendarInterval) {
    return Number(StartInterval) > 0 ? [{ every: Number(StartInterval) }] : [];
  }
  // A moment with both day keys fires on either.
  const moments: Moment[] = [StartCalendarInterval].flat().map(Object).flatMap((moment) =>
    "Day" in moment && "Weekday" in moment
      ? [{ ...moment, Day: undefined }, { ...moment, Weekday: undefined }]
      : [moment]
  );
  const whole = calendarFor(moments);
  if (whole) return [whole];
  const byTime = Map.groupBy(moments, ({ Hour, Minute }) => `${Hour}:${Minute}`);
  return [...byTime.values()].flatMap((alike) =>
    calendarFor(alike) ?? alike.flatMap((moment) => calendarFor([moment]) ?? [])
  );
}

export function readPlist(text: string): Definition {
  const agent = parseAgent(text);
  const launch = agent && agentLaunch(agent);
  return {
    timings: agent ? agentTimings(agent) : [],
    launch: launch?.command[0] ? launch : undefined,
  };
}

const IO_ERROR = 5;
const IN_PROGRESS = [36, 37];
/** What `print` exits with when nobody is logged in at the desktop (reported). */
const NO_DOMAIN = [112, 125];
const RETRY_SECONDS = 0.5;
/** Enough for a running job to use all of its ExitTimeOut. */
const MOST_TRIES = 80;

export function agentsFolder(): string {
  return userPath("~/Library/LaunchAgents");
}

function plistPath(name: string): string {
  return `${agentsFolder()}/${agentLabel(name)}.plist`;
}

export function domain(): string {
  return `gui/${Deno.uid()}`;
}

function target(label: string): string {
  return `${domain()}/${label}`;
}

export function launchctl(...args: string[]): Promise<Finished> {
  return runHelper(["launchctl", ...args], { timeoutSeconds: 60 });
}

/** Apple declares the output of `print` no API, so this uses only its exit status. */
export async function isLoaded(label: string): Promise<boolean> {
  return (await launchctl("print", target(label))).code === 0;
}

/** Says whether there was anything to boot out. */
async function bootOut(label: string): Promise<boolean> {
  const out = await launchctl("bootout", target(label));
  if (out.code === 0 || IN_PROGRESS.includes(out.code)) return true;
  if (await isLoaded(label)) throw new Error(failureOf("launchctl bootout", out));
  return false;
}

async function bootstrap(label: string, file: string, replacing: boolean): Promise<Finished> {
  for (let tries = 1;; tries++) {
    const loaded = await launchctl("bootstrap", domain(), file);
    // `bootout` returns before the old job has gone, and until then `bootstrap` fails.
    const tooSoon = replacing && [IO_ERROR, ...IN_PROGRESS].includes(loaded.code) &&
      (tries < 4 || (tries < MOST_TRIES && await isLoaded(label)));
    if (!tooSoon) return loaded;
    await sleep(RETRY_SECONDS);
  }
}

/** Makes launchd read an agent's file again. It ends a run that is under way. */
export async function reload(label: string, file: string): Promise<void> {
  const loaded = await bootstrap(label, file, await bootOut(label));
  if (loaded.code !== 0) throw new Error(failureOf("launchctl bootstrap", loaded));
}

async function load({ name, before, after }: Rewrite): Promise<void> {
  const label = agentLabel(name);
  // Loading it again would end a run that is under way.
  if (before[0] === after[0] && (await standingsOf([label]))[0].loaded) return;
  const replacing = await bootOut(label);
  // A `disable` outlives both the file and a reboot, and blocks loading.
  await launchctl("enable", target(label));
  const loaded = await bootstrap(label, plistPath(name), replacing);
  if (loaded.code === 0) return;
  const hint = `A LaunchAgent needs a desktop login; without one, use ${USE_CRON}`;
  throw new Error(`${failureOf("launchctl bootstrap", loaded)}. ${hint}`);
}

export interface AgentStanding extends EntryStanding {
  running?: boolean;
}

function exitOf(status: string | undefined): number | undefined {
  const code = Number(status);
  // A negative status is a signal.
  return Number.isNaN(code) ? undefined : code < 0 ? 128 - code : code;
}

/** Whether it is loaded rests on the exit status. The rest is read where it is recognised. */
async function askDesktop(label: string, listed: Finished): Promise<AgentStanding> {
  const shown = await launchctl("print", target(label));
  const lastExit = exitOf(/^\tlast exit code = (\d+)/m.exec(shown.stdout)?.[1]);
  if (shown.code === 0) return { loaded: true, lastExit, running: /^\tpid = /m.test(shown.stdout) };
  const problem = NO_DOMAIN.includes(shown.code)
    ? "nobody is logged in at the desktop, and no LaunchAgent runs until then"
    : listed.code !== 0 && failureOf("launchctl list", listed);
  return problem ? { loaded: undefined, lastExit, problem } : { loaded: false, lastExit };
}

/**
 * `list` has the stable format, but shows the caller's domain, which over ssh is not the desktop's.
 * So an agent that it lacks is asked for in gui/UID, where agents are loaded.
 */
export async function standingsOf(labels: string[]): Promise<AgentStanding[]> {
  const listed = await runHelper(["launchctl", "list"], { timeoutSeconds: 10 });
  const rows = listed.stdout.split("\n").map((row) => row.trim().split(/\s+/));
  const known = new Map(rows.map(([pid, status, label]) => [
    label,
    { loaded: true, lastExit: exitOf(status), running: pid !== "-" },
  ]));
  const standings: AgentStanding[] = [];
  for (const label of labels) standings.push(known.get(label) ?? await askDesktop(label, listed));
  return standings;
}

export const launchd: Scheduler = {
  name: "launchd",
  paths: (name) => [plistPath(name)],
  define: (entry) => [agentPlist(entry)],
  where: plistPath,
  async update(rewrites, writeFiles) {
    for (const { name } of rewrites.filter(isRemoval)) await bootOut(agentLabel(name));
    writeFiles();
    for (const rewrite of rewrites) if (!isRemoval(rewrite)) await load(rewrite);
  },
  ask: (ids) => standingsOf(ids.map(({ name }) => agentLabel(name))),
  loadCommand: (name) => `launchctl bootstrap ${domain()} ${shellWord(plistPath(name))}`,
};
