// Commander's view of a command's definition: it reads the arguments, and lays out the help.

import { Command as Commander, CommanderError, Option } from "commander";
import { UsageError } from "../base/errors.ts";
import { missingValue, unknownOption } from "../base/options.ts";
import { safeLine } from "../base/redact.ts";
import { type CommandDefinition, type Input, type OptionDefinition, PROGRAM } from "./command.ts";

const COLUMNS = 80;

export function flagsOf({ name, kind, example }: OptionDefinition): string {
  if (kind === "flag") return `--${name}`;
  return kind === "optional" ? `--${name}[=${example}]` : `--${name} ${example}`;
}

function toOption(definition: OptionDefinition): Option {
  const { name, kind, help, group } = definition;
  const option = new Option(kind === "flag" ? `--${name}` : `--${name} <value>`, help);
  option.flags = flagsOf(definition);
  if (group) option.helpGroup(group);
  return option.hideHelp(help === undefined);
}

/** Commander must not ask the terminal: the bundle leaves out its node:process. */
const NO_TERMINAL = {
  outputError() {},
  getOutHasColors: () => false,
  getOutHelpWidth: () => COLUMNS,
};

function newCommander(name: string): Commander {
  return new Commander(name).helpOption(false).helpCommand(false).exitOverride()
    .configureHelp({ helpWidth: COLUMNS, subcommandTerm: (command) => command.usage() })
    .configureOutput(NO_TERMINAL);
}

function toCommander({ name, operands = "", options = [], text }: CommandDefinition): Commander {
  const command = newCommander(name).passThroughOptions(text === "after the first operand");
  if (operands) command.arguments(operands);
  for (const option of options) command.addOption(toOption(option));
  return command;
}

/** As in `logs LABEL`. */
export function formOf({ name, operands = "", form }: CommandDefinition): string {
  return form ?? `${name} ${operands.replace(/[<>]/g, "")}`.trim();
}

function usageOf(definition: CommandDefinition): string {
  const hasOptions = definition.options?.some(({ help }) => help);
  const [head, ...rest] = formOf(definition).split(/(?= \[?-- )/);
  return `${PROGRAM} ${head}${hasOptions ? " [options]" : ""}${rest.join("")}`;
}

/** The usage line and the options. */
export function optionsHelp(definition: CommandDefinition): string {
  return toCommander(definition)
    .configureHelp({ helpWidth: COLUMNS, commandUsage: () => usageOf(definition) })
    .helpInformation().trimEnd();
}

/** The usage line, and each command with its summary under its heading. */
export function commandsHelp(groups: [heading: string, CommandDefinition[]][]): string {
  const program = newCommander(PROGRAM).usage("COMMAND [options]");
  for (const [heading, definitions] of groups) {
    for (const one of definitions) {
      program.command(one.name).usage(formOf(one)).summary(one.summary).helpGroup(heading);
    }
  }
  return program.helpInformation().trimEnd();
}

/** Commander's own messages would repeat a mistyped option's value, which may be a secret. */
function mistake(
  error: CommanderError,
  command: Commander,
  definition: CommandDefinition,
): UsageError {
  const flag = /'(-[^=' ]*)/.exec(error.message)?.[1] ?? "";
  const use = `Use: ${usageOf(definition)}`;
  switch (error.code) {
    case "commander.unknownOption":
      return unknownOption(flag, command.options.map((option) => option.name()));
    case "commander.optionMissingArgument":
      return missingValue(flag);
    case "commander.excessArguments": {
      const word = command.args[command.registeredArguments.length].replace(TEXT_MARK, "");
      const takesUrl = definition.options?.find(({ example }) => example === "URL");
      if (takesUrl && word.includes("://")) {
        return new UsageError(`Write --${takesUrl.name} before the URL`);
      }
      return new UsageError(`Unexpected "${safeLine(word, 60)}". ${use}`);
    }
    default:
      return new UsageError(`An argument is missing. ${use}`);
  }
}

/** No argument can hold it. It makes commander take "- a list item" for text, and not an option. */
const TEXT_MARK = "\0";

/** Throws a UsageError for arguments that do not fit the definition. */
export function readInput(definition: CommandDefinition, args: string[]): Input {
  const input: Input = { args, options: {}, lists: {}, operands: [] };
  if (definition.text === "all") return input;
  const command = toCommander(definition);
  const unmarked = (word: string): string => word.replace(TEXT_MARK, "");
  for (const { name, kind } of definition.options ?? []) {
    command.on(`option:${name}`, (value = "") => {
      if (kind !== "flag" && /^(--|$)/.test(value)) throw missingValue(`--${name}`);
      input.options[name] = unmarked(value);
      (input.lists[name] ??= []).push(unmarked(value));
    });
  }
  try {
    command.parse(args.map((word) => word.replace(/^(?=-[^=]* )/, TEXT_MARK)), { from: "user" });
  } catch (error) {
    throw error instanceof CommanderError ? mistake(error, command, definition) : error;
  }
  return { ...input, operands: command.args.map(unmarked) };
}
