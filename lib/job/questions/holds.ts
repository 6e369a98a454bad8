// A job's hold as an entry of ASK.md, where a person can lift it with a tick.

import type { Settings } from "../../config/settings.ts";
import { updateJob } from "../../db/jobs.ts";
import type { Job } from "../../db/schema.ts";
import { commandFor } from "../../run/alerts.ts";
import { type AskEntry, firstWording, HELD, isOpen } from "./ask_file.ts";
import { ask, entriesAt, filesOf, headline, storedQuestions, textAt } from "./questions.ts";

export function isHoldOf({ label }: Job, entry: AskEntry): boolean {
  return firstWording(entry).startsWith(headline({ job: label, text: HELD }));
}

function holdEntries(settings: Settings, job: Job): AskEntry[] {
  const stored = storedQuestions(settings).read();
  return (job.hold ? filesOf(settings, [job.hold.ask_file]) : [])
    .flatMap((path) => entriesAt(stored, path)).filter((entry) => isHoldOf(job, entry));
}

export function openHoldEntries(settings: Settings, job: Job): AskEntry[] {
  return holdEntries(settings, job).filter(isOpen);
}

/**
 * Whether the person has ticked the entry of a job's hold, or deleted it. A file that has gone or
 * been emptied says nothing, since `git clean` does that too.
 */
export function isHoldTicked(settings: Settings, job: Job): boolean {
  if (job.hold?.unwritten) return false;
  const entries = holdEntries(settings, job);
  const path = job.hold?.ask_file;
  if (entries.length > 0) return !entries.some(isOpen);
  return path !== undefined && Boolean(textAt(path)?.trim()) &&
    storedQuestions(settings).read().paths.includes(path);
}

export async function askAboutHold(settings: Settings, job: Job, details: string): Promise<void> {
  if (!job.hold) return;
  const { reason, ask_file } = job.hold;
  const next = `Check its work, then tick this or run: ${commandFor("resume", job.label)}`;
  const text = `${HELD}, because ${reason}. ${next}`;
  await ask(settings, ask_file, { job: job.label, text, details });
  updateJob(
    settings,
    job.label,
    ({ hold, ...rest }) => ({ ...rest, hold: hold && { ...hold, unwritten: undefined } }),
  );
}
