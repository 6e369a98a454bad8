import { listJobs } from "../job/state.ts";
import { UsageError } from "../base/errors.ts";
import type { Settings } from "../config/settings.ts";
import { didYouMean } from "../base/suggest.ts";
import { keepStart } from "../base/text.ts";

/** The error for a label that no job has. */
export function unknownJob(settings: Settings, label: string): UsageError {
  const hint = didYouMean(label, listJobs(settings).map(({ job }) => job.label));
  return new UsageError(
    `There is no job "${keepStart(label, 60)}".${hint || " claude-quota-guard status lists them."}`,
  );
}
