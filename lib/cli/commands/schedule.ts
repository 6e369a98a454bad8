import { resumeCommand } from "../../job/alerts.ts";
import type { JobOptions } from "../../job/definition/options.ts";
import { type JobFiles, jobFiles } from "../../job/state.ts";
import type { Change } from "../../schedule/change.ts";
import type { Entry } from "../../schedule/entry.ts";
import { leftBehind } from "../../schedule/environment.ts";
import { jobEntry } from "../../schedule/compose.ts";
import { definitionText, holdersOf, placement } from "../../schedule/placement.ts";
import type { Scheduler } from "../../schedule/scheduler.ts";
import { schedulers } from "../../schedule/schedulers.ts";
import {
  exactDuration,
  longestGap,
  parseCron,
  parseEvery,
  type Timing,
} from "../../schedule/timing.ts";
import { DAY, now } from "../../base/clock.ts";
import { UsageError } from "../../base/errors.ts";
import { isLocked } from "../../store/lock.ts";
import { print, warn } from "../../base/output.ts";
import { dirname, installedExecutable, shortPath } from "../../base/paths.ts";
import { redact } from "../../base/redact.ts";
import type { Settings } from "../../config/settings.ts";
import { type Plan, READ_ONLY } from "../command.ts";
import {
  JOB_OPTIONS,
  JOB_OPTIONS_HELP,
  type JobOptionName,
  splitJobLine,
  toJobOptions,
} from "../../job/definition/parse.ts";
import type { Parsed } from "../../base/options.ts";
import {
  chooseScheduler,
  CONSENT_HELP,
  readSetup,
  say,
  schedulerNotes,
  SETUP_OPTIONS,
  setupScope,
  showAndApply,
} from "../setup.ts";

export const help = `Examples:
  claude-quota-guard schedule digest --every 1h -- claude -p "Sum up the inbox"
  claude-quota-guard schedule report --cron '0 6 * * 1-5' -- ./report.sh

Writes and loads a LaunchAgent, a systemd user timer or a crontab line that runs
COMMAND as a guarded job, in this folder. It replaces one with the same label.

Use: claude-quota-guard schedule LABEL (--every TIME | --cron FIELDS) [options]
                                 -- COMMAND [ARG...]

Options:
  --every 1h           Run at this interval
  --cron '0 6 * * *'   Run at these local times: minute hour day month weekday
  --scheduler NAME     launchd, systemd or cron; detected by default
  --print              Write only the definition to stdout, and change nothing
${CONSENT_HELP}

${JOB_OPTIONS_HELP}`;

const OPTIONS = {
  ...JOB_OPTIONS,
  ...SETUP_OPTIONS,
  every: "value",
  cron: "value",
  print: "flag",
} as const;

/** The most that --expect-every takes. */
const LONGEST_GAP = 3650 * DAY;

function timingOf({ every, cron }: { every?: string; cron?: string }): Timing {
  if (every && !cron) return parseEvery(every);
  if (cron && !every) return parseCron(cron);
  throw new UsageError("Say when it runs with one of --every 1h and --cron '0 6 * * 1-5'");
}

/** The job options as they were typed, but with absolute paths and the expected cadence. */
function jobFlags(typed: Parsed<JobOptionName>["options"], job: JobOptions, gap: number): string[] {
  const values = {
    ...typed,
    "repo": job.repo,
    "tasks": job.tasks,
    "ask-file": typed["ask-file"] && job.askFile,
    "expect-every": typed["expect-every"] ?? exactDuration(gap),
  };
  return (Object.keys(JOB_OPTIONS) as JobOptionName[]).flatMap((name) => {
    const value = values[name];
    if (value === undefined) return [];
    if (value === "") return [`--${name}`];
    const apart = JOB_OPTIONS[name] === "value" && !value.startsWith("-");
    return apart ? [`--${name}`, value] : [`--${name}=${value}`];
  });
}

/** A job that never fires can be overdue only if we know that it should have. */
function registration({ store }: JobFiles, expectEvery: number): Change {
  return {
    summary: `Alert when it has not fired for ${exactDuration(expectEvery)}`,
    writes: [dirname(store.path)],
    async apply() {
      await store.update((job) => {
        const cadence = { expect_every: expectEvery, fired_at: now(), firings: 0, gaps: [] };
        Object.assign(job, cadence, { broken: undefined });
      });
    },
  };
}

function cautions(settings: Settings, { command }: Entry): string[] {
  const notes = leftBehind(settings);
  if (command.some((word) => redact(word) !== word)) {
    notes.push("Part of the command looks like a secret. The definition holds it as you typed it.");
  }
  if (command[0] !== installedExecutable()) {
    notes.push(
      `The guard is not installed, so the job needs ${shortPath(command[0])} to stay where it ` +
        'is, and no watchdog looks after it. Run "install", and then schedule it again.',
    );
  }
  return notes;
}

async function printPlan(settings: Settings, scheduler: Scheduler, entry: Entry): Promise<Plan> {
  if (scheduler.name === "cron" && (await scheduler.define(entry)).length > 1) {
    throw new UsageError(
      "cron cannot express this on one line of 1000 bytes: shorten the command or PATH, " +
        "or leave out --print, and it is kept in a script",
    );
  }
  const text = await definitionText(scheduler, entry);
  function run(): number {
    for (const note of cautions(settings, entry)) warn(note);
    print(text);
    return 0;
  }
  return { scope: READ_ONLY, run };
}

export async function plan(args: string[], settings: Settings): Promise<Plan> {
  const line = splitJobLine(args, OPTIONS);
  const { label, command, options } = line;
  const [setup, timing] = [readSetup(options, settings), timingOf(options)];
  if (setup.scheduler === "none") {
    throw new UsageError("A job needs a scheduler: use --scheduler launchd, systemd or cron");
  }
  const job = toJobOptions(line, settings);
  const expectEvery = job.expectEvery ?? Math.min(longestGap(timing), LONGEST_GAP);
  const flags = jobFlags(options, job, expectEvery);
  const entry = await jobEntry(settings, { label, timing, flags, command });

  const prints = "print" in options;
  const holders = prints && setup.scheduler ? [] : await holdersOf(settings, entry);
  const scheduler = await chooseScheduler(setup, holders);
  if (prints) return printPlan(settings, scheduler ?? schedulers(settings).cron, entry);
  if (!scheduler) {
    throw new Error(
      "Found no scheduler: neither systemctl --user nor crontab -l works here. " +
        "Install cron, or use --print and load the definition yourself",
    );
  }

  const files = await jobFiles(settings, label);
  const changes = [
    {
      ...await placement(entry, { scheduler, holders }),
      details: await definitionText(scheduler, entry),
    },
    registration(files, expectEvery),
  ];
  return {
    scope: setupScope(setup, changes),
    async run() {
      const notes = [...cautions(settings, entry), ...await schedulerNotes(scheduler)];
      if (holders.some(({ name }) => name === "launchd") && isLocked(files.lock)) {
        notes.push("The job is running now, and launchd ends a run when its entry changes.");
      }
      if (files.store.read().hold) {
        notes.push(`The job is held until you run: ${resumeCommand(label)}`);
      }
      const stopped = await showAndApply(setup, { changes, notes });
      if (stopped === undefined) {
        say(`Scheduled ${label}. Follow it with: claude-quota-guard status`);
      }
      return stopped ?? 0;
    },
  };
}
