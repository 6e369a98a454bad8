// Finds the call of claude in a job's command, where no shell is needed to see it.

import { basename } from "../base/files.ts";
import { PLAIN_WRAPPERS, WRAPPER_ARGUMENT } from "../process/wrappers.ts";
import { here, pathFrom, type Surroundings } from "./surroundings.ts";

/** Applies the options and assignments of `env`, and gives its command. Undefined if unclear. */
function applyEnv(words: string[], where: Surroundings): string[] | undefined {
  const rest = [...words];
  for (let word; (word = rest[0]) !== undefined;) {
    const [, option, attached] = /^(-[uC]|--(?:unset|chdir)(?:=|$))(.*)/s.exec(word) ?? [];
    const [, name, value] = /^([^-=][^=]*)=(.*)/s.exec(word) ?? [];
    if (!name && !word.startsWith("-")) break;
    rest.shift();
    if (name) where.changes[name] = value;
    else if (option) {
      const operand = attached || rest.shift() || "";
      if (/^-(?:u|-unset)/.test(option)) where.changes[operand] = undefined;
      else where.folder = pathFrom(where.folder, operand);
    } else if (["-", "-i", "--ignore-environment"].includes(word)) {
      [where.changes, where.cleared] = [{}, true];
    } else if (word !== "--") return undefined;
  }
  return rest;
}

/** The arguments and surroundings of `claude …`, also behind `env`, `timeout` and their like. */
export function plainCall(command: string[]): { args: string[]; where: Surroundings } | undefined {
  const where = here();
  for (let words: string[] | undefined = command; words?.length;) {
    const [program, rest]: [string, string[]] = [basename(words[0]), words.slice(1)];
    if (program === "claude") return { args: rest, where };
    if (program === "env") words = applyEnv(rest, where);
    else if (![...PLAIN_WRAPPERS, "claude-quota-guard"].includes(program)) return undefined;
    else words = rest.slice(Math.max(0, rest.findIndex((word) => !WRAPPER_ARGUMENT.test(word))));
  }
  return undefined;
}
