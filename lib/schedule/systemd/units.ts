// An entry as a systemd service and timer. Pure.

import { UsageError } from "../../base/errors.ts";
import { type Entry, markOf } from "../entry.ts";
import { type Calendar, exactDuration, type Field, type Timing } from "../timing.ts";

/** What starts a program whose path systemd refuses. */
export const VIA_SHELL = ["/bin/sh", "-c", 'exec "$0" "$@"'];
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
    // SIGTERM goes to the guard alone, which ends its children and records why.
    "KillMode=mixed",
  ]);
}

export function timerUnit(entry: Entry): string {
  const timer = ["[Timer]", ...triggers(entry.timing), "AccuracySec=1s"];
  return unit(entry, ["", ...timer, "", "[Install]", "WantedBy=timers.target"]);
}
