// The systemd user units that a person wrote.

import { decodeStrictly } from "../../base/bytes.ts";
import { attempt } from "../../base/errors.ts";
import { namesIn, statOf } from "../../base/files.ts";
import { shortPath } from "../../base/paths.ts";
import { markedLabel } from "../entry.ts";
import { unitsFolder } from "../systemd.ts";
import { commandWords, listed, type Setting, settingsIn, valueOf } from "../unit_file.ts";
import { commandLine, serviceLaunch, timerTimings } from "../units.ts";
import { insertion } from "../word.ts";
import { cannotAdopt, NOT_UTF8, type Reading, RESTARTS, type WrittenEntry } from "./own_entry.ts";

const SYSTEMD_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const AFTER_A_SKIP = "would run after a skipped job too. Put both in one script";

interface Unit {
  name: string;
  file: string;
  /** Undefined if it is not UTF-8. */
  source?: string;
  /** With those of its drop-ins. */
  settings: Setting[];
}

function bytesOf(file: string): Uint8Array {
  return statOf(file)?.isFile && attempt(() => Deno.readFileSync(file)) || new Uint8Array();
}

function textOf(file: string): string {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytesOf(file));
}

function readUnit(name: string): Unit[] {
  const file = `${unitsFolder()}/${name}`;
  const text = textOf(file);
  if (markedLabel(text) !== undefined) return [];
  const dropIns = namesIn(`${file}.d`).filter((name) => name.endsWith(".conf"))
    .map((name) => `${file}.d/${name}`).flatMap((path) => settingsIn(textOf(path), path));
  const settings = [...settingsIn(text, file), ...dropIns];
  return [{ name, file, source: decodeStrictly(bytesOf(file)), settings }];
}

function scheduleOf(timer: Setting[]): string {
  const calendars = listed(timer, "Timer.OnCalendar").map(({ raw }) => raw).join("; ");
  const span = valueOf(timer, "Timer.OnUnitActiveSec") || valueOf(timer, "Timer.OnUnitInactiveSec");
  return calendars || (span ? `every ${span}` : "on demand");
}

function environmentFileLines(settings: Setting[]): string[] {
  return listed(settings, "Service.EnvironmentFile")
    .map((setting) => textOf(valueOf([setting], setting.name).replace(/^-/, "")))
    .flatMap((text) => text.split(/\r?\n/))
    .map((line) => line.trim().replace(/^(\w+=)(["'])(.*)\2$/, "$1$3"));
}

function requireWrappable({ name, file, source, settings }: Unit, exec: Setting): void {
  const value = (key: string): string => valueOf(settings, `Service.${key}`);
  const refusals: [unknown, string][] = [
    [source === undefined, NOT_UTF8],
    [exec.file !== file, `its command is set in ${shortPath(exec.file)}. Add --job there`],
    [
      name.includes("@"),
      "it is a template, whose instances would share a label. Use --job NAME-%i",
    ],
    [/^[-:+!]*@/.test(exec.raw), "its command starts with @, and a job cannot rename its program"],
    [
      /^(always|on-success)$/.test(value("Restart")),
      `it has Restart=${value("Restart")}, ${RESTARTS}`,
    ],
    [/^(forking|notify|dbus)/.test(value("Type")), `it is a server, with Type=${value("Type")}`],
    [listed(settings, exec.name).at(-1) !== exec, `a later ExecStart ${AFTER_A_SKIP}`],
    [
      /\s;\s/.test(exec.raw.replace(/"(\\.|[^"])*"|'[^']*'/gs, "")),
      `what follows its ; ${AFTER_A_SKIP}`,
    ],
    [value("ExecStartPost"), `its ExecStartPost ${AFTER_A_SKIP}`],
    [
      /^(yes|true|on|1|tmpfs)$/.test(value("ProtectHome")) || value("RootDirectory"),
      "it cannot see your home folder, where the guard is",
    ],
  ];
  for (const [applies, reason] of refusals) if (applies) cannotAdopt(reason);
}

function entriesOf(unit: Unit, timers: Unit[]): WrittenEntry[] {
  const { name, file, source = "", settings } = unit;
  const timer =
    timers.find((timer) =>
      (valueOf(timer.settings, "Timer.Unit") || timer.name.replace(/timer$/, "service")) === name
    )?.settings ?? [];
  const fromFiles = environmentFileLines(settings);
  const isConfined = valueOf(settings, "Service.ProtectHome") === "read-only" ||
    valueOf(settings, "Service.ProtectSystem") === "strict";
  return listed(settings, "Service.ExecStart").map((exec) => {
    const prefix = /^[-@:+!]*/.exec(exec.raw)![0].length;
    const start = exec.start + prefix;
    const value = { raw: exec.raw.slice(prefix), start };
    const launch = serviceLaunch(settings, value, fromFiles);
    return {
      scheduler: "systemd",
      where: shortPath(file),
      file,
      name,
      schedule: scheduleOf(timer),
      timings: () => timerTimings(timer),
      command: exec.raw.replace(/\s*\\\r?\n\s*/g, " "),
      launch,
      words: commandWords(value),
      path: launch.env.PATH ?? SYSTEMD_PATH,
      logs: [],
      source,
      cautions: isConfined ? ["Its ReadWritePaths must cover the guard's state and ~/.cache."] : [],
      wrap(job, others) {
        requireWrappable(unit, exec);
        return [insertion(start, `${commandLine(job)} `), ...others];
      },
    };
  });
}

/** One entry for each ExecStart. */
export function unitEntries(): Reading<WrittenEntry> {
  const unitsOf = (kind: string): Unit[] =>
    namesIn(unitsFolder()).filter((name) => name.endsWith(kind)).flatMap(readUnit);
  const services = unitsOf(".service");
  const timers = services.length > 0 ? unitsOf(".timer") : [];
  return { entries: services.flatMap((unit) => entriesOf(unit, timers)), unreadable: [] };
}
