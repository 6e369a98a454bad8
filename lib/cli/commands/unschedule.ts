import { shortPath } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";
import { findJob } from "../../db/jobs.ts";
import type { Job } from "../../db/schema.ts";
import { retire } from "../../job/control.ts";
import { storedJob } from "../../job/state.ts";
import { removeWorktree, WORKTREE_GOES } from "../../job/worktree/removal.ts";
import type { Change } from "../../schedule/change.ts";
import { entryId } from "../../schedule/entry.ts";
import { entryOf } from "../../schedule/job_entries.ts";
import { holdersOf, removal } from "../../schedule/placement.ts";
import { worktreesFolder } from "../../worktree/worktree.ts";
import type { CommandDefinition, Input, Plan } from "../command.ts";
import { knownJob } from "../known_jobs.ts";
import { mayTouch, readSetup, say, SETUP_OPTIONS, setupScope, showAndApply } from "../setup.ts";
import { jobsFileNotes, runNotes } from "./schedule.ts";

export const definition = {
  name: "unschedule",
  summary: "Remove a job",
  operands: "<LABEL>",
  options: SETUP_OPTIONS,
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard unschedule digest

Removes the entry that "schedule" made, and forgets the job's state, so that it
is never overdue. Its logs stay for their usual time. It also forgets a job that
you scheduled yourself. To stop a job only for a while, use "pause".`;

async function sayWhatStays(settings: Settings, job: Job | undefined): Promise<void> {
  const note = job && await removeWorktree(settings, job);
  if (note) say(note);
}

export function worktreeRemoval(settings: Settings, job: Job): Change {
  return {
    summary: `Remove the worktree of ${job.label}, ${WORKTREE_GOES}`,
    writes: [settings.paths.data, worktreesFolder()],
    apply: () => sayWhatStays(settings, job),
  };
}

export function forgetting(settings: Settings, label: string): Change {
  const job = findJob(settings, label);
  return {
    summary: `Forget the state of ${label}; its history stays, and its logs for their usual time`,
    details: job?.worktree && `Its worktree goes, ${WORKTREE_GOES}`,
    writes: [settings.paths.data, worktreesFolder()],
    async apply() {
      await retire(settings, label);
      await sayWhatStays(settings, job);
    },
  };
}

export async function plan(
  { options, operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const setup = readSetup(options, settings);
  const id = await entryId(label);
  const holders = await holdersOf(settings, id);
  const own = holders.length === 0 ? (await knownJob(settings, label)).entry : undefined;

  const removals = holders.filter((holder) => mayTouch(setup, holder))
    .map((holder) => removal(settings, holder, id));
  const changes = [...removals, forgetting(settings, label)];
  const notes = holders.filter((holder) => !mayTouch(setup, holder))
    .map(({ name, where }) => `Its ${name} entry (${shortPath(where(id.name))}) stays.`);
  if (own) notes.push(`Your own entry still starts it. Remove that too: ${own.where}`);
  else if (holders.length === 0) {
    notes.push('"schedule" made no entry for it. If one of yours starts it, remove that too.');
  }
  notes.push(
    ...runNotes(storedJob(settings, label), holders, true),
    ...jobsFileNotes(await entryOf(settings, label)),
  );
  return {
    scope: setupScope(setup, changes),
    async run() {
      const stopped = await showAndApply(setup, { changes, notes });
      if (stopped === undefined) say(`${removals.length > 0 ? "Unscheduled" : "Forgot"} ${label}.`);
      return stopped ?? 0;
    },
  };
}
