// Calls that exit 0 and report success, yet did nothing.

import { safeLine } from "../base/redact.ts";
import { readArguments, split } from "./arguments.ts";
import { type CliEvent, numberOf } from "./events.ts";
import type { Finding } from "./finding.ts";

const UNKNOWN_COMMAND = /^Unknown (?:(?:slash )?command|skill): \/?(\S+?)(?:\. Did you mean .*)?$/;
/** Slash commands that do their work and print nothing. */
const SILENT_COMMANDS = ["/compact", "/clear"];

interface Facts {
  args: string[];
  stdout: string;
  toolsUsed?: number;
  unknownCommand?: string;
}

export function nonAnswer(facts: Facts, result: CliEvent | undefined): Finding | undefined {
  const { args, stdout, toolsUsed, unknownCommand } = facts;
  // With a tool, the model may have done what the command was meant to.
  if (unknownCommand && toolsUsed === 0) {
    return { kind: "unknown-command", line: safeLine(`Unknown command: /${unknownCommand}`, 300) };
  }
  const given = result ? result.result : readArguments(args).structured ? undefined : stdout;
  if (typeof given !== "string") return undefined;
  const answer = given.trim();
  const firstWords = split(args).filter(({ flag }) => !flag)
    .map(({ value = "" }) => value.trim().split(/\s/, 1)[0]);

  const name = answer.startsWith("Unknown ") && UNKNOWN_COMMAND.exec(answer)?.[1];
  // With no operand, the prompt came on stdin, which we do not read.
  if (name && (firstWords.length === 0 || firstWords.includes(`/${name}`))) {
    return { kind: "unknown-command", line: safeLine(answer, 300) };
  }
  // Each use of a tool starts another turn.
  const usedNoTool = toolsUsed === undefined ? numberOf(result?.num_turns) === 1 : toolsUsed === 0;
  const empty = answer === "" && result?.structured_output === undefined &&
    !firstWords.some((word) => SILENT_COMMANDS.includes(word));
  return empty && usedNoTool ? { kind: "empty-answer", line: "" } : undefined;
}
