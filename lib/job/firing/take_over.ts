// What a firing finds left by earlier ones: a hold, or one that was killed or ended by a restart.

import { now } from "../../base/clock.ts";
import { discard } from "../../base/files.ts";
import { waitUntilReaped } from "../../process/reaper.ts";
import { isSameLine } from "../definition/line.ts";
import { afterRelease } from "../ladder/policy.ts";
import { leftoversSince, snapshotStore } from "../leftovers.ts";
import { ourFiles } from "../options.ts";
import { isHoldTicked } from "../questions/questions.ts";
import { conclude, concludeThen } from "../run/conclude.ts";
import type { Job } from "../state.ts";
import type { Firing } from "./context.ts";
import { tellLost } from "./owed.ts";

async function accountFor(firing: Firing, job: Job, willResume: boolean): Promise<Job> {
  const { settings, options, files } = firing;
  const { at, log, group, concluded, paused, ledger } = job.running!;
  if (group) await waitUntilReaped(group);
  if (ledger) discard(ledger);
  if (concluded) return await concludeThen(firing, options.then && "it vanished", log);
  const before = snapshotStore(files.snapshot).read();
  const leftovers = before.root && !willResume
    ? await leftoversSince(before, ourFiles(settings, options))
    : [];
  const ending = paused
    ? { result: "deferred", cause: "it was ended while it waited for Claude" } as const
    : { result: "vanished", cause: "it vanished" } as const;
  const concludedJob = await conclude(firing, { ...ending, at, seconds: 0, log, leftovers });
  if (!willResume) discard(files.snapshot);
  return concludedJob;
}

/** Gives the job's state, with what the last firing left either told of or kept to be continued. */
export async function takeOver(firing: Firing, stored: Job): Promise<Job> {
  const { settings, options } = firing;
  let job = stored.hold && isHoldTicked(settings, stored)
    ? await firing.save(afterRelease)
    : stored;
  const { owed, line, running } = job;
  const willResume = owed?.resumable === true && now() <= owed.until &&
    isSameLine(line, options);
  if (running && !running.waiting) job = await accountFor(firing, job, willResume);
  if (!owed || willResume) return job;
  return await firing.save(async (job) => {
    // This firing makes up for one that never began, and for one that may be repeated.
    if (owed.resumable || !owed.restart) await tellLost(settings, { ...job, owed }, "fired");
    return { ...job, owed: undefined };
  });
}
