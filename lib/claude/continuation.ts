// The command lines that name a conversation, and that take one up again.

import { formatDuration } from "../base/clock.ts";
import { redact } from "../base/redact.ts";
import {
  CLAUDE_SUBCOMMANDS,
  hasFlag,
  RESUME_FLAGS,
  split,
  valueOf,
  withModel,
  type Word,
} from "./arguments.ts";
import type { Grants } from "./transcript_facts.ts";

/** Flags that start a conversation, or set up what it then keeps. */
const FIRST_TIME_ONLY = (
  "--session-id --fork-session --resume-session-at -w --worktree --tmux --init --maintenance"
).split(" ");
const ELSEWHERE = ["--cloud", "--environment", "--no-session-persistence"];

/** Flags that hold a prompt, or that shape the output for a program. */
const NOT_FOR_A_PERSON =
  /^--((append-)?system-prompt$|agents|json-schema|(in|out)put-format|verbose|include-|replay-)/;

const BUDGET = "--max-budget-usd";
const TURNS = "--max-turns";

export type Format = "text" | "json" | "stream-json";

/** How a command line holds its conversation. */
export interface Manner {
  format: Format;
  /** The caller feeds it turn after turn, and so owns the conversation. */
  manyTurns: boolean;
  /** Whether it starts a conversation of which we may choose the id. */
  unnamed: boolean;
  /** The conversation that it names, if any. */
  conversationId?: string;
  continuable: boolean;
}

export function mannerOf(args: string[]): Manner {
  const words = split(args);
  const has = (...flags: string[]): boolean => hasFlag(words, flags);
  const format = valueOf(words, "--output-format");
  const manyTurns = valueOf(words, "--input-format") === "stream-json";
  const isSubcommand = !has("-p", "--print") &&
    CLAUDE_SUBCOMMANDS.includes(words.find(({ flag }) => !flag)?.value ?? "");
  const here = !isSubcommand && !has(...ELSEWHERE);
  const resumed = has("--fork-session") ? undefined : valueOf(words, "-r", "--resume");
  return {
    format: format === "json" || format === "stream-json" ? format : "text",
    manyTurns,
    unnamed: here && !has("--session-id", ...RESUME_FLAGS),
    conversationId: valueOf(words, "--session-id") ?? resumed,
    continuable: here && !manyTurns,
  };
}

/** The same call with one more flag, which goes last among the flags so that no argument moves. */
export function withFlag(args: string[], flag: string, value: string): string[] {
  const words = split(args).filter((word) => word.flag !== flag);
  const end = words.findIndex((word) => word.flag === "--");
  return words.toSpliced(end < 0 ? words.length : end, 0, { raw: [flag, value] })
    .flatMap(({ raw }) => raw);
}

/** The same call, allowed to spend `dollars` at most. */
export function withBudget(args: string[], dollars: number): string[] {
  if (Number(valueOf(split(args), BUDGET)) <= dollars) return args;
  // Claude takes no budget of zero.
  return withFlag(args, BUDGET, String(Math.max(0.0001, Number(dollars.toFixed(6)))));
}

/** The same call with what its skills had set, which a new prompt would take away. */
export function withGrants(args: string[], { tools, model }: Grants = { tools: [] }): string[] {
  const granted = [...tools.map((rule) => `--allowedTools=${rule}`), ...args];
  return model ? withModel(granted, model) : granted;
}

/** The words that still apply once the conversation exists: all but its prompt and its choice. */
function lastingWords(args: string[]): Word[] {
  const words = split(args);
  const operands = words.filter(({ flag }) => !flag);
  // One that follows a flag may be the value of a flag that is newer than we are.
  const prompt = operands.find((word) => {
    const { flag = "", value } = words[words.indexOf(word) - 1] ?? {};
    return !/^--./.test(flag) || flag === "--print" || value !== undefined;
  }) ?? operands.at(-1);
  const dropped = ["--", "-p", "--print", ...RESUME_FLAGS, ...FIRST_TIME_ONLY];
  return words.filter((word) => word !== prompt && !dropped.includes(word.flag ?? ""));
}

export interface SoFar {
  id: string;
  turns: number;
  cost: number;
  pausedSeconds: number;
}

/** The call that goes on from where `args` was cut short. Claude counts its caps from zero again. */
export function continuing(args: string[], { id, turns, cost, pausedSeconds }: SoFar): string[] {
  const prompt =
    `Your work was interrupted, and has been paused for ${
      formatDuration(pausedSeconds)
    }. Things may have changed, so check the state of things before you act. Then continue the ` +
    "task from where it stopped, without repeating what is done, and answer as you would have " +
    "without the pause.";
  const words = lastingWords(args);
  let next = ["-p", prompt, "--resume", id, ...words.flatMap(({ raw }) => raw)];
  const [mostTurns, budget] = [Number(valueOf(words, TURNS)), Number(valueOf(words, BUDGET))];
  if (mostTurns > 0) next = withFlag(next, TURNS, String(Math.max(1, mostTurns - turns)));
  return budget > 0 ? withBudget(next, budget - cost) : next;
}

/** The arguments with which a person continues it. They are sent in an alert, so hold no prompt. */
export function continuingByHand(args: string[], id: string): string[] {
  const fit = lastingWords(args).filter(({ flag, raw }) => {
    const text = raw.join(" ");
    return flag && !NOT_FOR_A_PERSON.test(flag) && !/[{\n]/.test(text) && text.length <= 160 &&
      redact(text) === text;
  });
  return ["-p", "Continue.", "--resume", id, ...fit.flatMap(({ raw }) => raw)];
}
