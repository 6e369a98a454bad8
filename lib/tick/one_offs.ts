// What a tick does for the jobs that fire once: it makes up for a missed time, and sees to their end.

import { raiseOnce } from "../alert/outbox.ts";
import { MINUTE, now, zonedTime } from "../base/clock.ts";
import { isLocked } from "../base/lock.ts";
import type { Settings } from "../config/settings.ts";
import { allJobs, isPaused, updateJob } from "../db/jobs.ts";
import type { Job, OneOff } from "../db/schema.ts";
import { finishOneOff, onlyRun, removeOneOff } from "../job/one_off.ts";
import { jobFiles } from "../job/state.ts";
import { commandFor } from "../run/alerts.ts";
import { oneOffKey } from "../run/only_run.ts";
import { startNow } from "../schedule/job_entries.ts";

/** A job that was started has a run on record long before this. */
const START_SECONDS = 4 * MINUTE;

async function start(
  settings: Settings,
  { label }: Job,
  { at, started_at }: OneOff,
): Promise<void> {
  const { saved } = updateJob(settings, label, (job) => (
    { ...job, one_off: job.one_off && { started_at: now(), ...job.one_off } }
  ));
  if (!saved) return;
  const hadNoEffect = started_at !== undefined && now() - started_at > START_SECONDS;
  if (await startNow(settings, label) && !hadNoEffect) return;
  raiseOnce(settings, oneOffKey(label), {
    headline: `${label} is overdue, and could not be started`,
    title: `job ${label} CANNOT START`,
    needsYou: true,
    listing: { command: commandFor("run", label) },
    lines: [
      `It was to run ${zonedTime(at)}. Each tick tries again.`,
      `Next: to run it or see why not, run: ${commandFor("run", label)}`,
    ],
  });
}

export async function watchOneOffs(settings: Settings): Promise<void> {
  for (const job of allJobs(settings)) {
    const { label, one_off } = job;
    if (!one_off) continue;
    // A job that is firing sees to itself.
    if (isLocked(settings.paths.lock((await jobFiles(settings, label)).lock))) continue;
    const isStopped = isPaused(job, now()) || job.hold || job.broken;
    if (onlyRun(settings, job)) {
      if (await finishOneOff(settings, label)) await removeOneOff(settings, label);
    } else if (now() >= one_off.at && !isStopped) await start(settings, job, one_off);
  }
}
