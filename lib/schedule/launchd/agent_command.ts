// What a LaunchAgent runs, seen through wrappers such as `env`, the guard and a shell.

import { isGuard } from "../../claude/locate.ts";
import { absolute, basename, userPath } from "../../base/paths.ts";
import { which } from "../../process/programs.ts";
import { SHELL } from "../survey/scripts.ts";
import { HOME_PREFIX } from "../word.ts";
import { type Agent, argvOf } from "./agents.ts";

export const LAUNCHD_PATH = "/usr/bin:/bin:/usr/sbin:/sbin";

const WRAPPER = /^(env|nice|nohup|caffeinate|python[\d.]*)$/;
const WRAPPER_ARGUMENT = /^(\w+=|-\w|\d+$)/;

export interface AgentCommand {
  /** What launchd starts. */
  argv: string[];
  env: Record<string, string>;
  /** What follows `--job`, up to `--`, if the guard runs it as a job. */
  job?: string[];
  /** What runs in the end. It is empty for a job with no `--`. */
  command: string[];
  /** The code that `command` gives to a shell with -c. */
  code?: string;
  /** The executable that a word leads to, from the agent's folder and PATH. */
  find(word: string): string | undefined;
}

export function commandOf(agent: Agent): AgentCommand {
  const argv = argvOf(agent);
  const env = { ...agent.EnvironmentVariables };

  function find(word: string): string | undefined {
    if (HOME_PREFIX.test(word)) return which(userPath(word));
    if (!word.includes("/")) return which(word, (env.PATH ?? LAUNCHD_PATH).split(":"));
    return which(word.startsWith("/") ? word : absolute(`${agent.WorkingDirectory}/${word}`));
  }

  let command = argv;
  while (WRAPPER.test(basename(command[0] ?? "")) && command.length > 1) {
    const runsTheGuard = command[2] === "--job" || command[3] === "--job";
    if (basename(command[0]).startsWith("python") && !runsTheGuard) break;
    for (
      command = command.slice(1);
      WRAPPER_ARGUMENT.test(command[0] ?? "");
      command = command.slice(1)
    ) {
      const [name, ...value] = command[0].split("=");
      if (value.length > 0) env[name] = value.join("=");
    }
  }
  let job: string[] | undefined;
  if (command[1] === "--job" && (/claude/.test(basename(command[0])) || isGuard(command[0]))) {
    const end = command.includes("--") ? command.indexOf("--") : command.length;
    [job, command] = [command.slice(2, end), command.slice(end + 1)];
  }
  const flags = SHELL.test(basename(command[0] ?? "")) ? command.slice(1) : [];
  const dashC = flags.findIndex((flag) => /^-[a-z]*c[a-z]*$/.test(flag));
  const code = dashC < 0 ? undefined : flags[dashC + 1];
  return { argv, env, job, command, code, find };
}
