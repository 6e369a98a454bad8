// The caller's variables, exactly, though Deno and the shell each cannot hold some of them.

import { exactOutput } from "../base/bytes.ts";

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
export function survivesShell(name: string): boolean {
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
export function carriedVariables(throughShell: boolean): Record<string, string> {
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
