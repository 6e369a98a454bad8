// What our caller set up for us, that a program run in our place must get too. Deno cannot tell.

import { exactOutput, forPrintf } from "../base/bytes.ts";
import { attempt } from "../base/errors.ts";
import { isFolderGone, namesIn, statOf } from "../base/files.ts";
import type { Stream } from "../base/output.ts";
import { shellWord } from "../base/text.ts";

export interface Inherited {
  /** As `nohup` ignores SIGHUP, and a shell's `&` SIGINT. */
  ignored: Deno.Signal[];
  /** Whether stdout and stderr are one file, as after `2>&1`. */
  joined: boolean;
  /** The caller's limit on open files, if the runtime has raised ours. */
  openFiles?: string;
}

const SIGNALS = ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "PIPE"] as const;
const JOINED = 1 << SIGNALS.length;

/**
 * Shell code that sets a bit of $CLAUDE_GUARD_FOUND for each signal that it can trap, which it cannot
 * if it was started ignoring it, and one for joined streams. Ignoring drops a signal that is blocked.
 */
export const SURVEY = [
  "CLAUDE_GUARD_FOUND=0",
  ...SIGNALS.map((name, bit) =>
    `trap ': $((CLAUDE_GUARD_FOUND |= ${1 << bit}))' ${name}; kill -${name} $$; ` +
    `trap '' ${name}; trap - ${name}`
  ),
  `[ /dev/fd/1 -ef /dev/fd/2 ] && : $((CLAUDE_GUARD_FOUND |= ${JOINED}))`,
].join("\n  ");

let known: Inherited | undefined;

/** Takes what the survey found in the shell that started us. */
export function inherit(found: number, openFiles?: string): Inherited {
  const ignored = SIGNALS.filter((_, bit) => !(found & 1 << bit));
  return known = {
    ignored: ignored.map((name) => `SIG${name}` as const),
    joined: (found & JOINED) !== 0,
    openFiles,
  };
}

/** The status of shell code that is given our own streams to look at. */
function statusOf(code: string): number | undefined {
  const streams = { stdout: "inherit", stderr: "inherit" } as const;
  const options = { args: ["-c", code], cwd: "/", clearEnv: true, ...streams };
  const run = attempt(() => new Deno.Command("/bin/sh", options).outputSync());
  return run?.signal ? undefined : run?.code;
}

/** Ask before the first signal listener is added, which undoes the ignoring. */
export function inherited(): Inherited {
  return known ?? inherit(statusOf(`${SURVEY}\nexit $CLAUDE_GUARD_FOUND`) ?? JOINED - 1);
}

const DESCRIPTORS = { stdout: 1, stderr: 2 } as const;

/** Those of our streams that go to a file in this folder. */
export function streamsInto(folder: string): Stream[] {
  const files = namesIn(folder).flatMap((name) => statOf(`${folder}/${name}`) ?? []);
  if (files.length === 0) return [];
  // Not by the path /dev/fd/1, to which macOS gives another device than its file's.
  const { fstatSync } = process.getBuiltinModule("node:fs");
  return (["stdout", "stderr"] as const).filter((stream) => {
    const open = attempt(() => fstatSync(DESCRIPTORS[stream]));
    return files.some(({ dev, ino }) => dev === open?.dev && ino === open.ino);
  });
}

// The caller's variables, exactly, though Deno and the shell each cannot hold some of them.

/** Variables to add to the inherited environment. Undefined removes one. */
export type Environment = Record<string, string | undefined>;

/** Variables that a shell adds or changes for itself. */
export const SHELL_VARIABLES = ["PWD", "OLDPWD", "IFS", "SHLVL"];

/** The caller's variables that are missing from our own environment. */
const carried: Record<string, string> = {};
/** Whether `carried` has all those that a shell would drop. */
let complete = false;

/** Makes `Deno.env` give a value that is not UTF-8, where it would throw. */
export function tolerateStrayBytes(): void {
  const { get } = Deno.env;
  Deno.env.get = (name) => {
    try {
      return get(name);
    } catch (error) {
      if (!(error instanceof Deno.errors.InvalidData)) throw error;
      return exactOutput(["/usr/bin/printenv", name])?.slice(0, -1);
    }
  };
  Deno.env.has = (name) => Deno.env.get(name) !== undefined;
}

/** Gives a variable back the value that the caller gave it. */
export function restoreVariable(name: string, value: string | undefined): void {
  if (value?.isWellFormed()) return Deno.env.set(name, value);
  Deno.env.delete(name);
  if (value !== undefined) carried[name] = value;
}

/** Whether a shell passes this variable on. dash drops `a.b`, and bash's exported functions. */
function survivesShell(name: string): boolean {
  return /^[A-Za-z_]\w*$/.test(name);
}

/** Reads `NAME=value` entries that each end in a NUL, and carries those that a shell drops. */
function carryFrom(entries: string): Map<string, string> {
  const variables = new Map<string, string>();
  for (const entry of entries.split("\0")) {
    const equals = entry.indexOf("=");
    if (equals > 0) variables.set(entry.slice(0, equals), entry.slice(equals + 1));
  }
  for (const [name, value] of variables) if (!survivesShell(name)) carried[name] = value;
  complete = true;
  return variables;
}

/** Undoes the work of the shell that started us, from the entries that it was given. */
export function undoShell(entries: string): void {
  const variables = carryFrom(entries);
  for (const name of SHELL_VARIABLES) restoreVariable(name, variables.get(name));
}

/** What a child must be given beside our own environment. */
function carriedVariables(throughShell: boolean): Record<string, string> {
  if (throughShell && !complete) carryFrom(exactOutput(["/usr/bin/env", "-0"]) ?? "");
  return carried;
}

/** Runs `spawn` without the variables that `env` removes. Deno.Command can only add them. */
export function withRemovals<T>(env: Environment, spawn: () => T): T {
  const removed = Object.keys(env).filter((name) => env[name] === undefined)
    .map((name) => [name, Deno.env.get(name)] as const);
  try {
    for (const [name] of removed) Deno.env.delete(name);
    return spawn();
  } finally {
    for (const [name, value] of removed) restoreVariable(name, value);
  }
}

// A shell that sets up what Deno.Command cannot, and then becomes the program.

export interface ExactCommand {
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

function throughShell({ command, env: given, cwd }: ExactCommand, setup: string[]): ExactCommand {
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
    // Apple's bash 3.2 gives 1 for a script that cannot start.
    `set -- $?; ${hintAtExit}; [ $1 = 127 ] && exit 127; exit 126`,
  ].join("\n");
  const args = stray ? words.map(forPrintf) : words;
  return { command: ["/bin/sh", "-c", script, "sh", ...args], env, cwd: gone ? "/" : cwd };
}

/** What to spawn so that the program gets `launch` unchanged, after the shell code in `setup`. */
export function faithful(launch: ExactCommand, setup: string[]): ExactCommand {
  const env = { ...carriedVariables(false), ...launch.env };
  const needsShell = setup.length > 0 || (launch.cwd === undefined && isFolderGone()) ||
    hasStrayBytes([...launch.command, ...Object.entries(env).flat()]);
  return needsShell ? throughShell(launch, setup) : { ...launch, env };
}
