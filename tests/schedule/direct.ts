// What the commands do, by lib's own functions, for where the command is not what is tested.

import assert from "node:assert/strict";
import { now } from "../../lib/base/clock.ts";
import { stateChanges } from "../../lib/cli/commands/schedule.ts";
import { knownJobs } from "../../lib/cli/known_jobs.ts";
import { readScheduleLine, requestOf } from "../../lib/cli/schedule_request.ts";
import { planSubcommand } from "../../lib/cli/subcommands.ts";
import { scheduledJobs } from "../../lib/cli/views/jobs_view.ts";
import { executablePath } from "../../lib/config/executable.ts";
import { watchStore } from "../../lib/db/watch.ts";
import { holdersOf, placement, schedulers } from "../../lib/schedule/placement.ts";
import { inProcess } from "../support/in_process.ts";
import { EXECUTABLE } from "../support/sandbox.ts";

async function inFolder(box, folder, action) {
  const own = Deno.cwd();
  Deno.chdir(folder);
  return await inProcess(box, action).finally(() => Deno.chdir(own));
}

/** Leaves the entry and the state that `schedule` would, with the same options. */
export function alreadyScheduled(
  box,
  scheduler,
  { label = "job", flags = ["--every", "1h"], command = ["true"], cwd = box.work } = {},
) {
  return inFolder(box, cwd, async (settings) => {
    const line = readScheduleLine([label, ...flags, "--", ...command]);
    const request = await requestOf(line, settings);
    const { entry } = request;
    // Here, lib takes the test's own process for the guard.
    entry.command = entry.command.map((word) => word === executablePath() ? EXECUTABLE : word);
    const placing = { entry, holders: await holdersOf(settings, entry) };
    await placement(settings, schedulers(settings)[scheduler], placing).apply();
    for (const change of stateChanges(settings, request)) await change.apply();
  });
}

/** The jobs that `jobs --json` lists. */
export function jobsIn(box) {
  return inProcess(box, async (settings) => {
    const { asleep } = watchStore(settings).read();
    return scheduledJobs(settings, await knownJobs(settings), now(), asleep);
  });
}

/** The exit status and the message with which a subcommand refuses its arguments. */
export function refusalOf(box, [name, ...args]) {
  return inFolder(box, box.work, async (settings) => {
    try {
      await planSubcommand(name, args, settings);
    } catch ({ exitCode = 1, message }) {
      return { code: exitCode, message };
    }
    assert.fail(`${name} takes ${args.join(" ")}`);
  });
}
