// Has a small model read an agent's last words, in case they say that its work is not done.

import { now } from "../../base/clock.ts";
import { safeText } from "../../base/redact.ts";
import { circuitStore } from "../../circuit/file.ts";
import { callForOurselves, emptyFolder } from "../../circuit/own_call.ts";
import { blocking } from "../../circuit/state.ts";
import {
  bothEnds,
  type DoneOrNot,
  doneOrNotPrompt,
  readDoneOrNot,
} from "../../claude/done_or_not.ts";
import { readEvents } from "../../claude/events.ts";
import { firstPromptIn, hasFailedTool, inWords, lastMessageIn } from "../../claude/last_words.ts";
import { toollessArguments, withoutMentions } from "../../claude/own_calls.ts";
import { describeKind } from "../../claude/wordings.ts";
import type { CallRecord } from "../../db/schema.ts";
import type { RunningJob } from "./supervise.ts";

const TIMEOUT_SECONDS = 60;
const QUOTE_LENGTH = 1000;

/** The last call of a command that has ended well, and what that command printed. */
export interface LastCall {
  record: CallRecord;
  stdout: string;
}

export interface LastWords {
  /** It is `unknown` after an error, an outage or any other answer. */
  say: DoneOrNot | "unknown";
  /** Redacted. */
  quote: string;
}

function lastMessageOf({ record: { transcript }, stdout }: LastCall): string {
  return safeText(transcript ? lastMessageIn(transcript) ?? "" : inWords(stdout)).trim();
}

/** The model's answer, or why there is none. */
async function askModel(
  { settings, options, account, stop }: RunningJob,
  prompt: string,
): Promise<{ answer?: DoneOrNot; problem?: string }> {
  const model = settings.lastWordsModel;
  const caller = { account: account.id, model };
  if (blocking(circuitStore(settings).read(), caller, now()).length > 0) {
    return { problem: "a circuit is open" };
  }
  using folder = emptyFolder(settings);
  if (!folder) return { problem: "there is nowhere to run claude" };
  const call = await callForOurselves(settings, {
    type: "last-words",
    account,
    args: toollessArguments(account, model),
    input: withoutMentions(prompt),
    job: options.label,
    cwd: folder.path,
    timeoutSeconds: TIMEOUT_SECONDS,
    stop,
  });
  if (!call) return { problem: "claude cannot be run" };
  if (call.verdict.kind !== "ok") return { problem: `claude ${describeKind(call.verdict.kind)}` };
  const text = readEvents(call.run.stdout).findLast(({ type }) => type === "result")?.result;
  const answer = typeof text === "string" ? readDoneOrNot(text) : undefined;
  return answer ? { answer } : { problem: "the answer was neither DONE nor NOT DONE" };
}

/** Gives nothing if this is turned off, or no agent has said anything. */
export async function readLastWords(
  job: RunningJob,
  task: string,
  lastCall: LastCall | undefined,
): Promise<LastWords | undefined> {
  const message = job.settings.lastWordsModel && lastCall && lastMessageOf(lastCall);
  if (!message) return undefined;
  const { answer, problem } = await askModel(job, doneOrNotPrompt(safeText(task), message));
  if (problem) job.log.note(`the agent's last words were not read: ${problem}`);
  if (answer === "not-done") job.log.note("the agent's last words say that the work is not done");
  return { say: answer ?? "unknown", quote: bothEnds(message, QUOTE_LENGTH) };
}

/** A job without tasks has its last words read only if a tool has failed, which saves a call. */
export async function readLastWordsOfJob(
  job: RunningJob,
  lastCall: LastCall | undefined,
): Promise<LastWords | undefined> {
  const transcript = job.settings.lastWordsModel && lastCall?.record.transcript;
  if (!transcript || !hasFailedTool(transcript)) return undefined;
  return await readLastWords(job, firstPromptIn(transcript) ?? "", lastCall);
}
