// What the commands do, by lib's own functions, for where the command is not what is tested.

import assert from "node:assert/strict";
import { now } from "../../lib/base/clock.ts";
import { dirname } from "../../lib/base/files.ts";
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

// lib asks only once where the guard is, and would take the test's own process for it.
{
  const [own, { execPath }] = [Deno.cwd(), Deno];
  Deno.chdir(dirname(EXECUTABLE));
  Deno.execPath = () => EXECUTABLE;
  executablePath();
  Deno.execPath = execPath;
  Deno.chdir(own);
}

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

function capture(stream) {
  const decoder = new TextDecoder();
  const captured = { text: "", [Symbol.dispose]: () => delete stream.writeSync };
  stream.writeSync = (bytes) => (captured.text += decoder.decode(bytes), bytes.length);
  return captured;
}

/**
 * Like `box.run`, for a subcommand that asks nothing and starts no job. Its right to write is not
 * narrowed, a warning is given once in a file, and the variables that entries carry are read once.
 */
export function runDirect(box, [name, ...args], { cwd = box.work } = {}) {
  return inFolder(box, cwd, async (settings) => {
    using stdout = capture(Deno.stdout);
    using stderr = capture(Deno.stderr);
    const code = await (await planSubcommand(name, args, settings)).run();
    return { code, stdout: stdout.text, stderr: stderr.text };
  });
}

/** What a view prints with --json. */
export async function viewDirect(box, ...command) {
  return JSON.parse((await runDirect(box, [...command, "--json"])).stdout);
}

/** Does `adopt --yes`, which must succeed, and gives what it printed. */
export async function adoptDirect(box, ...args) {
  const { code, stdout, stderr } = await runDirect(box, ["adopt", "--yes", ...args]);
  assert.deepEqual([code, stderr], [0, ""], stdout);
  return stdout;
}

/** The last result of each job in `status`. */
export async function resultsIn(box) {
  const { jobs } = await viewDirect(box, "status");
  return Object.fromEntries(jobs.map((job) => [job.label, job.last_result]));
}

/** Does `schedule --yes`, and gives what it printed too. */
export function scheduleDirect(
  box,
  scheduler,
  { label = "job", flags = ["--every", "1h"], command = ["true"], cwd } = {},
) {
  const args = ["schedule", label, ...flags, "--yes", "--scheduler", scheduler, "--", ...command];
  return runDirect(box, args, { cwd });
}
