// The command lines that name a conversation, and that take one up again.

import { formatDuration } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { dirname } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { count, shellWord } from "../base/text.ts";
import {
  type Argument,
  hasFlag,
  mannerOf,
  readArguments,
  RESUME_FLAGS,
  split,
  valueOf,
} from "./arguments.ts";
import { type CliEvent, objectOf, textsOf } from "./events.ts";
import { here, isOn, userFolder, usualFolder } from "./surroundings.ts";
import { idOfTranscript, latestConversation } from "./transcript.ts";
import type { Grants } from "./transcript_facts.ts";

/** Flags that start a conversation, or set up what it then keeps. */
const FIRST_TIME_ONLY = (
  "--session-id --fork-session --resume-session-at --worktree --tmux --init --maintenance"
).split(" ");

/** Flags that only shape the output for a program. Leaving them out permits nothing. */
const SHAPES_OUTPUT = /^--(json-schema|output-format|verbose|include-|forward-subagent-text)/;
const HOLDS_A_PROMPT = /(prompt|instructions)$/;
/** A command for a person must fit in an alert. */
const BY_HAND_LENGTH = 500;
const BUDGET = "--max-budget-usd";
const TURNS = "--max-turns";

function wordsOf(parts: Argument[]): string[] {
  return parts.flatMap(({ raw }) => raw);
}

/** The same call with one more flag, which goes last among the flags so that no argument moves. */
export function withFlag(args: string[], flag: string, value: string): string[] {
  const parts = split(args).filter((part) => part.flag !== flag);
  const end = parts.findIndex((part) => part.flag === "--");
  return wordsOf(parts.toSpliced(end < 0 ? parts.length : end, 0, ...split([flag, value])));
}

/** The same call on another model. Claude refuses a --fallback-model that is the main one. */
export function withModel(args: string[], model: string): string[] {
  const kept = split(args).filter(({ flag, values }) =>
    flag !== "--fallback-model" || values[0] !== model
  );
  const rest = kept.flatMap(({ flag, raw }) => flag === "--model" ? [flag, model] : raw);
  return hasFlag(kept, "--model") ? rest : ["--model", model, ...rest];
}

/** The most that a call allows itself to spend. */
export function budgetIn(args: string[]): number {
  return Number(valueOf(split(args), BUDGET)) || Infinity;
}

/** The same call, allowed to spend `dollars` at most. */
export function withBudget(args: string[], dollars: number): string[] {
  if (budgetIn(args) <= dollars) return args;
  // Claude takes no budget of zero.
  return withFlag(args, BUDGET, String(Math.max(0.0001, Number(dollars.toFixed(6)))));
}

/** The same call with what its skills had set, which a new prompt would take away. */
export function withGrants(args: string[], grants: Grants = { tools: [] }): string[] {
  const granted = [
    ...grants.tools.map((rule) => `--allowedTools=${rule}`),
    ...(grants.denied ?? []).map((rule) => `--disallowedTools=${rule}`),
    ...args,
  ];
  return grants.model ? withModel(granted, grants.model) : granted;
}

/**
 * The same call, with --continue replaced by the conversation that it means now. After a wait it
 * could mean another job's. With none to continue, claude starts a new one.
 */
export function pinConversation(args: string[], id = latestConversationHere()): string[] {
  const parts = split(args);
  if (!hasFlag(parts, "--continue")) return args;

  // Some flag must stay in its place, or a list before it would take the prompt after it.
  const meant = id ? ["--resume", id] : ["--print"];
  return parts.flatMap(({ flag, raw }) => flag === "--continue" ? meant : raw);
}

export function latestConversationHere(): string | null {
  return latestConversation(userFolder(here()), here().folder) ?? null;
}

/** The options that still apply once the conversation exists. */
function lastingOptions(args: string[]): Argument[] {
  const dropped = ["--", "--print", ...RESUME_FLAGS, ...FIRST_TIME_ONLY];
  return split(args).filter(({ flag }) => flag && !dropped.includes(flag));
}

interface SoFar {
  id: string;
  turns: number;
  cost: number;
  waitedSeconds: number;
}

/** The call that goes on from where `args` was cut short. Claude counts its caps from zero again. */
export function continuing(args: string[], { id, turns, cost, waitedSeconds }: SoFar): string[] {
  const waited = formatDuration(waitedSeconds);
  const prompt = `Your work was interrupted, and has been paused for ${waited}. Any usage limit ` +
    "has passed, so an earlier note that told you to wrap up no longer applies. Any background " +
    "tasks and subagents have ended, and the shell is back in its first folder. Things may have " +
    "changed, so check the state of things before you act. Then continue the task from where it " +
    "stopped, without repeating what is done, and answer as you would have without the pause.";
  const options = lastingOptions(args);
  let next = ["-p", prompt, "--resume", id, ...wordsOf(options)];
  const [mostTurns, budget] = [Number(valueOf(options, TURNS)), Number(valueOf(options, BUDGET))];
  if (mostTurns > 0) next = withFlag(next, TURNS, String(Math.max(1, mostTurns - turns)));
  return budget > 0 ? withBudget(next, budget - cost) : next;
}

/**
 * The arguments with which a person continues it. Any option may be one that forbids something, so
 * unless an alert can show them all, these only open the conversation, and the person steers it.
 */
export function continuingByHand(args: string[], id: string): string[] {
  const options = lastingOptions(args).filter(({ flag }) => !SHAPES_OUTPUT.test(flag!));
  const text = wordsOf(options).join(" ");
  const isKnown = readArguments(args).print && mannerOf(args).continuable &&
    !isOn(Deno.env.get("CLAUDE_CODE_RESTRICTED"));
  const isShowable = safeLine(text, BY_HAND_LENGTH) === text && !text.includes("{") &&
    !options.some(({ flag }) => HOLDS_A_PROMPT.test(flag!));
  return isKnown && isShowable
    ? ["-p", "Continue.", "--resume", id, ...wordsOf(options)]
    : ["--resume", id];
}

/** The events of `json` output, which with --verbose is an array, and its result. */
function readJsonOutput(stdout: string): { whole: unknown; result?: CliEvent } {
  const whole = attempt(() => JSON.parse(stdout));
  return { whole, result: [whole].flat().map(objectOf).findLast(({ type }) => type === "result") };
}

/** The answers that `json` output holds from before its last turn, as before a background task ended. */
export function earlierResultsIn(stdout: string): string[] {
  return textsOf(readJsonOutput(stdout).result?.earlier_results);
}

/** A continued call's `json` output, with the answers of the invocations whose output was dropped. */
export function withEarlierResults(stdout: string, earlier: string[]): string {
  const { whole, result } = readJsonOutput(stdout);
  if (!result || earlier.length === 0) return stdout;
  result.earlier_results = [...earlier, ...textsOf(result.earlier_results)];
  return `${JSON.stringify(whole)}\n`;
}

export interface Conversation {
  id: string;
  /** Where it was started, and Claude's own folder if that is not the usual one. */
  folder: string;
  config_dir?: string;
  /** How many tool calls have ended, and the name of the last tool. */
  steps: number;
  last_step?: string;
}

export function conversationIn(
  transcript: string,
  folder: string,
  { steps, lastStep }: { steps: number; lastStep?: string },
): Conversation {
  const filedIn = dirname(dirname(dirname(transcript)));
  const config_dir = filedIn === usualFolder(here()) ? undefined : filedIn;
  return { id: idOfTranscript(transcript), folder, config_dir, steps, last_step: lastStep };
}

/** The shell command that runs claude with `args` where the conversation is filed. */
export function commandIn({ folder, config_dir }: Conversation, args: string[]): string {
  const login = config_dir ? `CLAUDE_CONFIG_DIR=${shellWord(config_dir)} ` : "";
  return `cd ${shellWord(folder)} && ${login}claude ${args.map(shellWord).join(" ")}`;
}

/** The command with which a person continues it. `args` are those of the call that was cut short. */
export function commandToContinue(
  conversation: Conversation,
  args: string[],
  grants?: Grants,
): string {
  return commandIn(conversation, continuingByHand(withGrants(args, grants), conversation.id));
}

export function conversationLines(conversation: Conversation): string[] {
  const { id, steps, last_step } = conversation;
  return [
    `Conversation: ${id}, ${count(steps, "step")}${last_step ? `, the last: ${last_step}` : ""}.`,
    `Open it with: ${commandIn(conversation, ["--resume", id])}`,
  ];
}
