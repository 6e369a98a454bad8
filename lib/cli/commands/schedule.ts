import { formatDuration, localClock, localZone, now, parseDuration } from "../../base/clock.ts";
import { UsageError } from "../../base/errors.ts";
import { installedExecutable, shortPath } from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import { redact } from "../../base/redact.ts";
import { count } from "../../base/text.ts";
import { plainCall } from "../../claude/surroundings.ts";
import { idOfTranscript } from "../../claude/transcript.ts";
import type { Settings } from "../../config/settings.ts";
import { forgetAlerted } from "../../db/alerted.ts";
import { updateJob } from "../../db/jobs.ts";
import { canContinueByHand, checkpointsOf } from "../../db/run_facts.ts";
import type { OneOff, Run } from "../../db/schema.ts";
import { conditionsOf } from "../../job/condition.ts";
import { type StoredJob, storedJob } from "../../job/state.ts";
import { wordingOf } from "../../job/wording.ts";
import { commandFor } from "../../run/alerts.ts";
import { oneOffKey } from "../../run/only_run.ts";
import type { Change } from "../../schedule/change.ts";
import { differences, droppedFlags, flagWords, type JobFlags } from "../../schedule/compose.ts";
import type { Entry, Scheduler } from "../../schedule/entry.ts";
import { leftBehind } from "../../schedule/environment.ts";
import { isEditedByHand, isOutdated, type JobEntry, startNow } from "../../schedule/job_entries.ts";
import { jobsFileOf } from "../../schedule/jobs_file.ts";
import { macosNotes } from "../../schedule/macos.ts";
import { ownEntries, twinWarnings } from "../../schedule/own/entries.ts";
import { definitionText, holdersOf, placement, schedulers } from "../../schedule/placement.ts";
import { exactDuration } from "../../schedule/timing.ts";
import {
  type CommandDefinition,
  type Input,
  jobOptionGroups,
  type Plan,
  READ_ONLY,
} from "../command.ts";
import {
  adoptedEdit,
  readScheduleLine,
  requestOf,
  SCHEDULE_OPTIONS,
  type ScheduleRequest,
} from "../schedule_request.ts";
import {
  chooseScheduler,
  jobScheduler,
  NO_SCHEDULER,
  readSetup,
  say,
  schedulerNotes,
  setupScope,
  showAndApply,
} from "../setup.ts";

export const definition = {
  name: "schedule",
  summary: "Add or change a launchd, systemd or cron job",
  operands: "<LABEL>",
  form: "schedule LABEL [-- COMMAND]",
  options: jobOptionGroups(SCHEDULE_OPTIONS),
  text: "all",
} as const satisfies CommandDefinition;

export const help = `Examples:
  claude-quota-guard schedule digest --every 1h -- claude -p "Sum up the inbox"
  claude-quota-guard schedule report --cron '0 6 * * 1-5' -- ./report.sh
  claude-quota-guard schedule report --cron '0 7 * * 1-5' --timeout 30m
  claude-quota-guard schedule go-on --at now -- claude -c -p "Go on"

Writes and loads a LaunchAgent, a systemd user timer or a crontab line that runs
COMMAND as a guarded job, in this folder. It replaces one with the same label.
With no COMMAND, it changes only what you give, and keeps the rest.

A new entry gets a --catch-up that lasts until just before its next firing, and
at least six hours. --catch-up=0 declines.

With --at it fires once, waits out any limit, and sends you its answer. Its
entry goes after a good run. "now" is as soon as Claude works, and "reset" the
end of the open limit, or else of the 5-hour window.`;

const EDITED_BY_HAND = "The old entry was edited by hand. What you added to it is lost, unless " +
  "it is an option or a variable and you give no command.";

/** A job that never fires can be overdue only if we know that it should have. */
export function registration(settings: Settings, label: string, flags: JobFlags): Change {
  const expectEvery = parseDuration(flags["expect-every"] ?? "") || undefined;
  return {
    summary: expectEvery
      ? `Alert when it has not fired for ${exactDuration(expectEvery)}`
      : "Learn from its firings how often to expect it",
    writes: [settings.paths.data],
    apply() {
      updateJob(settings, label, (job) => {
        const cadence = { expect_every: expectEvery, fired_at: now(), firings: 0, gaps: [] };
        return { ...job, ...cadence, broken: undefined, one_off: undefined };
      });
    },
  };
}

function oneOffRegistration(settings: Settings, label: string, one_off: OneOff): Change {
  const { at } = one_off;
  const time = `${new Date(at * 1000).toDateString()} at ${localClock(at)} (${localZone()})`;
  return {
    summary: at > now()
      ? `Run it once, on ${time}, in ${formatDuration(at - now())}`
      : `Run it once, as soon as Claude works. It is now ${time}`,
    writes: [settings.paths.data],
    async apply() {
      updateJob(settings, label, (job) => {
        forgetAlerted(settings, oneOffKey(label));
        const afresh = { streak: 0, explained: false, backoff_until: 0, broken: undefined };
        return { ...job, ...afresh, expect_every: undefined, one_off };
      });
      // If this fails, its entry fires within a minute, or else `tick` starts it.
      if (at <= now()) await startNow(settings, label);
    },
  };
}

/** An edit of a one-off job's options leaves it as it stands, fired or not. */
export function stateChanges(settings: Settings, { job, oneOff }: ScheduleRequest): Change[] {
  if (oneOff) return [oneOffRegistration(settings, job.label, oneOff)];
  return job.flags.at ? [] : [registration(settings, job.label, job.flags)];
}

function conversationNotes({ job, oneOff }: ScheduleRequest): string[] {
  if (oneOff?.conversation) {
    const id = idOfTranscript(oneOff.conversation.transcript);
    return [`It continues the conversation ${id}, unless you have taken that further by then.`];
  }
  const hidesContinue = job.command.some((word) => /\bclaude\b.* (-c|--continue)\b/.test(word));
  if (!oneOff || plainCall(job.command) || !hidesContinue) return [];
  return [
    "Inside shell code, -c means the conversation that is the latest when the job fires. " +
    "To fix it now, make claude itself the command.",
  ];
}

/** What a person should know of one entry, wherever it comes from. */
export function entryNotes({ name }: Scheduler, { command, folder, env }: Entry): string[] {
  const notes = macosNotes({ scheduler: name, paths: [folder, ...command], env });
  if (command.some((word) => redact(word) !== word)) {
    notes.push("Part of the command looks like a secret. The definition holds it as you typed it.");
  }
  return notes;
}

/** What holds for every entry that is made from this shell. */
export function cautions(settings: Settings, { command }: Entry): string[] {
  const notes = leftBehind(settings);
  if (command[0] !== installedExecutable()) {
    notes.push(
      `The guard is not installed, so the job needs ${shortPath(command[0])} to stay where it ` +
        'is, and no watchdog looks after it. Run "install", and then schedule it again.',
    );
  }
  return notes;
}

function printPlan(settings: Settings, scheduler: Scheduler, entry: Entry): Plan {
  if (scheduler.name === "cron" && scheduler.define(entry).length > 1) {
    throw new UsageError(
      "cron cannot express this on one line of 1000 bytes: shorten the command or PATH, " +
        "or leave out --print, and it is kept in a script",
    );
  }
  const text = definitionText(scheduler, entry);
  function run(): number {
    for (const note of [...cautions(settings, entry), ...entryNotes(scheduler, entry)]) warn(note);
    print(text);
    return 0;
  }
  return { scope: READ_ONLY, run };
}

/** What a new entry gains unasked, and what the entry that it replaces loses. */
function replacementNotes({ job, given, old }: ScheduleRequest): string[] {
  const notes: string[] = [];
  if (!("catch-up" in given) && !job.flags.at) {
    const longest = formatDuration(parseDuration(job.flags["catch-up"]!)!);
    notes.push(
      `It has ${flagWords(job.flags, ["catch-up"])}: after an outage it may start up to ` +
        `${longest} late. To have it skip instead, add --catch-up=0.`,
    );
  }
  const dropped = old ? droppedFlags(old, given) : [];
  if (dropped.length > 0) {
    notes.push(
      `This drops ${dropped.join(", ")} from the old entry. To keep ${
        dropped.length > 1 ? "them, give them" : "it, give it"
      } again, or leave out the command to change only what you give.`,
    );
  }
  return notes;
}

function parkedNotes(run: Run, removed: boolean): string[] {
  const left = checkpointsOf(run);
  if (!removed) {
    return left.length === 0 ? [] : [
      "The job has a parked run, which goes on only if its command and folder stay the same.",
    ];
  }
  return [
    "The job has a parked run, and that run is stopped.",
    ...left.filter(canContinueByHand).map(({ conversation: { steps }, by_hand }) =>
      `Its conversation is left after ${count(steps, "step")}. To continue it, run: ${by_hand}`
    ),
  ];
}

/** What becomes of the job's runs when its entry is changed or `removed`. */
export function runNotes(
  { job, current, parked }: StoredJob,
  holders: Scheduler[],
  removed = false,
): string[] {
  const notes = parked.flatMap((run) => parkedNotes(run, removed));
  if (!current) return notes;
  if (removed && current.began_at === undefined) {
    return ["The job has a run that is waiting to start, and that run is stopped.", ...notes];
  }
  const fate = holders.some(({ name }) => name === "launchd")
    ? "launchd ends that run."
    : `that run goes on as it began. To end it, run: ${commandFor("stop", job.label)}`;
  return [`The job is running now, or waiting, and ${fate}`, ...notes];
}

/** For a change that the next `apply` would take back. */
export function jobsFileNotes(entry: JobEntry | undefined): string[] {
  const file = entry && jobsFileOf(entry);
  return file
    ? [`This job comes from ${shortPath(file)}. Change it there too, or "apply" undoes this.`]
    : [];
}

/** What will keep the job from running even so. */
function stateNotes(stored: StoredJob): string[] {
  return conditionsOf(stored, now(), [])
    .filter(({ kind }) => kind === "held" || kind === "paused")
    .map((condition) => wordingOf(condition, stored.job.label, now()))
    .map(({ what, fix }) => `The job ${what}; ${fix}`);
}

function nothingToChange(label: string): Plan {
  const hint = `Nothing to change. To see what it has, run: ${commandFor("jobs", label)}`;
  return { scope: READ_ONLY, run: () => (say(hint), 0) };
}

export async function plan({ args }: Input<typeof definition>, settings: Settings): Promise<Plan> {
  const line = readScheduleLine(args);
  const { label, command, options } = line;
  const setup = readSetup(options, settings);
  const chosen = jobScheduler(setup);
  const edit = await adoptedEdit(line, settings);
  if (edit?.length === 0) return nothingToChange(label);
  if (edit) {
    const run = async (): Promise<number> =>
      await showAndApply(setup, { changes: edit }) ?? (say(`Changed ${label}.`), 0);
    return { scope: setupScope(setup, edit), run };
  }
  const request = await requestOf(line, settings);
  const { entry, job, present, old } = request;

  const prints = "print" in options;
  const holders = prints && chosen ? [] : await holdersOf(settings, entry);
  const scheduler = await chooseScheduler(setup, holders);
  if (prints) return printPlan(settings, scheduler ?? schedulers(settings).cron, entry);
  if (!scheduler) {
    throw new Error(
      `${NO_SCHEDULER}. Install cron, or use --print and load the definition yourself`,
    );
  }

  const changed = old ? differences(old, job) : [];
  const inPlace = scheduler.name === present?.scheduler && !present.notInCrontab &&
    !isOutdated(present);
  if (!command && changed.length === 0 && inPlace && !request.oneOff) return nothingToChange(label);
  const stored = storedJob(settings, label);
  const definition = command ? [definitionText(scheduler, entry)] : [];
  const changes = [
    {
      ...placement(settings, scheduler, { entry, holders }),
      // Its calendar would read as if it came every year.
      ...job.flags.at && { summary: `Write the ${scheduler.name} entry of ${label}` },
      details: [changed.join("\n"), ...definition].filter(Boolean).join("\n\n"),
    },
    ...stateChanges(settings, request),
  ];
  const notes = [
    ...conversationNotes(request),
    ...command ? replacementNotes(request) : [],
    ...present && isEditedByHand(settings, present) ? [EDITED_BY_HAND] : [],
    ...command ? twinWarnings(await ownEntries(settings), job) : [],
    ...cautions(settings, entry),
    ...entryNotes(scheduler, entry),
    ...await schedulerNotes(scheduler),
    ...stateNotes(stored),
    ...runNotes(stored, holders),
    ...jobsFileNotes(present),
  ];
  return {
    scope: setupScope(setup, changes),
    async run() {
      const stopped = await showAndApply(setup, { changes, notes });
      if (stopped === undefined) {
        say(
          job.flags.at
            ? `Scheduled ${label}. To call it off, run: ${commandFor("unschedule", label)}`
            : `Scheduled ${label}. To try it now, run: ${commandFor("run", label)}`,
        );
      }
      return stopped ?? 0;
    },
  };
}
