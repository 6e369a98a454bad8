// What a survey finds, and what it knows at each command: the folder and the variables.

import { basename, dirname } from "../../base/paths.ts";
import { pathFrom } from "../../claude/surroundings.ts";
import { which } from "../../process/programs.ts";
import type { Script } from "./scripts.ts";
import { ASSIGNMENT } from "./shell.ts";
import { type Word, wordFrom } from "../word.ts";

/** One place where claude is started. */
export interface Call {
  /** Where its program is spelt out: the command's first word, or the value of a variable. */
  written: Word;
  /** A job leads a `name` and its own `variable` through the guard, but no `path` or `package`. */
  form: "name" | "variable" | "path" | "package";
  /** The file that it names, or that its name leads to now. */
  program?: string;
  args: string[];
  /** The offset of the entry's own word that leads to it. */
  at: number;
  /** Present if `written` is in a script. */
  script?: { path: string; line: number };
  /** The offset in the entry of what may have changed PATH before it, such as a profile. */
  pathChangedAt?: number;
  /** What starts it where a job could not follow. */
  detachedBy?: string;
}

export interface Survey {
  calls: Call[];
  job?: { label: string; flags: string[]; command: string[] };
  /** Where the work runs, after any `cd` in the entry itself. */
  folder: string;
  /** Each script that the entry names, with its arguments. */
  scripts: string[][];
  /** The files and folders that the entry names. */
  paths: string[];
}

export interface Start {
  folder: string;
  env: Record<string, string>;
  /** The file behind the real claude, which may have any name. */
  real?: string;
  /** Without this no script is opened. */
  readsScripts: boolean;
}

export interface Scope extends Start, Pick<Call, "pathChangedAt" | "detachedBy"> {
  /** Where each variable that the code has set got its value. */
  origins: Record<string, { word: Word; script?: Script }>;
  /** The script that is being read, how many led to it, and the entry's word that named them. */
  within?: { script: Script; depth: number; at: number };
  /** Shared by all scopes: what has been found, and the scripts that others have led to. */
  found: Survey;
  followed: Set<string>;
}

export function expand(text: string, { env }: Scope): string {
  return text.replace(/^~(?=\/|$)/, "$HOME").replace(
    /\$(\w+)|\$\{(\w+)(?::?-((?:\{\w+\}|[^{}])*))?\}/g,
    (all, bare, braced, fallback) =>
      env[bare ?? braced] ?? fallback?.replace(/^(~|\$HOME|\$\{HOME\})/, () => env.HOME) ?? all,
  );
}

export function pathOf(text: string, scope: Scope): string {
  const path = expand(text, scope);
  // As a rule, a folder that a script works out for itself is its own.
  const own = scope.within && /^[$`].*\//.test(path) && dirname(scope.within.script.path);
  if (own) return `${own}/${basename(path)}`;
  return pathFrom(scope.folder, path);
}

export function programOf(text: string, scope: Scope): string | undefined {
  const name = expand(text, scope);
  return name.includes("/") ? pathOf(text, scope) : which(name, scope.env.PATH.split(":"));
}

export function offsetOf(word: Word, scope: Scope): number {
  return scope.within?.at ?? word.at[0] ?? 0;
}

export function assign(word: Word, scope: Scope): void {
  const [head, name] = ASSIGNMENT.exec(word.text) ?? [];
  if (!head) return;
  const value = wordFrom(word, head.length);
  scope.env = { ...scope.env, [name]: expand(value.text, scope) };
  scope.origins = { ...scope.origins, [name]: { word: value, script: scope.within?.script } };
  if (name === "PATH" && !/^\$\{?PATH\b/.test(value.text)) {
    scope.pathChangedAt = offsetOf(word, scope);
  }
}
