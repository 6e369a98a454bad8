import { UsageError } from "../../base/errors.ts";
import { print } from "../../base/output.ts";
import { didYouMean } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { type CommandDefinition, type Input, type Plan, READ_ONLY, showing } from "../command.ts";
import { completionScript, SHELLS } from "../completion.ts";
import { knownJobs } from "../known_jobs.ts";

export const definition = {
  name: "completions",
  summary: "Complete commands and labels in zsh, bash or fish",
  operands: "[SHELL]",
  options: [{ name: "labels", kind: "flag" }],
  form: "completions SHELL",
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard completions zsh

Prints a script that completes commands, options and job labels. To use it, add
your shell's line to its profile:

  zsh    eval "$(claude-quota-guard completions zsh)"
  bash   eval "$(claude-quota-guard completions bash)"
  fish   claude-quota-guard completions fish | source`;

export async function plan(
  { options, operands: [typed] }: Input<typeof definition>,
  settings: Settings,
  commands: CommandDefinition[],
): Promise<Plan> {
  if ("labels" in options) {
    const jobs = await knownJobs(settings);
    return { scope: READ_ONLY, run: () => (jobs.forEach(({ job }) => print(job.label)), 0) };
  }
  if (!typed) throw new UsageError("Name your shell: completions zsh, bash or fish");
  const shell = SHELLS.find((shell) => shell === typed);
  if (shell) return showing(completionScript(shell, commands));
  throw new UsageError(
    `There are no completions for "${typed}": use zsh, bash or fish.${didYouMean(typed, SHELLS)}`,
  );
}
