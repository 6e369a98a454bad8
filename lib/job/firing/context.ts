// What every firing has to hand, even one that is skipped.

import { now } from "../../base/clock.ts";
import { statOf } from "../../base/files.ts";
import { type Account, accountOfCommand, currentAccount } from "../../claude/account.ts";
import { BY_HAND } from "../../config/variables.ts";
import type { Settings } from "../../config/settings.ts";
import { afterFiring } from "../cadence.ts";
import type { JobOptions } from "../options.ts";
import type { Asleep } from "../lateness.ts";
import { type Job, type JobFiles, jobFiles } from "../state.ts";

export interface Firing {
  settings: Settings;
  options: JobOptions;
  /** The account that its command line uses, as far as that shows. */
  account: Account;
  files: JobFiles;
  /** When the machine slept, as the watchdog has seen. */
  asleep(): Asleep;
  /** Replaces the job's stored state with what `change` makes of it, and returns that. */
  save(change: (job: Job) => Job | Promise<Job>): Promise<Job>;
}

/** Whether a person started this, and not a scheduler. */
export function atTerminal(): boolean {
  return Deno.stdin.isTerminal() || Deno.stderr.isTerminal() || Deno.env.has(BY_HAND);
}

export async function beginFiring(
  settings: Settings,
  options: JobOptions,
  asleep: () => Asleep,
): Promise<Firing> {
  const files = await jobFiles(settings, options.label);
  const account = await accountOfCommand(options.command) ?? await currentAccount();
  // The firing is noted with the first save, so that a skip costs one write.
  let noted = atTerminal();
  let lastSaved: Job | undefined;
  async function save(change: (job: Job) => Job | Promise<Job>): Promise<Job> {
    // It has been unscheduled since, and must stay forgotten.
    if (lastSaved && !statOf(files.store.path) && statOf(files.lock)) return lastSaved;
    const { result, saved } = await files.store.tryUpdate(async (stored) => {
      const expect_every = options.expectEvery ?? stored.expect_every;
      const job = noted ? stored : { ...afterFiring(stored, now()), expect_every };
      noted = true;
      return Object.assign(stored, await change(job));
    });
    if (saved) lastSaved = result;
    return result;
  }
  return { settings, options, account, files, asleep, save };
}
