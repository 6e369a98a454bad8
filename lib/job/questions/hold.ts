// A hold's entry in ASK.md.

import { commandFor } from "../condition_words.ts";
import { attempt } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";
import type { Job } from "../state.ts";
import { ask, headline, type Question } from "./ask.ts";
import { entriesIn, type Entry, HELD, isOpen } from "./entries.ts";
import { type FiledEntry, isRemembered } from "./files.ts";

function holdQuestion(job: string, reason: string, resume: string): Question {
  return {
    job,
    text: `${HELD}, because ${reason}. Check its work, then tick this or run: ${resume}`,
  };
}

export function isHoldOf({ label }: Job, { text }: Entry): boolean {
  return text.startsWith(headline({ job: label, text: HELD }));
}

/** The text of each file that a job's hold may have been written to, if it can be read. */
function filesOf({ paths }: Settings, { hold }: Job): { path: string; text: string }[] {
  return [...new Set(hold ? [hold.ask_file, paths.spareAsk] : [])].flatMap((path) => {
    const text = attempt(() => readText(path));
    return text === undefined || text.includes("\0") ? [] : [{ path, text }];
  });
}

export function openHoldEntries(settings: Settings, job: Job): FiledEntry[] {
  return filesOf(settings, job).flatMap(({ path, text }) =>
    entriesIn(text).filter((entry) => isHoldOf(job, entry) && isOpen(entry))
      .map((entry) => ({ ...entry, path }))
  );
}

/**
 * Whether the person has ticked the entry of a job's hold, or deleted it. A file that has gone or
 * been emptied says nothing, since `git clean` does that too.
 */
export function isHoldTicked(settings: Settings, job: Job): boolean {
  return filesOf(settings, job).some(({ path, text }) =>
    entriesIn(text).some((entry) => isHoldOf(job, entry)) ||
    (path === job.hold?.ask_file && text.trim() !== "" && isRemembered(settings, path))
  ) && openHoldEntries(settings, job).length === 0;
}

export async function askAboutHold(settings: Settings, job: Job, details: string): Promise<void> {
  const { reason, ask_file } = job.hold!;
  const question = holdQuestion(job.label, reason, commandFor("resume", job.label));
  await ask(settings, ask_file, { ...question, details });
}
