import { UsageError } from "../../base/errors.ts";
import { print } from "../../base/output.ts";
import { didYouMean } from "../../base/suggest.ts";
import { safeLine } from "../../base/redact.ts";
import { type Command, type Plan, READ_ONLY } from "../command.ts";

export const help = `Examples:
  claude-quota-guard help
  claude-quota-guard help schedule

Lists the commands, or shows what one of them does, with its options.`;

export function plan(
  [name]: string[],
  { overview, commands }: { overview: string; commands: Record<string, Pick<Command, "help">> },
): Plan {
  const known = Object.keys(commands);
  const found = known.find((one) => one === name) ?? known.find((one) => one === `--${name}`);
  if (name !== undefined && !found) {
    throw new UsageError(
      `There is no command "${safeLine(name, 60)}".` +
        (didYouMean(name, known) || " claude-quota-guard help lists them."),
    );
  }
  return { scope: READ_ONLY, run: () => (print(found ? commands[found].help : overview), 0) };
}
