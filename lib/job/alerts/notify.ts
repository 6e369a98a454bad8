// `--notify`: sends the answer of a good run.

import type { Alert } from "../../alert/alert.ts";
import { raise } from "../../alert/outbox.ts";
import { safeText } from "../../base/redact.ts";
import { count } from "../../base/text.ts";
import { commandIn } from "../../claude/continuation.ts";
import { inWords, lastMessageIn } from "../../claude/last_words.ts";
import type { CallRecord, Job } from "../../db/schema.ts";
import { commandFor } from "../../run/alerts.ts";
import { logTail } from "../../run/log.ts";
import type { RunningJob } from "../attempts/supervise.ts";
import type { Work } from "../tasks/run_tasks.ts";

function answerOf(label: string, call: CallRecord): Partial<Alert> | undefined {
  const { transcript, conversation, ms } = call;
  const quote = transcript && lastMessageIn(transcript, ms);
  if (!quote || !conversation) return undefined;
  // A script may have sent the answer to a file, and then only the conversation has it.
  const open = commandIn(conversation, ["--resume", conversation.id]);
  const ifCut = `For the rest, run: ${commandFor("logs", label)}\nOr open it with: ${open}`;
  return { quote, keep: "start", ifCut };
}

/** Stands in for an answer that is in no transcript. The log also has what a check has printed. */
function outputOf(label: string, { lastCall }: Work, log: string | undefined): Partial<Alert> {
  const quote = safeText(inWords(lastCall?.stdout ?? "")).trim() || logTail(log, Infinity);
  if (!quote) return { caption: "Its log shows no output." };
  return { quote, keep: "end", ifCut: `For the rest, run: ${commandFor("logs", label)}` };
}

/** An answer such as "All moved" would otherwise be taken for work that has landed. */
function reviewLines({ label, worktree }: Job): string[] {
  if (worktree?.to_review === undefined) return [];
  const commits = count(worktree.to_review, "commit");
  return [`It has ${commits} to review, with: ${commandFor("review", label)}`];
}

/** Call it in the transaction that ends a good run. */
export function raiseResult(
  { settings, options, tally, log }: RunningJob,
  job: Job,
  work: Work,
): void {
  const { label, notify, at } = options;
  const call = tally.answered;
  // A job that fires once always sends its result. If it has tasks left, another alert says so.
  const isWanted = (at !== undefined && !work.hasTasksLeft) || (notify && call);
  if (!isWanted) return;
  raise(settings, {
    // Not "finished": its list may have open tasks, and its --then is still to come.
    headline: `${label} has run`,
    title: `job ${label} RESULT`,
    good: true,
    isResult: true,
    topic: `result ${label}`,
    cause: "result",
    lines: reviewLines(job),
    ...(call && answerOf(label, call)) ?? outputOf(label, work, log.path),
  });
}
