import { messageOf } from "../../base/errors.ts";
import { shortPath, userPath } from "../../base/files.ts";
import { printError, warn } from "../../base/output.ts";
import { safeLine } from "../../base/redact.ts";
import { count } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { storedJob } from "../../job/state.ts";
import type { Change } from "../../schedule/change.ts";
import { driftOf, type JobStep } from "../../schedule/drift.ts";
import { isEditedByHand } from "../../schedule/job_entries.ts";
import { defaultJobsFile, JOBS_FILE_SCHEMA, jobsFileOf } from "../../schedule/jobs_file.ts";
import { ownEntries, type OwnEntry, twinWarnings } from "../../schedule/own/entries.ts";
import { batch } from "../../schedule/placement.ts";
import { type CommandDefinition, type Input, type Plan, READ_ONLY, showing } from "../command.ts";
import { overflowNotes } from "../schedule_request.ts";
import {
  JOB_SETUP_OPTIONS,
  jobScheduler,
  NO_SCHEDULER,
  readSetup,
  say,
  schedulerNotes,
  setupScope,
  showAndApply,
} from "../setup.ts";
import { cautions, entryNotes, registration, runNotes } from "./schedule.ts";
import { forgetting } from "./unschedule.ts";

export const definition = {
  name: "apply",
  summary: "Make the scheduler match a file of all your jobs",
  operands: "[FILE]",
  options: [
    ...JOB_SETUP_OPTIONS,
    { name: "schema", kind: "flag", help: "Print the file's JSON Schema, for an editor" },
  ],
} as const satisfies CommandDefinition;

export const help = `Examples:
  claude-quota-guard jobs --toml > ~/.config/claude-quota-guard/jobs.toml
  claude-quota-guard apply

Adds, changes and removes entries until they match FILE, which by default is
jobs.toml beside the config. It removes only the jobs that this file made.

  [defaults]
  timeout = "30m"

  [jobs.digest]
  cron = "0 6 * * 1-5"
  folder = "~/notes"
  command = ["claude", "-p", "Sum up the inbox"]

The keys are cron or every, folder, command, and each job option of "schedule",
with _ for -. A command that is one string is run by sh.`;

function summaryOf({ action, id: { label }, scheduler, present, wanted }: JobStep): string {
  const by = scheduler!.name;
  if (action === "add") return `Add ${label}, by ${by}`;
  if (action === "remove") return `Remove ${label} from ${by}, and forget its state`;
  const left = wanted!.holders.find(({ name }) => name !== by);
  const where = left ? `moving it from ${left.name} to ${by}` : `in ${by}`;
  if (action === "load") return `Load ${label} again, ${where}`;
  if (action === "change") return `Change ${label}, ${where}`;
  const file = jobsFileOf(present!);
  return `Take over ${label}, which ${file ? shortPath(file) : '"schedule"'} made, ${where}`;
}

/** launchd takes one entry at a time, and the others all at once. */
function batchKey({ scheduler, id }: JobStep): string {
  return scheduler!.name === "launchd" ? `launchd ${id.name}` : scheduler!.name;
}

/** A change for each job. The first of each batch updates the scheduler for the whole of it. */
function changesFor(settings: Settings, steps: JobStep[], done: string[]): Change[] {
  const changes: Change[] = [];
  for (const group of Map.groupBy(steps, batchKey).values()) {
    const update = batch(settings, group[0].scheduler!, {
      placings: group.flatMap(({ wanted }) => wanted ?? []),
      removals: group.filter(({ wanted }) => !wanted).map(({ id }) => id),
    });
    for (const step of group) {
      const isFirst = step === group[0];
      const state = step.wanted
        ? registration(settings, step.id.label, step.wanted.job.flags)
        : forgetting(settings, step.id.label);
      changes.push({
        summary: summaryOf(step),
        details: step.wanted?.differences.join("\n"),
        writes: [...isFirst ? update.writes : [], ...state.writes],
        async apply() {
          if (isFirst) {
            await update.apply();
            done.push(...group.map(({ id }) => id.label));
          }
          await state.apply();
        },
      });
    }
  }
  return changes;
}

/** What a person should know of one job before they agree. */
function jobNotes(settings: Settings, step: JobStep, own: OwnEntry[]): string[] {
  const { id: { label }, scheduler, present, wanted } = step;
  const holders = wanted?.holders ?? [scheduler!];
  const notes = runNotes(storedJob(settings, label), holders, !step.wanted);
  if (wanted) {
    notes.push(
      ...present && isEditedByHand(settings, present)
        ? ["Its entry was edited by hand, and only the variables that you added are kept."]
        : [],
      ...entryNotes(scheduler!, wanted.entry),
      ...overflowNotes(settings, wanted.job.flags),
      ...own.length > 0 ? twinWarnings(own, wanted.job) : [],
    );
  }
  return notes.map((note) => `${label}: ${note}`);
}

function refuse(path: string, mistakes: string[]): number {
  warn(`Nothing was changed: ${shortPath(path)} has ${count(mistakes.length, "mistake")}`);
  for (const mistake of mistakes) printError(`  - ${safeLine(mistake, 600)}`);
  return 2;
}

export async function plan(
  { options, operands: [file] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  if ("schema" in options) return showing(JSON.stringify(JOBS_FILE_SCHEMA, null, 2));
  const setup = readSetup(options, settings);
  const chosen = jobScheduler(setup);
  const path = file === undefined ? defaultJobsFile(settings) : userPath(file);
  const { labels, mistakes, steps } = await driftOf(settings, path, chosen);

  if (mistakes.length > 0) return { scope: READ_ONLY, run: () => refuse(path, mistakes) };
  const match = `The entries match ${shortPath(path)}, with ${count(labels.length, "job")}.`;
  if (steps.length === 0) return showing(`Nothing to change. ${match}`);
  if (steps.some(({ scheduler }) => !scheduler)) throw new Error(`${NO_SCHEDULER}. Install cron`);

  const done: string[] = [];
  const changes = changesFor(settings, steps, done);
  const [own, notes] = [await ownEntries(settings), [] as string[]];
  for (const step of steps) notes.push(...jobNotes(settings, step, own));
  const added = steps.find(({ action }) => action === "add");
  if (added) {
    notes.push(
      ...cautions(settings, added.wanted!.entry),
      ...await schedulerNotes(added.scheduler),
    );
  }

  async function run(): Promise<number> {
    try {
      return await showAndApply(setup, { changes, notes }) ?? (say(`Applied. ${match}`), 0);
    } catch (error) {
      const left = steps.map(({ id }) => id.label).filter((label) => !done.includes(label));
      warn(messageOf(error));
      warn(`Done: ${done.join(", ") || "nothing"}. Not done: ${left.join(", ") || "nothing"}`);
      warn("Mend that, and apply the file again to finish");
      return 1;
    }
  }
  return { scope: setupScope(setup, changes), run };
}
