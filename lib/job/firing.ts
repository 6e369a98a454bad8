// What every firing has and records, even one that is skipped.

import { type Account, currentAccount } from "../claude/account.ts";
import { refusalFields } from "../call/admit.ts";
import { appendHistory } from "../history/append.ts";
import { now } from "../base/clock.ts";
import { statOf } from "../base/files.ts";
import { printError } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import type { Loaded } from "../store/store.ts";
import { afterFiring } from "./cadence.ts";
import type { JobOptions } from "./definition/options.ts";
import { afterSkip, type Skip } from "./ladder/policy.ts";
import { type Job, type JobFiles, jobFiles } from "./state.ts";

/** One start of `--job`, whether or not it comes to a run. */
export interface Firing {
  settings: Settings;
  options: JobOptions;
  account: Account;
  files: JobFiles;
  /** The job's stored state, which the next save may reuse and alter. */
  peek(): Job;
  /** Replaces the job's stored state with what `change` makes of it, and returns that. */
  save(change: (job: Job) => Job | Promise<Job>): Promise<Job>;
}

/** Whether a person started this, and not a scheduler. */
export function atTerminal(): boolean {
  return Deno.stdin.isTerminal() || Deno.stderr.isTerminal();
}

export async function beginFiring(settings: Settings, options: JobOptions): Promise<Firing> {
  const [files, account] = [await jobFiles(settings, options.label), await currentAccount()];
  // The firing is noted with the first save, so that a skip costs one write.
  let noted = atTerminal();
  let lastSaved: Job | undefined;
  let peeked: Loaded<Job> | undefined;
  const peek = (): Job => (peeked = files.store.load()).value;
  async function save(change: (job: Job) => Job | Promise<Job>): Promise<Job> {
    // It has been unscheduled since, and must stay forgotten.
    if (lastSaved && !statOf(files.store.path) && statOf(files.lock)) return lastSaved;
    const earlier = peeked;
    peeked = undefined;
    const { result, saved } = await files.store.tryUpdate(async (stored) => {
      const expect_every = options.expectEvery ?? stored.expect_every;
      const job = noted ? stored : { ...afterFiring(stored, now()), expect_every };
      noted = true;
      return Object.assign(stored, await change(job));
    }, earlier);
    if (saved) lastSaved = result;
    return result;
  }
  return { settings, options, account, files, peek, save };
}

/** Says that the firing is skipped, and records it. `tell` may raise an alert of it. */
export async function recordSkip(
  { settings, options: { label }, save }: Firing,
  skip: Skip,
  tell?: (job: Job) => Promise<void>,
): Promise<void> {
  const { reason, until = 0, model, incident } = skip;
  printError(`CLAUDE_QUOTA_JOB_SKIPPED job=${label} ${refusalFields(reason, until, model)}`);
  await save(async (job) => {
    await tell?.(job);
    return afterSkip(job, skip, now());
  });
  appendHistory(settings, {
    type: "run",
    at: now(),
    job: label,
    result: "skipped",
    reason,
    incident,
  });
}
