// A repository that one job has left half changed is held for all jobs, or the next one would
// commit those changes with its own.

import { now } from "../../base/clock.ts";
import type { Settings } from "../../config/settings.ts";
import { allJobs, readJob, recentRuns } from "../../db/jobs.ts";
import { willRestart } from "../../db/run_facts.ts";
import { type Blocker, type Job, REPO_HELD, type UnfinishedRun } from "../../db/schema.ts";
import { workTreeOf } from "../../git/leftovers.ts";
import { standingRuns } from "../../run/standing.ts";
import { leftoversOf, repoBefore, storeHold } from "../half_applied.ts";
import { isHoldTicked } from "../questions/holds.ts";

/**
 * Holds a job whose run was killed, or is parked for good, and has left changes behind. Its own next
 * firing would do that, but another job may come to the repository first.
 */
async function holdIfAbandoned(settings: Settings, job: Job): Promise<void> {
  const { label } = job;
  const runs = standingRuns(settings).filter((run) => run.job === label);
  if (runs.some((run) => run.state !== "parked" || willRestart(run, job, now()))) return;
  const leftovers = await leftoversOf(settings, label);
  // What is changed from here on is no longer that job's doing.
  if (leftovers.length === 0) return repoBefore(settings, label).remove();
  const run = runs.length > 0 ? undefined : recentRuns(settings, job).at(-1);
  const cause = runs.length > 0 ? "it is parked" : "it did not finish";
  storeHold(settings, { label, leftovers, cause, alertOf: { run } });
}

/** The hold of another job that keeps a run from starting where it works, if there is one. */
export async function repoHoldFor(
  settings: Settings,
  { job: label, live }: UnfinishedRun,
): Promise<Blocker | undefined> {
  const roots = [live.command.folder, live.works_in, live.repository.repo]
    .flatMap((folder) => (folder && workTreeOf(folder)) || []);
  if (roots.length === 0) return undefined;
  const isOurs = (folder: string | undefined): boolean =>
    folder !== undefined && roots.includes(workTreeOf(folder) ?? folder);
  for (let other of allJobs(settings).filter((job) => job.label !== label)) {
    if (!other.hold && isOurs(repoBefore(settings, other.label).read().snapshot?.root)) {
      await holdIfAbandoned(settings, other);
      other = readJob(settings, other.label);
    }
    if (isOurs(other.hold?.repo) && !isHoldTicked(settings, other)) {
      return { reason: REPO_HELD, why: `job ${other.label} is held` };
    }
  }
}
