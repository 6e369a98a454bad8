// The jobs that a person may name: those that have fired, and those that only an entry knows of.

import { UsageError } from "../base/errors.ts";
import { safeLine } from "../base/redact.ts";
import { didYouMean } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import { findJob } from "../db/jobs.ts";
import { listJobs, type StoredJob, storedJob } from "../job/state.ts";
import { entryOf, jobEntries, type JobEntry } from "../schedule/job_entries.ts";

export interface KnownJob extends StoredJob {
  entry?: JobEntry;
}

function unknownJob(label: string, known: KnownJob[]): UsageError {
  const hint = didYouMean(label, known.map(({ job }) => job.label));
  return new UsageError(
    `There is no job "${safeLine(label, 60)}".${hint || " claude-quota-guard jobs lists them."}`,
  );
}

export async function knownJobs(settings: Settings): Promise<KnownJob[]> {
  const entries = jobEntries(settings);
  const jobs = new Map<string, KnownJob>(listJobs(settings).map((one) => [one.job.label, one]));
  for (const entry of await entries) {
    const known = jobs.get(entry.label);
    if (known) known.entry ??= entry;
    else jobs.set(entry.label, { ...storedJob(settings, entry.label), entry });
  }
  return [...jobs.values()].sort((a, b) => a.job.label < b.job.label ? -1 : 1);
}

/** Throws if there is no such job. */
export async function knownJob(settings: Settings, label: string): Promise<KnownJob> {
  const entry = await entryOf(settings, label);
  if (entry || findJob(settings, label)) return { ...storedJob(settings, label), entry };
  throw unknownJob(label, await knownJobs(settings));
}
