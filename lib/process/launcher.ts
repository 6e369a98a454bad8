// A shell that sets up what Deno.Command cannot, and then becomes the program.

import { forPrintf } from "../base/bytes.ts";
import { isFolderGone } from "../base/paths.ts";
import { shellWord } from "../base/text.ts";
import {
  carriedVariables,
  type Environment,
  SHELL_VARIABLES,
  survivesShell,
} from "./environment.ts";
import { inherited } from "./inherited.ts";

export interface Launch {
  command: string[];
  env: Environment;
  cwd?: string;
}

export const START_HINT = "check its #! line, and that its line ends are not CRLF";

/** Deno starts nothing in a deleted folder, and in any other `rm -r ./*` would find files. */
const INTO_DELETED_FOLDER = 'cd "$(command -p mktemp -d)" && [ "$PWD" != / ] && ' +
  'command -p rmdir "$PWD" || exit 126';

/** The dot keeps `$(…)` from dropping a last newline. */
const UNESCAPE_WORDS = `for CLAUDE_GUARD_WORD do
  CLAUDE_GUARD_WORD=$(printf %b. "$CLAUDE_GUARD_WORD"); shift; set -- "$@" "\${CLAUDE_GUARD_WORD%.}"
done`;

/** Shell code that gives a program the ignored signals and the limit that we were given. */
export function asInherited(): string[] {
  const { ignored, openFiles } = inherited();
  return [
    ...ignored.map((signal) => `trap '' ${signal.slice(3)}`),
    ...openFiles ? [`ulimit -Sn ${shellWord(openFiles)}`] : [],
  ];
}

function hasStrayBytes(words: (string | undefined)[]): boolean {
  return words.some((word) => word?.isWellFormed() === false);
}

/** Splits variables into those that a shell passes on, and assignments for `env` to make after it. */
function splitVariables(all: Environment): { env: Environment; assignments: string[] } {
  const [env, assignments]: [Environment, string[]] = [{}, []];
  for (const [name, value] of Object.entries(all)) {
    if (value === undefined || survivesShell(name) && value.isWellFormed()) env[name] = value;
    else assignments.push(`${name}=${value}`);
  }
  return { env, assignments };
}

function withAssignments(assignments: string[], command: string[]): string[] {
  if (assignments.length === 0) return command;
  // env would take a program whose path holds "=" for one more assignment.
  const via = command[0].includes("=") ? ["/usr/bin/nice", "-n", "0"] : [];
  return ["/usr/bin/env", "--", ...assignments, ...via, ...command];
}

function throughShell({ command, env: given, cwd }: Launch, setup: string[]): Launch {
  const shells = Object.fromEntries(SHELL_VARIABLES.map((name) => [name, Deno.env.get(name)]));
  const { env, assignments } = splitVariables({ ...shells, ...carriedVariables(true), ...given });
  const words = withAssignments(assignments, command);
  const [stray, gone] = [hasStrayBytes(words), cwd === undefined && isFolderGone()];
  const hint = `claude-quota-guard: Cannot run ${command[0].toWellFormed()}: ${START_HINT}`;
  const hintAtExit = `trap ${shellWord(`printf '%s\\n' ${shellWord(hint)} >&2`)} EXIT`;
  const script = [
    ...setup,
    ...gone ? [INTO_DELETED_FOLDER] : [],
    ...stray ? [UNESCAPE_WORDS] : [],
    ...SHELL_VARIABLES.map((name) =>
      env[name] === undefined ? `unset ${name}` : `export ${name}=${shellWord(env[name])}`
    ),
    // After a failed exec, dash runs the trap. bash, as on macOS, drops it and can only go on.
    '[ -z "$BASH_VERSION" ] || shopt -s execfail 2>/dev/null',
    hintAtExit,
    'exec "$@"',
    `set -- $?; ${hintAtExit}; exit $1`,
  ].join("\n");
  const args = stray ? words.map(forPrintf) : words;
  return { command: ["/bin/sh", "-c", script, "sh", ...args], env, cwd: gone ? "/" : cwd };
}

/** What to spawn so that the program gets `launch` unchanged, after the shell code in `setup`. */
export function faithful(launch: Launch, setup: string[]): Launch {
  const env = { ...carriedVariables(false), ...launch.env };
  const needsShell = setup.length > 0 || (launch.cwd === undefined && isFolderGone()) ||
    hasStrayBytes([...launch.command, ...Object.entries(env).flat()]);
  return needsShell ? throughShell(launch, setup) : { ...launch, env };
}
