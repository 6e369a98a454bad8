// Scheduling in the test's own process, for where the command is not what is tested.

import assert from "node:assert/strict";
import { stateChanges } from "../../lib/cli/commands/schedule.ts";
import { readScheduleLine, requestOf } from "../../lib/cli/schedule_request.ts";
import { holdersOf, placement, schedulers } from "../../lib/schedule/placement.ts";
import { inProcess } from "../support/in_process.ts";
import { jobsHere, runHere, viewHere } from "../support/subcommands.ts";

/** Leaves the entry and the state that `schedule` would, with none of its checks. */
export function alreadyScheduled(
  box,
  scheduler,
  { label = "job", flags = ["--every", "1h"], command = ["true"], cwd } = {},
) {
  return inProcess(box, async (settings) => {
    const line = readScheduleLine([label, ...flags, "--", ...command]);
    const request = await requestOf(line, settings);
    const { entry } = request;
    const placing = { entry, holders: await holdersOf(settings, entry) };
    await placement(settings, schedulers(settings)[scheduler], placing).apply();
    for (const change of stateChanges(settings, request)) await change.apply();
  }, { cwd });
}

/** Does `schedule --yes`, and gives what it printed too. */
export function scheduleHere(
  box,
  scheduler,
  { label = "job", flags = ["--every", "1h"], command = ["true"], cwd } = {},
) {
  const args = ["schedule", label, ...flags, "--yes", "--scheduler", scheduler, "--", ...command];
  return runHere(box, args, { cwd });
}

/** Does `adopt --yes`, which must succeed, and gives what it printed. */
export async function adoptHere(box, ...args) {
  const { code, stdout, stderr } = await runHere(box, ["adopt", "--yes", ...args]);
  assert.deepEqual([code, stderr], [0, ""], stdout);
  return stdout;
}

/** The jobs that `jobs --json` lists. */
export async function scheduledJobsHere(box) {
  return (await viewHere(box, "jobs")).jobs;
}

/** The last result of each job in `status`. */
export async function resultsIn(box) {
  return Object.fromEntries((await jobsHere(box)).map((job) => [job.label, job.last_result]));
}
