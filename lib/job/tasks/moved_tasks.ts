// An earlier release moved a task that kept failing out of its list, into an entry of ASK.md. This
// puts each back, with a question like the one that it would get today.

import { realPath } from "../../base/files.ts";
import type { RunningJob } from "../attempts/supervise.ts";
import { type AskEntry, firstWording, HAS_FAILED, isOpen, MOVED } from "../questions/ask_file.ts";
import { allEntries, closeEntry, isOfJob, removeEntry } from "../questions/questions.ts";
import type { TaskList } from "./task_list.ts";
import { askAboutTask } from "./task_questions.ts";

export async function bringBackMovedTasks(job: RunningJob, list: TaskList): Promise<void> {
  const { settings, options: { label, askFile } } = job;
  const ownFiles = [askFile, settings.paths.spareAsk].map(realPath);
  const inFileOrder = allEntries(settings, askFile).sort((one, other) => one.start - other.start);
  for (const entry of inFileOrder) {
    const isMoved = entry.kind === "moved" && isOfJob(entry, label) && entry.quote !== "";
    // One that was ticked with no reply has been dealt with.
    const isWanted = isOpen(entry) || entry.reply !== "";
    if (isMoved && isWanted && ownFiles.includes(entry.path)) await bringBack(job, list, entry);
  }
}

/** The old entry goes last, and each step before that can be repeated, so a crash loses nothing. */
async function bringBack(job: RunningJob, list: TaskList, moved: AskEntry): Promise<void> {
  // Nothing marks where the task ends and its output starts, so the rest stays with the question.
  const [source, ...rest] = moved.quote.split("\n\n");
  const item = await list.putBack(source, moved.tasks);
  if (!item) return;
  if (!item.done) {
    const [, how] = firstWording(moved).split(`) ${MOVED} `);
    const what = `${HAS_FAILED} ${how.replace(/:$/, ".")}`;
    const { path } = await askAboutTask(job, list, { item, what, details: rest.join("\n\n") });
    if (!path) return;
    const asked = (await list.entriesFor(item)).findLast(({ kind }) => kind === "task");
    if (asked && moved.reply) await closeEntry(job.settings, asked, moved.reply);
  }
  await removeEntry(job.settings, moved);
}
