import { UsageError } from "../../base/errors.ts";
import { operandsOf, parseOptions } from "../../base/options.ts";
import { print } from "../../base/output.ts";
import { didYouMean } from "../../base/suggest.ts";
import type { Settings } from "../../config/settings.ts";
import { type Plan, READ_ONLY } from "../command.ts";
import { bashScript } from "../completion/bash.ts";
import { fishScript } from "../completion/fish.ts";
import type { Grammar } from "../completion/grammar.ts";
import { zshScript } from "../completion/zsh.ts";
import { knownJobs } from "../known_jobs.ts";

export const help = `Example:
  claude-quota-guard completions zsh

Prints a script that completes commands, options and job labels. To use it, add
your shell's line to its profile:

  zsh    eval "$(claude-quota-guard completions zsh)"
  bash   eval "$(claude-quota-guard completions bash)"
  fish   claude-quota-guard completions fish | source`;

const SCRIPTS = { zsh: zshScript, bash: bashScript, fish: fishScript };
export const SHELLS = Object.keys(SCRIPTS) as (keyof typeof SCRIPTS)[];

function showing(lines: string[]): Plan {
  return { scope: READ_ONLY, run: () => (lines.forEach((line) => print(line)), 0) };
}

export async function plan(args: string[], settings: Settings, commands: Grammar[]): Promise<Plan> {
  const parsed = parseOptions(args, { labels: "flag" });
  if ("labels" in parsed.options) {
    return showing((await knownJobs(settings)).map(({ job }) => job.label));
  }
  const [typed] = operandsOf(parsed, { least: 1, usage: "completions zsh|bash|fish" });
  const shell = SHELLS.find((shell) => shell === typed);
  if (shell) return showing([SCRIPTS[shell](commands)]);
  throw new UsageError(
    `There are no completions for "${typed}": use zsh, bash or fish.${didYouMean(typed, SHELLS)}`,
  );
}
