// Makes the run of a firing, from the job's options and from what its earlier runs have left.

import { now } from "../../base/clock.ts";
import { STARTED_BY } from "../../config/variables.ts";
import { findRun } from "../../db/runs.ts";
import { thisMachine } from "../../db/this_machine.ts";
import { spentBy } from "../../gate/budget.ts";
import { newRun } from "../../run/machine.ts";
import { OwnRun } from "../../run/stored_run.ts";
import { usualGap, usualSeconds } from "../cadence.ts";
import { isOneCall, modelOf } from "../environment.ts";
import { atTerminal, type FiredJob } from "../state.ts";
import type { Recovered } from "./recovery.ts";

/** This firing's run. A restart keeps the parked run's time, and what that has spent still counts. */
export function newJobRun(
  { settings, options, account, files, worktree }: FiredJob,
  recovered?: Recovered,
): OwnRun {
  const restarted = recovered?.restarted;
  const { label, folder, repo, catchUp, giveUpAfter, retry, command } = options;
  const at = restarted?.at ?? now();
  // --catch-up says how late a run may begin, so it does not bind the restart of one that has begun.
  // Without it a run waits only for a busy --repo, and may do so until --give-up-after.
  const hasBegun = restarted?.began_at !== undefined;
  const latestStart = hasBegun ? giveUpAfter : catchUp ?? giveUpAfter;
  const lastConversation = recovered?.stored.runs.findLast((run) => run.conversation)?.conversation;
  const continuable = recovered?.stored.parked.find(({ id }) => id === recovered.toContinue?.id);
  const every = recovered &&
    usualGap(recovered.stored.job, options.expectEvery, recovered.stored.runs);
  const starterId = Deno.env.get(STARTED_BY);
  const starter = starterId ? findRun(settings, starterId) : undefined;
  const started_by = starter && [...starter.started_by ?? [], starter.id];
  const run = newRun({ job: label, at, account: account.id, started_by }, {
    process: { pid: Deno.pid, lock: files.lock, machine: thisMachine() },
    command: {
      folder: worktree?.folder ?? folder,
      model: modelOf(command),
      // Nobody watches a chain that a scheduler has fired.
      scheduled: starter?.live?.command.scheduled ?? !atTerminal(),
      one_call: isOneCall(command),
      retry,
    },
    deadlines: { start_by: at + latestStart, give_up_at: at + giveUpAfter },
    repository: { repo },
    spending: { forfeited: restarted && spentBy(restarted) },
    works_in: lastConversation?.folder,
    place: continuable?.at,
    cadence: every ? { every, takes: usualSeconds(recovered.stored.runs) } : undefined,
  });
  return new OwnRun(settings, run);
}
