// The questions that the guard itself asks about a task. The task stays in its list, and waits.

import { raise } from "../../alert/outbox.ts";
import { safeLine } from "../../base/redact.ts";
import { count } from "../../base/text.ts";
import { keptLines } from "../../run/alerts.ts";
import type { Attempt } from "../attempts/attempt.ts";
import type { RunningJob } from "../attempts/supervise.ts";
import { type AskEntry, HAS_FAILED, isOpen, SEEMS_NOT_DONE } from "../questions/ask_file.ts";
import {
  allEntries,
  ask,
  type Asked,
  closeEntry,
  isOfJob,
  recordEntries,
} from "../questions/questions.ts";
import type { Item } from "./checklist.ts";
import { shownTitle, type TaskList } from "./task_list.ts";

const CHOICES = ["Try again"];

/** `what` follows the task's name in a sentence. */
export async function askAboutTask(
  { settings, options }: RunningJob,
  list: TaskList,
  { item, what, details }: { item: Item; what: string; details?: string },
): Promise<Asked> {
  const title = shownTitle(item.text);
  return await ask(settings, options.askFile, {
    job: options.label,
    text: `The task "${title}" ${what}`,
    task: { id: await list.idOf(item), title },
    choices: CHOICES,
    details,
  });
}

function nextSteps(list: TaskList, { path, number }: Asked): string[] {
  if (!path) {
    return ["The question could not be filed, so the job's next run tries the task again."];
  }
  const reply = number
    ? `run: claude-quota-guard answer ${number} "your reply"`
    : `add a line that starts with "Answer:" under it in ${path}`;
  return [
    "It waits for you, and the other tasks go on.",
    `Next: to have it run again, ${reply}`,
    `Or, if it needs no more work, tick it in ${list.path}`,
  ];
}

interface TaskNews {
  headline: string;
  title: string;
  cause: string;
  attempt: Attempt;
  quote: string;
}

function alertOfQuestion(
  { settings, options: { label }, log }: RunningJob,
  list: TaskList,
  asked: Asked,
  { cause, attempt: { kept }, ...news }: TaskNews,
): void {
  const { number } = asked;
  raise(settings, {
    ...news,
    needsYou: true,
    subject: number ? { kind: "question", number, job: label, choices: CHOICES } : undefined,
    lines: [cause, ...keptLines({ kept: kept ? [kept] : [] }), ...nextSteps(list, asked)],
    log: log.path,
  });
}

export async function askAboutFailures(
  job: RunningJob,
  list: TaskList,
  { item, failures, attempt }: { item: Item; failures: number; attempt: Attempt },
): Promise<void> {
  const { label } = job.options;
  const what = `${HAS_FAILED} ${count(failures, "time")} (${attempt.cause}).`;
  const asked = await askAboutTask(job, list, { item, what, details: attempt.output });
  if (!asked.isNew) return;
  alertOfQuestion(job, list, asked, {
    headline: `${label} cannot do a task: ${shownTitle(item.text)}`,
    title: `job ${label}: a task needs you`,
    cause: `The task "${shownTitle(item.text)}" ${what}`,
    attempt,
    quote: attempt.output,
  });
}

export async function askAboutLastWords(
  job: RunningJob,
  list: TaskList,
  { item, attempt, lastWords }: { item: Item; attempt: Attempt; lastWords: string },
): Promise<void> {
  const { label } = job.options;
  const what = `${SEEMS_NOT_DONE}. Its agent said: ${safeLine(lastWords, Infinity)}`;
  const asked = await askAboutTask(job, list, { item, what });
  if (!asked.isNew) return;
  alertOfQuestion(job, list, asked, {
    headline: `${label} did not finish a task: ${shownTitle(item.text)}`,
    title: `QUESTION from job ${label}`,
    cause: `The task "${shownTitle(item.text)}" ${SEEMS_NOT_DONE}, by its agent's last words.`,
    attempt,
    quote: lastWords,
  });
}

/** Closes those whose task the person has ticked, reworded or removed. Says whether there were any. */
export async function closeNeedlessQuestions(
  { settings, options: { label, askFile } }: RunningJob,
  list: TaskList,
): Promise<boolean> {
  const isOurs = (entry: AskEntry): boolean =>
    entry.kind === "task" && isOpen(entry) && !entry.isBroken && isOfJob(entry, label);
  const needless = await list.withNoOpenTask(allEntries(settings, askFile).filter(isOurs));
  let closed = false;
  for (const entry of needless) {
    // It may lie in a file that this job may not write, and the tasks must go on.
    if (await closeEntry(settings, entry).catch(() => false)) closed = true;
  }
  if (!closed) return false;
  const ids = needless.flatMap(({ tasks }) => tasks);
  recordEntries(settings, { alsoIn: askFile, isDone: (id) => ids.includes(id) });
  return true;
}
