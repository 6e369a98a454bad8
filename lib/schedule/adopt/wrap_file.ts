// Where the job goes in a LaunchAgent or a systemd unit, and which of them must be left alone.

import { DAY, HOUR, MINUTE } from "../../base/clock.ts";
import { shortPath } from "../../base/files.ts";
import { shellWord } from "../../base/text.ts";
import type { JobFlags } from "../compose.ts";
import { wrapAgent } from "../own/agent_xml.ts";
import { cannotAdopt, type OwnEntry, splitExec } from "../own/entries.ts";
import { exactDuration } from "../timing.ts";
import { commandWords, listed, type Setting, valueOf } from "../unit_file.ts";
import { commandLine } from "../systemd.ts";
import { type Edit, editedPart, insertion } from "../word.ts";

/** What makes an entry a job: `GUARD --job LABEL --` is in the first of its edits. */
export interface Wrapping {
  edits: Edit[];
  /** The job options that it needs to do what it did. */
  flags?: JobFlags;
  /** What a person should know first. */
  notes?: string[];
}

const RESTARTS = "and a skipped job exits at once, so it would be started again and again";
const ONE_SCRIPT = "Put both in one script";
const AFTER_A_SKIP = `would run when the job is skipped too. ${ONE_SCRIPT}`;
const SECONDS: Record<string, number> = { "": 1, s: 1, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };

function firstReason(reasons: [applies: unknown, reason: string][]): string | undefined {
  return reasons.find(([applies]) => applies)?.[1];
}

export function wrapPlist(entry: OwnEntry, job: string[], others: Edit[]): Wrapping {
  const { source, words: [program], file } = entry;
  const agent = entry.agent!;
  const reason = firstReason([
    [!agent.Label, "it has no Label, so launchd cannot load it"],
    [agent.KeepAlive, `it has KeepAlive, ${RESTARTS}. Remove that key`],
    [
      agent.AbandonProcessGroup,
      "it has AbandonProcessGroup, and a job ends whatever its command leaves running",
    ],
    [
      /^[~$]/.test(program.text),
      "launchd expands neither ~ nor $HOME in its program. Write the full path",
    ],
    [
      program.at.length === 0 || source.includes("\ufffd"),
      `it is not plain UTF-8 XML. First run: plutil -convert xml1 ${shellWord(file!)}`,
    ],
  ]);
  if (reason) cannotAdopt(reason);
  return {
    edits: wrapAgent(source, job, others) ??
      cannotAdopt(
        "its Program is not the first of its ProgramArguments, and a job cannot keep both",
      ),
    notes: agent.RunAtLoad ? ["It has RunAtLoad, so loading it again runs it once."] : [],
  };
}

function serviceValue({ unit }: OwnEntry, key: string): string {
  return valueOf(unit!.settings, `Service.${key}`);
}

/** The commands that systemd runs before the entry's own. */
function earlierCommands({ unit }: OwnEntry): Setting[] {
  const { settings, exec } = unit!;
  const starts = listed(settings, exec.name);
  return [...listed(settings, "Service.ExecStartPre"), ...starts.slice(0, starts.indexOf(exec))];
}

/** What the unit does besides its commands that no job could skip. */
function unskippable(entry: OwnEntry): string | undefined {
  const { settings, exec } = entry.unit!;
  const hook = ["ExecCondition", "ExecStartPost", "ExecStop", "ExecStopPost"]
    .find((key) => serviceValue(entry, key));
  const output = ["StandardOutput", "StandardError"]
    .find((key) => /^(file|truncate):/.test(serviceValue(entry, key)));
  return firstReason([
    [listed(settings, exec.name).at(-1) !== exec, `a later ExecStart ${AFTER_A_SKIP}`],
    [hook, `its ${hook} ${AFTER_A_SKIP}`],
    [valueOf(settings, "Unit.OnSuccess"), `its OnSuccess ${AFTER_A_SKIP}`],
    [output, `a skipped job would overwrite the file of its ${output}. Use append:`],
  ]);
}

/** The setting that limits how long the command may take, and so would count a wait. */
function timeLimit(entry: OwnEntry): Setting | undefined {
  const keys = serviceValue(entry, "Type") === "oneshot"
    ? /\.Timeout(Start)?Sec$/
    : /\.RuntimeMaxSec$/;
  const limit = entry.unit!.settings.findLast(({ name }) => keys.test(name));
  return limit && !/^(infinity|0|)$/.test(limit.raw) ? limit : undefined;
}

/** A span as systemd.time(7) writes it, such as `1h 30min`. NaN for rarer units. */
function secondsIn(span: string): number {
  const parts = span.matchAll(
    /([\d.]+) *(?:([smhdw])(?:ec|econd|in|inute|r|our|ay|eek)?s?(?<!ms))?|\S/g,
  );
  return Array.from(parts).reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * SECONDS[unit],
    0,
  );
}

/** Puts the earlier commands and the entry's own into one shell, which the job can skip whole. */
function inOneShell(entry: OwnEntry, job: string[], others: Edit[]): Edit[] {
  const { source, unit } = entry;
  const earlier = earlierCommands(entry);
  const own = splitExec(unit!.exec);
  const span = { start: own.start, end: own.start + own.raw.length };
  const commands = [...earlier.map(splitExec), {
    signs: "",
    raw: editedPart(source, span, others),
  }];
  // A shell would not fill these in as systemd does. An optional file may be one that they write.
  const isPlain =
    commands.every(({ signs, raw }) =>
      /^-?$/.test(signs) && !/[$%]/.test(raw.replace(/\$\$|%[%h]/g, ""))
    ) && !listed(unit!.settings, "Service.EnvironmentFile").some(({ raw }) => raw.startsWith("-"));
  if (!isPlain || !/^-?$/.test(own.signs)) {
    cannotAdopt(`its ${earlier[0].name.replace("Service.", "")} ${AFTER_A_SKIP}`);
  }
  const code = commands.map(({ signs, raw }) => {
    const command = commandWords({ raw, start: 0 }).map(({ text }) => shellWord(text)).join(" ");
    return signs ? `{ ${command} || true; }` : command;
  }).join(" && ");
  return [
    { ...span, text: commandLine([...job, "/bin/sh", "-c", code]) },
    ...earlier.map(({ start, raw }) => ({
      start: source.lastIndexOf("\n", start) + 1,
      end: source.indexOf("\n", start + raw.length) + 1 || source.length,
      text: "",
    })),
  ];
}

export function wrapUnit(entry: OwnEntry, job: string[], others: Edit[]): Wrapping {
  const value = (key: string): string => serviceValue(entry, key);
  const [{ exec }, earlier, limit] = [entry.unit!, earlierCommands(entry), timeLimit(entry)];
  const elsewhere = [exec, ...earlier, limit].find((one) => one && one.file !== entry.file);
  const seconds = limit && Math.ceil(secondsIn(limit.raw));
  const reason = firstReason([
    [
      elsewhere,
      `its ${elsewhere?.name.replace("Service.", "")} is set in ${
        shortPath(elsewhere?.file ?? "")
      }. ` +
      "Move that into the unit",
    ],
    [
      entry.name.includes("@"),
      "it is a template, whose instances would share a label. Use --job NAME-%i",
    ],
    [/^[-:+!]*@/.test(exec.raw), "its command starts with @, and a job cannot rename its program"],
    [
      /^(always|on-success)$/.test(value("Restart")),
      `it has Restart=${value("Restart")}, ${RESTARTS}`,
    ],
    [/^(forking|notify|dbus)/.test(value("Type")), `it is a server, with Type=${value("Type")}`],
    [
      [exec, ...earlier].some(({ raw }) =>
        /\s;\s/.test(raw.replace(/"(\\.|[^"])*"|'[^']*'/gs, ""))
      ),
      `what follows its ; ${AFTER_A_SKIP}`,
    ],
    [
      /^(yes|true|on|1|tmpfs)$/.test(value("ProtectHome")) || value("RootDirectory"),
      "it cannot see your home folder, where the guard is",
    ],
    [limit && !seconds, `its time limit, ${limit?.raw}, cannot be read. Write it in seconds`],
  ]) ?? unskippable(entry);
  if (reason) cannotAdopt(reason);

  const edits = earlier.length > 0
    ? inOneShell(entry, job, others)
    : [insertion(splitExec(exec).start, `${commandLine(job)} `), ...others];
  const [flags, notes]: [JobFlags, string[]] = [{}, []];
  if (limit) {
    // TimeoutSec also limits stopping, and goes on doing so.
    const text = limit.name === "Service.TimeoutSec"
      ? `${limit.raw}\nTimeoutStartSec=infinity`
      : "infinity";
    edits.push({ start: limit.start, end: limit.start + limit.raw.length, text });
    flags.timeout = exactDuration(seconds!);
    notes.push("Its time limit becomes the job's --timeout, which does not count a wait.");
  }
  if (value("Restart") === "on-failure") {
    // A skip exits 0, which would end systemd's retries. Eight days outlast a weekly limit.
    Object.assign(flags, { "catch-up": "8d", "degrade-after": "0" });
    notes.push("It has Restart=on-failure, so it waits out any limit, and no streak skips it.");
  }
  if (value("ProtectHome") === "read-only" || value("ProtectSystem") === "strict") {
    notes.push("Its ReadWritePaths must cover the guard's state and ~/.cache.");
  }
  return { edits, flags, notes };
}

/** What is wrong with a unit that has its job already. */
export function unitFault(entry: OwnEntry): string | undefined {
  const catchUp = entry.job!.flags.find((flag) => flag.startsWith("--catch-up"));
  return firstReason([
    [
      earlierCommands(entry).length > 0 || unskippable(entry),
      "part of it runs even when the job is skipped",
    ],
    [
      catchUp && catchUp !== "--catch-up=0" && timeLimit(entry),
      "its time limit would end a run that waits",
    ],
    [
      !catchUp && serviceValue(entry, "Restart") === "on-failure",
      "a skipped run would end its retries",
    ],
  ]);
}
