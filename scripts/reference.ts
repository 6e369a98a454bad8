// Writes the page of the reference that follows from the code's own tables.

import type { CommandDefinition, OptionDefinition } from "../lib/cli/command.ts";
import { flagsOf, formOf } from "../lib/cli/command_line.ts";
import { ALL } from "../lib/cli/subcommands.ts";
import { SETTING_ROWS, variableOf } from "../lib/config/settings.ts";
import { OPTION_ROWS } from "../lib/job/options.ts";
import { ROOT } from "./run.ts";

export const REFERENCE = `${ROOT}/docs/reference/commands.md`;

const code = (text: string | number): string => `\`${text}\``;

/** Unpadded, so that a new row changes one line. */
function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => "---"), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
    .join("\n");
}

function isJobOption({ name, help }: OptionDefinition): boolean {
  return OPTION_ROWS.some((row) => row.name === name && row.help === help);
}

/** An option that means the same to several commands has one row. */
function optionRows(definitions: CommandDefinition[]): string[][] {
  const uses = definitions.flatMap(({ name, options = [] }) =>
    options.filter((option) => option.help && !isJobOption(option))
      .map((option) => ({ command: name, flag: flagsOf(option), help: option.help! }))
  );
  return [...Map.groupBy(uses, ({ flag, help }) => `${flag} ${help}`).values()].map((same) => [
    same.map(({ command }) => code(command)).join(", "),
    code(same[0].flag),
    same[0].help,
  ]);
}

export function referencePage(): string {
  const definitions = ALL.map(({ definition }) => definition);
  const commands = definitions.map((it) => [code(formOf(it)), it.summary]);
  const jobOptions = OPTION_ROWS.map((row) => [code(flagsOf(row)), row.help]);
  const settings = SETTING_ROWS.map(({ key, unset, help }) => [
    code(key),
    code(variableOf(key)),
    unset === undefined ? "" : code(`${unset}`),
    help,
  ]);
  return `<!-- deno-fmt-ignore-file -->
<!-- Written by "deno task docs", from scripts/reference.ts. Do not edit. -->

# Commands, options and settings

A time is seconds, or a duration such as \`15m\` or \`1h30m\`. The values after options are examples.

## Commands

Each follows \`claude-quota-guard\`, and \`help COMMAND\` says more.

${table(["Command", "Does"], commands)}

## Their options

${table(["Of", "Option", "Does"], optionRows(definitions))}

## Job options

These are for \`schedule\`, \`--job\` and the jobs file.

${table(["Option", "Does"], jobOptions)}

## Settings

These go in \`~/.config/claude-quota-guard/config.toml\`, and a variable overrides its key. A leading
\`~\` or \`$HOME\` in a path is expanded. A bad value is ignored, with a line on stderr.

${table(["Key", "Variable", "Default", "Meaning"], settings)}
`;
}

if (import.meta.main) Deno.writeTextFileSync(REFERENCE, referencePage());
