// What a `schedule` command line asks for: a whole new entry, or a change to part of the old one.

import { UsageError } from "../base/errors.ts";
import { isFolderGone } from "../base/files.ts";
import { type OptionKind, type Parsed, parseOptions } from "../base/options.ts";
import { warn } from "../base/output.ts";
import { didYouMean } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import type { OneOff } from "../db/schema.ts";
import { missingForOverflow } from "../gate/paying.ts";
import { requireLabel } from "../job/label.ts";
import {
  JOB_OPTIONS,
  type JobOptionName,
  requireNoClash,
  splitJobLine,
  toJobOptions,
} from "../job/options.ts";
import { adoptedJob, optionChanges } from "../schedule/adopt/options.ts";
import type { Change } from "../schedule/change.ts";
import {
  defaultFlags,
  editedFlags,
  flagWords,
  jobEntry,
  type JobFlags,
  launchHere,
  optionNames,
  resolvedCommand,
  takeApart,
  typed,
  type WantedJob,
  withAbsolutePaths,
  type WrittenJob,
} from "../schedule/compose.ts";
import type { Entry } from "../schedule/entry.ts";
import { entryOf, type JobEntry } from "../schedule/job_entries.ts";
import { calendarAt, exactTime, oneOffAt, withPinnedConversation } from "../schedule/one_off.ts";
import { parseCron, parseEvery, type Timing } from "../schedule/timing.ts";
import { findBase } from "../worktree/base.ts";
import { checkoutOf } from "../worktree/worktree.ts";
import type { OptionDefinition } from "./command.ts";
import { knownJob } from "./known_jobs.ts";
import { JOB_SETUP_OPTIONS } from "./setup.ts";

export const SCHEDULE_OPTIONS = [
  { name: "every", kind: "value", example: "1h", help: "Run at this interval" },
  {
    name: "cron",
    kind: "value",
    example: "'0 6 * * *'",
    help: "Run at these local times: minute hour day month weekday",
  },
  {
    name: "at",
    kind: "value",
    example: "22:00",
    help: "Run once: at a time, a date and time, +3h, now or reset",
  },
  {
    name: "drop",
    kind: "value",
    example: "NAME,NAME",
    help: "Take these job options out of the entry",
  },
  { name: "print", kind: "flag", help: "Write only the definition to stdout, and change nothing" },
  ...JOB_SETUP_OPTIONS,
] as const satisfies OptionDefinition[];

const OPTIONS = {
  ...JOB_OPTIONS,
  ...Object.fromEntries(SCHEDULE_OPTIONS.map(({ name, kind }) => [name, kind])),
} as Record<JobOptionName | typeof SCHEDULE_OPTIONS[number]["name"], OptionKind>;

export interface ScheduleLine {
  label: string;
  options: Parsed<keyof typeof OPTIONS>["options"];
  /** Absent for an edit. */
  command?: string[];
}

export interface ScheduleRequest {
  entry: Entry;
  job: WantedJob;
  /** The job options that were typed. */
  given: JobFlags;
  /** The entry that has the label now and, if `schedule` wrote it, its parts. */
  present?: JobEntry;
  old?: WrittenJob;
  /** Set by --at. */
  oneOff?: OneOff;
}

export function readScheduleLine(args: string[]): ScheduleLine {
  const label = requireLabel(args[0]);
  // A word that is none of our options is taken for the start of a command with no "--".
  const isEdit = !args.includes("--") && !hasOperand(args.slice(1));
  if (!isEdit) return splitJobLine(args, OPTIONS);
  return { label, options: parseOptions(args.slice(1), OPTIONS).options };
}

function hasOperand(words: string[]): boolean {
  const takesValue = (flag = ""): boolean => Object(OPTIONS)[flag.slice(2)] === "value";
  return words.some((word, index) => !word.startsWith("-") && !takesValue(words[index - 1]));
}

const SAY_WHEN = "Say when it runs with one of --every 1h and --cron '0 6 * * 1-5', " +
  "or once with --at 22:00";

function hasTiming({ every, cron, at }: ScheduleLine["options"]): boolean {
  return [every, cron, at].some((text) => text !== undefined);
}

function timingOf({ every, cron }: ScheduleLine["options"], kept?: Timing): Timing {
  if (every && !cron) return parseEvery(every);
  if (cron && !every) return parseCron(cron);
  if (kept && !every) return kept;
  throw new UsageError(SAY_WHEN);
}

/** When a job is to fire, and the options that follow from that. */
interface When {
  timing: Timing;
  flags: JobFlags;
  oneOff?: OneOff;
}

async function whenOnce(
  settings: Settings,
  { at = "", every, cron }: ScheduleLine["options"],
  command: string[],
): Promise<When> {
  if (every || cron) throw new UsageError(SAY_WHEN);
  const oneOff = await oneOffAt(settings, at, command);
  return { timing: calendarAt(oneOff.at), flags: { at: exactTime(oneOff.at) }, oneOff };
}

function whenRepeated(options: ScheduleLine["options"], old: WrittenJob | undefined): When {
  // The date of a job that fired once would come round every year.
  const timing = timingOf(options, old?.flags.at ? undefined : old?.timing);
  return { timing, flags: defaultFlags(timing) };
}

/** An edit must not turn a lasting job into one that is removed after its next run, nor the reverse. */
function requireSameKind({ label, options }: ScheduleLine, old: WrittenJob): void {
  const firesOnce = old.flags.at !== undefined;
  if (!hasTiming(options) || firesOnce === (options.at !== undefined)) return;
  throw new UsageError(
    `${label} ${firesOnce ? "fires once" : "repeats"}, and an edit cannot change that: ` +
      'use another label or, to replace the job, give its command after "--"',
  );
}

export function overflowNotes(settings: Settings, { overflow }: JobFlags): string[] {
  const missing = missingForOverflow(settings).join(" and ");
  return overflow && missing
    ? [`--overflow does nothing until you set ${missing} in ${settings.configPath}`]
    : [];
}

/** The job options as they were typed, but checked, and with absolute paths. */
function givenFlags(line: ScheduleLine, settings: Settings): JobFlags {
  // --at is the job's timing, and its entry holds it in another form.
  const { label, options: { at: _, ...options }, command = [] } = line;
  const { folder } = toJobOptions({ label, options, command }, settings);
  for (const note of overflowNotes(settings, options)) warn(note);
  return withAbsolutePaths(options, folder);
}

/** `flags` are all that the entry will have. An adopted entry's folder may not be known. */
async function requireUsable(flags: JobFlags, folder: string | undefined): Promise<void> {
  requireNoClash(flags);
  if (flags.worktree !== undefined && folder) await findBase(checkoutOf(folder), flags.base);
}

function namesToDrop(list: string | undefined, flags: JobFlags): JobOptionName[] {
  const held = optionNames(flags).filter((name) => name !== "at");
  return (list?.split(",") ?? []).map((word) => {
    const name = held.find((name) => name === word.trim().replace(/^--/, ""));
    if (name) return name;
    const hint = didYouMean(word, held) || ` It has: ${typed(flagWords(flags)) || "none"}`;
    throw new UsageError(`Cannot drop "${word}": the entry has no such option.${hint}`);
  });
}

async function whyNoEdit(settings: Settings, label: string, present?: JobEntry): Promise<Error> {
  const whole = 'give its time and, after "--", its command';
  if (present?.ours) {
    return new UsageError(`Cannot read the entry of ${label} in ${present.where}: ${whole}`);
  }
  if (present) {
    return new UsageError(
      `"schedule" did not write the entry of ${label}: edit ${present.where}` +
        `${present.scheduler === "cron" ? " with crontab -e" : ""}. Job options go after its label`,
    );
  }
  const unknown = await knownJob(settings, label).then(() => undefined, (error) => error.message);
  return new UsageError(
    `${unknown ?? `Found no entry for ${label}.`} For a new entry, ${whole}`,
  );
}

/** The changes for an edit of only the job options of an adopted entry. Otherwise undefined. */
export async function adoptedEdit(
  line: ScheduleLine,
  settings: Settings,
): Promise<Change[] | undefined> {
  const { label, command, options } = line;
  if (command || hasTiming(options) || "print" in options) return undefined;
  const job = await adoptedJob(settings, label);
  if (!job || (options.scheduler ?? job.entry.scheduler) !== job.entry.scheduler) return undefined;
  const [given, dropped] = [givenFlags(line, settings), namesToDrop(options.drop, job.flags)];
  const gone = Object.fromEntries(dropped.map((name) => [name, undefined]));
  await requireUsable({ ...job.flags, ...gone, ...given }, job.entry.job?.folder);
  return await optionChanges(settings, job, { given, dropped });
}

export async function requestOf(line: ScheduleLine, settings: Settings): Promise<ScheduleRequest> {
  const { label, options, command } = line;
  const given = givenFlags(line, settings);
  const present = await entryOf(settings, label);
  const old = takeApart(present);
  if (command) {
    if (options.drop) throw new UsageError("--drop edits an entry: leave out the command");
    if (isFolderGone()) {
      throw new UsageError(
        "This folder has been removed: go to the one that the job should run in",
      );
    }
    const here = await launchHere(settings);
    const pinned = options.at === undefined ? command : withPinnedConversation(command);
    const { timing, flags, oneOff } = options.at === undefined
      ? whenRepeated(options, old)
      : await whenOnce(settings, options, pinned);
    const job = {
      label,
      timing,
      flags: { ...flags, ...given },
      folder: here.folder,
      command: resolvedCommand(settings, here, pinned),
    };
    await requireUsable(job.flags, job.folder);
    return { entry: await jobEntry(settings, job, here), job, given, present, old, oneOff };
  }
  if (!old) throw await whyNoEdit(settings, label, present);
  requireSameKind(line, old);
  const once = options.at === undefined
    ? undefined
    : await whenOnce(settings, options, old.command);
  const timing = once?.timing ?? timingOf(options, old.timing);
  const dropped = namesToDrop(options.drop, old.flags);
  const flags = { ...editedFlags(old, { timing, given, dropped }), ...once?.flags };
  await requireUsable(flags, old.folder);
  const job = { ...old, label, timing, flags };
  const entry = await jobEntry(settings, job, old.guard);
  return { entry, job, given, present, old, oneOff: once?.oneOff };
}
