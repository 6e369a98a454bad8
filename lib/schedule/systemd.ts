// systemd: an entry as a service and a timer, such units read back, and loading them.

import { parseDuration } from "../base/clock.ts";
import { UsageError } from "../base/errors.ts";
import { discard, userPath } from "../base/files.ts";
import { warn } from "../base/output.ts";
import { type Finished, runHelper } from "../process/child.ts";
import {
  type Definition,
  entriesOnDisk,
  type Entry,
  type EntryId,
  type EntryStanding,
  failureOf,
  isRemoval,
  type Launch,
  markOf,
  type Rewrite,
  type Scheduler,
  unknownStanding,
} from "./entry.ts";
import { type Calendar, calendarOf, exactDuration, type Field, type Timing } from "./timing.ts";
import {
  assignmentsIn,
  commandWords,
  listed,
  type Setting,
  settingsIn,
  valueOf,
} from "./unit_file.ts";

/** What starts a program whose path systemd refuses. */
const VIA_SHELL = ["/bin/sh", "-c", 'exec "$0" "$@"'];
export const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

export function unitName(name: string, kind: "service" | "timer"): string {
  return `claude-quota-guard-${name}.${kind}`;
}

function withoutSpecifiers(text: string): string {
  return text.replaceAll("%", "%%");
}

/** One word of ExecStart or Environment. A lone `;` is no separator once it is quoted. */
function quoted(word: string): string {
  if (/^[\w@+:,./=-]+$/.test(word)) return word;
  const bytes = (sign: string): string =>
    new TextEncoder().encode(sign).toHex().replace(/../g, "\\x$&");
  const escaped = word.replace(/["\\]/g, "\\$&").replace(/[\p{Cc}\p{NChar}]/gu, bytes);
  return `"${withoutSpecifiers(escaped)}"`;
}

export function commandLine(command: string[]): string {
  // systemd refuses these in a program's path, but not in an argument.
  const viaShell = /["'\\$\p{Cc}]/u.test(command[0]) ? VIA_SHELL : [];
  // `$` is special here, and not in Environment.
  return [...viaShell, ...command].map((word) => quoted(word.split("$").join("$$"))).join(" ");
}

/** A path for a setting that takes the rest of its line as it is, with no way to quote. */
function barePath(path: string): string {
  if (!/[\p{Cc}\p{NChar}]|[ \\]$/u.test(path)) return withoutSpecifiers(path);
  throw new UsageError(
    `systemd cannot express the path ${JSON.stringify(path)}, which has a control character or ` +
      "ends in a space or backslash: use another folder, or --scheduler cron",
  );
}

/** systemd requires both a date and a weekday, so cron's "either" takes two expressions. */
export function onCalendar(
  { minutes, hours, days, months, weekdays, eitherDay }: Calendar,
): string[] {
  const list = (field: Field): string =>
    field?.map((value) => String(value).padStart(2, "0")).join(",") ?? "*";
  const at = (days: Field, weekdays: Field): string =>
    (weekdays ? `${weekdays.map((day) => WEEKDAYS[day]).join(",")} ` : "") +
    `*-${list(months)}-${list(days)} ${list(hours)}:${list(minutes)}:00`;
  return eitherDay ? [at(days, undefined), at(undefined, weekdays)] : [at(days, weekdays)];
}

function triggers(timing: Timing): string[] {
  if (!("every" in timing)) {
    return [...onCalendar(timing).map((when) => `OnCalendar=${when}`), "Persistent=true"];
  }
  const span = exactDuration(timing.every);
  // The second counts from a run, so it needs the first to bring one about.
  return [`OnActiveSec=${span}`, `OnUnitActiveSec=${span}`];
}

function unit(entry: Entry, lines: string[]): string {
  const description = `Description=claude-quota-guard ${entry.name}`;
  return [`# ${markOf(entry)}`, "[Unit]", description, ...lines, ""].join("\n");
}

export function serviceUnit(entry: Entry): string {
  return unit(entry, [
    // The limit counts good starts too, and would stop a frequent timer for good.
    "StartLimitIntervalSec=0",
    "",
    "[Service]",
    "Type=oneshot",
    `WorkingDirectory=${barePath(entry.folder)}`,
    ...Object.entries(entry.env).map((pair) => `Environment=${quoted(pair.join("="))}`),
    `ExecStart=${commandLine(entry.command)}`,
    `StandardOutput=append:${barePath(entry.log)}`,
    `StandardError=append:${barePath(entry.log)}`,
    // A run that an outage deferred has not failed.
    "SuccessExitStatus=75",
    // Signals go to the guard alone, which ends its children and records why. What it leaves
    // behind goes on: a run's background work, or a cron job that `tick` has started again.
    "KillMode=process",
  ]);
}

export function timerUnit(entry: Entry): string {
  const timer = ["[Timer]", ...triggers(entry.timing), "AccuracySec=1s"];
  return unit(entry, ["", ...timer, "", "[Install]", "WantedBy=timers.target"]);
}

const SHORTHANDS: Record<string, string> = {
  minutely: "*:*",
  hourly: "*:00",
  daily: "00:00",
  weekly: "Mon 00:00",
  monthly: "*-*-01 00:00",
  yearly: "*-01-01 00:00",
};
const ON_CALENDAR = /^(?:([a-z,.-]+) +)?(?:(?:\*-)?(\S+)-(\S+) +)?([^\s:]+):([^\s:]+)(?::0+)?$/i;

/** What one of its commands starts. `fromFiles` is the assignments in its environment files. */
export function serviceLaunch(
  service: Setting[],
  exec: Pick<Setting, "raw" | "start">,
  fromFiles: string[] = [],
): Launch {
  const pairs = [...assignmentsIn(service), ...fromFiles].filter((text) => /^\w+=/.test(text));
  const env = Object.fromEntries(pairs.map((text) => text.split(/=(.*)/s, 2)));
  const words = commandWords(exec, { HOME: userPath("~"), ...env }).map(({ text }) => text);
  const viaShell = VIA_SHELL.every((word, index) => word === words[index]);
  const folder = valueOf(service, "Service.WorkingDirectory").replace(/^-/, "");
  return {
    command: words.slice(viaShell ? VIA_SHELL.length : 0),
    folder: folder.startsWith("/") ? folder : userPath(folder || "~"),
    env,
  };
}

/** The numbers in a list of values, `a..b` ranges and `a/step` repetitions. */
function fieldOf(text: string | undefined, last: number): Field {
  if (text === undefined || text === "*") return undefined;
  return text.split(",").flatMap((item) => {
    const [, from, to, step] = /^(\d+)(?:\.\.(\d+))?(?:\/([1-9]\d*))?$/.exec(item) ?? [];
    const [end, stride] = [Math.min(last, Number(to ?? (step ? last : from))), Number(step ?? 1)];
    const length = Math.floor((end - Number(from)) / stride) + 1;
    return length > 0 ? Array.from({ length }, (_, at) => Number(from) + at * stride) : [NaN];
  });
}

/** Monday is 1 and Sunday 7, so that `Sat..Sun` is a range. */
function numbered(weekdays: string): string {
  const names = WEEKDAYS.map((name) => name.toLowerCase());
  return weekdays.toLowerCase().replace("-", "..")
    .replace(/[a-z]+/g, (name) => String(names.indexOf(name.slice(0, 3)) || 7));
}

function fieldsIn(text: string): Omit<Calendar, "expression"> | undefined {
  const match = ON_CALENDAR.exec(Object.hasOwn(SHORTHANDS, text) ? SHORTHANDS[text] : text);
  if (!match) return undefined;
  const [, weekdays, months, days, hours, minutes] = match;
  return {
    minutes: fieldOf(minutes, 59),
    hours: fieldOf(hours, 23),
    days: fieldOf(days, 31),
    months: fieldOf(months, 12),
    weekdays: fieldOf(weekdays && numbered(weekdays), 7)?.map((day) => day % 7),
    eitherDay: false,
  };
}

/** Two calendars are one if the second is the first with weekdays in place of its dates. */
function joined(first: Calendar, second: Calendar): Calendar | undefined {
  const times = ({ minutes, hours, months }: Calendar): string =>
    JSON.stringify([minutes, hours, months]);
  const isPair = !first.weekdays && first.days && second.weekdays && !second.days;
  if (!isPair || times(first) !== times(second)) return undefined;
  return calendarOf({ ...first, weekdays: second.weekdays, eitherDay: true });
}

/** It fires at each of these. There are none if `--every` and `--cron` cannot say one of them. */
export function timerTimings(timer: Setting[]): Timing[] {
  const calendars = listed(timer, "Timer.OnCalendar").map(({ raw }) => {
    const fields = fieldsIn(raw);
    return fields && calendarOf(fields);
  });
  if (calendars.length === 0) {
    const every = parseDuration(valueOf(timer, "Timer.OnUnitActiveSec"));
    return every ? [{ every }] : [];
  }
  if (!calendars.every((calendar) => calendar !== undefined)) return [];
  const both = calendars.length === 2 && joined(calendars[0], calendars[1]);
  return both ? [both] : calendars;
}

/** Reads back what `units.ts` wrote. */
export function readUnits(serviceText: string, timerText: string): Definition {
  const service = settingsIn(serviceText);
  const [exec, ...more] = listed(service, "Service.ExecStart");
  return {
    timings: timerTimings(settingsIn(timerText)),
    launch: exec && more.length === 0 ? serviceLaunch(service, exec) : undefined,
  };
}

export function unitsFolder(): string {
  return userPath(`${Deno.env.get("XDG_CONFIG_HOME") || "~/.config"}/systemd/user`);
}

function unitsOf(name: string): [service: string, timer: string] {
  return [unitName(name, "service"), unitName(name, "timer")];
}

export function systemctl(...args: string[]): Promise<Finished> {
  return runHelper(["systemctl", "--user", ...args]);
}

export async function hasUserManager(): Promise<boolean> {
  return (await systemctl("show", "--property=Version")).code === 0;
}

/** Whether the user's timers go on after logout. */
export async function lingers(): Promise<boolean> {
  const shown = await runHelper(["loginctl", "show-user", `${Deno.uid()}`, "--property=Linger"]);
  return shown.stdout.includes("Linger=yes");
}

/**
 * Where a persistent timer keeps its last firing. The manager may not have our XDG_DATA_HOME, and
 * `systemctl clean` would need a session bus, which a server may lack.
 */
function stampsOf(timer: string): string[] {
  return [Deno.env.get("XDG_DATA_HOME"), "~/.local/share"].filter(Boolean)
    .map((folder) => userPath(`${folder}/systemd/timers/stamp-${timer}`));
}

/** One command for many units, or none for none. Says why it failed, if it did. */
async function tryOn(units: string[], ...args: string[]): Promise<string | undefined> {
  const done = units.length > 0 ? await systemctl(...args, ...units) : undefined;
  return done?.code ? failureOf(`systemctl --user ${args[0]}`, done) : undefined;
}

/** The properties of each unit, by its name. */
function propertiesIn({ stdout }: Finished): Map<string, Record<string, string>> {
  const units = stdout.split("\n\n")
    .map((block) => Object.fromEntries(block.split("\n").map((line) => line.split("="))));
  return new Map(units.map((unit) => [unit.Id, unit]));
}

function show(units: string[]): Promise<Finished> {
  return systemctl("show", "--property=Id,ActiveState,ExecMainCode,ExecMainStatus", ...units);
}

/** Has systemd read its files again. Says why it failed, if it did. */
export async function reloadUnits(): Promise<string | undefined> {
  const reloaded = await systemctl("daemon-reload");
  if (reloaded.code !== 0) return failureOf("systemctl --user daemon-reload", reloaded);
  // A reload makes each OnActiveSec count from now. It counts from the timer's start again once any
  // job of its service has ended, so each idle one is given a stop, which has nothing to do. In
  // this mode a stop is refused if the service has just been started.
  const services = (await entriesOnDisk(systemd)).map(({ name }) => unitName(name, "service"));
  if (services.length === 0) return;
  const units = propertiesIn(await show(services));
  const idle = services.filter((service) => units.get(service)?.ActiveState === "inactive");
  await tryOn(idle, "stop", "--job-mode=fail");
}

async function update(rewrites: Rewrite[], writeFiles: () => void): Promise<void> {
  const timers = (wanted: (rewrite: Rewrite) => boolean): string[] =>
    rewrites.filter(wanted).map(({ name }) => unitName(name, "timer"));
  const gone = timers(isRemoval);
  const kept = timers((rewrite) => !isRemoval(rewrite));
  const stale = timers(({ before, after }) => before[1] !== undefined && before[1] !== after[1]);
  const unchanged = timers(({ before, after }) => after[1] !== undefined && before[1] === after[1]);

  const notDisabled = await tryOn(gone, "disable", "--now", "--no-reload");
  if (notDisabled && !await tryOn(gone, "is-active")) throw new Error(notDisabled);
  if (notDisabled) warn(`${notDisabled}. Removing its files all the same`);
  // A timer that remembers its last firing would take a new time since then for a missed one.
  await tryOn(stale, "stop");
  for (const timer of stale) stampsOf(timer).forEach(discard);
  writeFiles();
  const failure = await tryOn(kept, "enable", "--no-reload") ?? await reloadUnits() ??
    await tryOn(kept.filter((timer) => !unchanged.includes(timer)), "restart") ??
    await tryOn(unchanged, "start");
  if (failure && kept.length > 0) {
    throw new Error(`${failure}. Without a systemd user session, use --scheduler cron`);
  }
  await tryOn(
    rewrites.filter(isRemoval).map(({ name }) => unitName(name, "service")),
    "reset-failed",
  );
}

/** ExecMainCode is 0 before the first run, 1 after an exit, and 2 or 3 after a signal. */
function lastExitOf({ ExecMainCode, ExecMainStatus }: Record<string, string>): number | undefined {
  if (ExecMainStatus === undefined || ExecMainCode === "0") return undefined;
  return Number(ExecMainStatus) + (Number(ExecMainCode) > 1 ? 128 : 0);
}

async function ask(ids: EntryId[]): Promise<EntryStanding[]> {
  const shown = await show(ids.flatMap(({ name }) => unitsOf(name)));
  if (shown.code !== 0) return unknownStanding(ids, failureOf("systemctl --user show", shown));
  const units = propertiesIn(shown);
  return ids.map((id) => {
    const [service, timer] = unitsOf(id.name).map((unit) => units.get(unit));
    if (!timer) return unknownStanding([id], "systemctl --user show said nothing of it")[0];
    return { loaded: timer.ActiveState === "active", lastExit: lastExitOf(service ?? {}) };
  });
}

export const systemd: Scheduler = {
  name: "systemd",
  paths: (name) => unitsOf(name).map((unit) => `${unitsFolder()}/${unit}`),
  define: (entry) => [serviceUnit(entry), timerUnit(entry)],
  where: (name) => `${unitsFolder()}/${unitName(name, "timer")}`,
  update,
  alsoWrites: (name) => stampsOf(unitName(name, "timer")),
  ask,
  loadCommand: (name) => `systemctl --user enable --now ${unitName(name, "timer")}`,
};
