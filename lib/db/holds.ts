// What must outlive the database, and stand while it cannot be used: holds, pauses and the count
// of questions. It is copied to a small file, by whoever holds the database's lock.

import * as v from "valibot";
import { attempt } from "../base/errors.ts";
import { replaceFile } from "../base/files.ts";
import type { StatePaths } from "../config/paths.ts";
import type { Job } from "./schema.ts";

const COPY = v.object({
  /** Every job, so that a view can name those that it cannot read. */
  jobs: v.array(v.custom<CopiedJob>((job) => typeof Object(job).label === "string")),
  questions: v.optional(
    v.object({ paths: v.array(v.string()), last_number: v.optional(v.number()) }),
  ),
});

type CopiedJob = Pick<Job, "label" | "hold" | "paused">;
type Copy = v.InferOutput<typeof COPY>;

export function readCopy(paths: StatePaths): Copy {
  const copy = attempt(() => v.parse(COPY, JSON.parse(Deno.readTextFileSync(paths.holds))));
  return copy ?? { jobs: [] };
}

/** Says whether the file now holds the change. */
function changeCopy(paths: StatePaths, change: (copy: Copy) => Copy): boolean {
  const before = readCopy(paths);
  const text = JSON.stringify(change(before));
  if (text === JSON.stringify(before)) return true;
  try {
    replaceFile(paths.holds, text);
    return true;
  } catch {
    return false;
  }
}

/** With no `job`, the label is forgotten. */
export function copyJob(paths: StatePaths, label: string, job?: Job): boolean {
  return changeCopy(paths, (copy) => {
    const jobs = copy.jobs.filter((other) => other.label !== label);
    if (job) jobs.push({ label, hold: job.hold, paused: job.paused });
    return { ...copy, jobs: jobs.sort((a, b) => a.label < b.label ? -1 : 1) };
  });
}

export function copyQuestions(
  paths: StatePaths,
  { paths: files, last_number }: NonNullable<Copy["questions"]>,
): void {
  changeCopy(paths, (copy) => ({ ...copy, questions: { paths: files, last_number } }));
}
