import type { Settings } from "../config/settings.ts";
import { afterRelease } from "./ladder/policy.ts";
import { isHoldTicked } from "./questions/questions.ts";
import { listJobs, type StoredJob } from "./state.ts";

/** Every job as its next firing will find it: a hold that is ticked in ASK.md is over. */
export function standingJobs(settings: Settings): StoredJob[] {
  return listJobs(settings).map((stored) => {
    const { job } = stored;
    if (!job.hold || !isHoldTicked(settings, job)) return stored;
    return { ...stored, job: afterRelease(job) };
  });
}
