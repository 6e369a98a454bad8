// Follows a command through wrappers, shells and scripts to the places where it starts claude.
// Scripts are only ever read.

import { basename, dirname, readStart, realPath, statOf } from "../../base/files.ts";
import { readArguments } from "../../claude/arguments.ts";
import { isGuard } from "../../claude/locate.ts";
import { pathFrom } from "../../claude/surroundings.ts";
import { isExecutable, which } from "../../process/programs.ts";
import { DETACHING_WRAPPERS, WRAPPERS } from "../../process/wrappers.ts";
import { type Word, wordFrom } from "../word.ts";
import { readShell } from "./shell.ts";

const MOST_BYTES = 256 * 1024;
export const SHELL = /^(ba|da|a|k|mk|z|fi|t?c)?sh$/;
export const INTERPRETER = /^(python[\d.]*|node|bun|deno|tsx|ruby|perl|php)$/;
const PACKAGE = /@anthropic-ai\/claude-code(@[\w.]+|\/cli\.js)?$/;
const LOOKED_UP = /^(\$\(|`)(which|command -v) claude\b/;
const JOB_VARIABLE = /^\$\{?CLAUDE(_BIN)?\b/;
/** The claude that these start is not this machine's. */
const ELSEWHERE = ["docker", "kubectl", "podman", "ssh"];
/** The system's own scripts do not call claude. */
const SYSTEM = /^(\/usr)?\/s?bin\//;
const DEEPEST_SCRIPT = 3;
const ASSIGNMENT = /^([A-Za-z_]\w*)=/;
/** Programs that take their commands from a file which we do not follow. */
const TASK_FILES = new Map([
  ["make", "Makefile"],
  ["just", "justfile"],
  ["rake", "Rakefile"],
  ["task", "Taskfile.yml"],
  ["deno", "deno.json"],
  ...["npm", "pnpm", "yarn", "bun"].map((name) => [name, "package.json"] as const),
]);

/** One place where claude is started. */
export interface FoundCall {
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
  calls: FoundCall[];
  /** What hides its commands from us, such as `make`, and a file of its that names claude. */
  unfollowed: { program: string; namedIn?: string }[];
  job?: { label: string; flags: string[]; command: string[]; folder: string };
  /** Where the work runs, after any `cd` in the entry itself. */
  folder: string;
  /** Each script that the entry names, with its arguments. */
  scripts: string[][];
  /** The files and folders that the entry names. */
  paths: string[];
}

interface SurveyStart {
  folder: string;
  env: Record<string, string>;
  /** The file behind the real claude, which may have any name. */
  real?: string;
  /** Without this no script is opened. */
  readsScripts: boolean;
}

interface SurveyScope extends SurveyStart, Pick<FoundCall, "pathChangedAt" | "detachedBy"> {
  /** Where each variable that the code has set got its value. */
  origins: Record<string, { word: Word; script?: ScriptFile }>;
  /** The script that is being read, how many led to it, and the entry's word that named them. */
  within?: { script: ScriptFile; depth: number; at: number };
  /** Shared by all scopes: what has been found, and the scripts that others have led to. */
  found: Survey;
  followed: Set<string>;
}

function expand(text: string, { env }: SurveyScope): string {
  return text.replace(/^~(?=\/|$)/, "$HOME").replace(
    /\$(\w+)|\$\{(\w+)(?::?-((?:\{\w+\}|[^{}])*))?\}/g,
    (all, bare, braced, fallback) =>
      env[bare ?? braced] ?? fallback?.replace(/^(~|\$HOME|\$\{HOME\})/, () => env.HOME) ?? all,
  );
}

function pathOf(text: string, scope: SurveyScope): string {
  const path = expand(text, scope);
  // As a rule, a folder that a script works out for itself is its own.
  const own = scope.within && /^[$`].*\//.test(path) && dirname(scope.within.script.path);
  if (own) return `${own}/${basename(path)}`;
  return pathFrom(scope.folder, path);
}

function programOf(text: string, scope: SurveyScope): string | undefined {
  const name = expand(text, scope);
  return name.includes("/") ? pathOf(text, scope) : which(name, scope.env.PATH.split(":"));
}

function offsetOf(word: Word, scope: SurveyScope): number {
  return scope.within?.at ?? word.at[0] ?? 0;
}

function assign(word: Word, scope: SurveyScope): void {
  const [head, name] = ASSIGNMENT.exec(word.text) ?? [];
  if (!head) return;
  const value = wordFrom(word, head.length);
  scope.env = { ...scope.env, [name]: expand(value.text, scope) };
  scope.origins = { ...scope.origins, [name]: { word: value, script: scope.within?.script } };
  if (name === "PATH" && !/^\$\{?PATH\b/.test(value.text)) {
    scope.pathChangedAt = offsetOf(word, scope);
  }
}

interface ScriptFile {
  path: string;
  text: string;
  isShell: boolean;
}

/** Undefined for a binary, and for what is missing or is no plain file. */
function readScript(path: string, interpreter?: string): ScriptFile | undefined {
  if (!statOf(path)?.isFile || readStart(path, 512).includes(0)) return undefined;
  const text = new TextDecoder().decode(readStart(path, MOST_BYTES));
  const [, shebang] = /^#!(.*)/.exec(text) ?? [];
  const runners = interpreter ? [interpreter] : shebang?.split(/[\s/]+/) ?? ["sh"];
  return { path, text, isShell: runners.some((name) => SHELL.test(name)) };
}

/**
 * Where a script in another language names claude as a program: a string that is only its name or
 * path, in a file that has the print flag, or a string that is a command line with that flag.
 */
function claudeStrings(text: string): Word[] {
  const hasFlag = /["'](-p|--print)["']/.test(text);
  const named =
    /(?<=["'`]|&& |\| )(?:[\w~${}./-]{0,200}\/)?claude(?=(["'`])| [^\n]*?(?<= )(?:-p|--print)\b)/g;
  return Array.from(text.matchAll(named)).filter(({ 1: alone, index }) =>
    (hasFlag || !alone) && !/^\s*(#|\/\/|\*)/.test(text.slice(text.lastIndexOf("\n", index) + 1))
  ).map(({ 0: name, index }) => ({ text: name, at: [index] }));
}

/** Whether these arguments ask for work, and are no session or server for a person to use. */
function isUnattended(args: string[], { within, detachedBy }: SurveyScope): boolean {
  const { print, needsQuota } = readArguments(args);
  if (!needsQuota || args[0] === "remote-control") return false;
  // With no terminal, claude prints unasked. But a lone word in a script may be any name.
  return print || (!detachedBy && (!within || args.some((arg) => /[$ ]/.test(arg))));
}

/** Records the call, and says whether this word is claude at all. */
function visitClaude(word: Word, args: string[], scope: SurveyScope): boolean {
  const variable = /^\$\{?(\w+)(:?-.*)?\}?$/.exec(word.text)?.[1] ?? "";
  const { word: written, script } = Object.hasOwn(scope.origins, variable)
    ? scope.origins[variable]
    : { word, script: scope.within?.script };
  const name = LOOKED_UP.test(written.text) ? "claude" : expand(word.text, scope);
  const program = programOf(name, scope);
  const isClaude = basename(name) === "claude" || /\/claude\/versions\/[\d.]+$/.test(name) ||
    (program !== undefined && scope.real !== undefined && realPath(program) === scope.real);
  if (isClaude && program && statOf(program) && !isExecutable(program)) return false;
  const isUnknown = /^[$`]/.test(name) && /^CLAUDE(_(BIN|CMD|CLI|PATH))?$/i.test(variable);
  if (!isClaude && !isUnknown && !PACKAGE.test(name)) return false;
  if (!isUnattended(args, scope)) return true;
  scope.found.calls.push({
    written,
    form: JOB_VARIABLE.test(written.text)
      ? "variable"
      : PACKAGE.test(name)
      ? "package"
      : name.includes("/")
      ? "path"
      : "name",
    program,
    args,
    at: offsetOf(word, scope),
    script: script &&
      { path: script.path, line: script.text.slice(0, written.at[0]).split("\n").length },
    pathChangedAt: scope.pathChangedAt,
    detachedBy: scope.detachedBy,
  });
  return true;
}

/** Whether a call reaches the guard as it stands, with no job around it. */
export function isGuarded({ program }: FoundCall): boolean {
  return program !== undefined && isGuard(program);
}

function visitScript([word, ...args]: Word[], scope: SurveyScope, interpreter?: string): boolean {
  const path = interpreter ? pathOf(word.text, scope) : programOf(word.text, scope);
  const depth = (scope.within?.depth ?? 0) + 1;
  if (!path || !scope.readsScripts || SYSTEM.test(path)) return false;
  if (scope.within && scope.followed.has(path)) return true;
  const script = (interpreter || isExecutable(path)) && readScript(path, interpreter);
  if (!script) return false;
  if (depth > DEEPEST_SCRIPT) return scope.found.unfollowed.push({ program: basename(path) }), true;
  scope.followed.add(path);
  if (!scope.within) {
    scope.found.scripts.push([realPath(path) ?? path, ...args.map(({ text }) => text)]);
  }
  const inside = { ...scope, within: { script, depth, at: offsetOf(word, scope) } };
  const { text, isShell } = script;
  if (isShell) visitCode({ text, at: Array.from(text.split("").keys()) }, inside);
  else for (const name of claudeStrings(text)) visitClaude(name, ["-p"], inside);
  return true;
}

function visitSourced(words: Word[], scope: SurveyScope): void {
  // A profile may define a function that calls claude, and never use it.
  if (!/\/[^./][^/]*\.sh$/.test(`/${words[0]?.text}`)) return;
  const { calls, scripts } = scope.found;
  const before = { calls: calls.length, scripts: scripts.length };
  visitScript(words, scope, "sh");
  // A file of settings is not the entry's work, and other entries may share it.
  if (calls.length === before.calls) scripts.length = before.scripts;
}

function visitShell([shell, ...rest]: Word[], scope: SurveyScope): boolean {
  const first = rest.findIndex(({ text }, at) =>
    !/^[-+]/.test(text) && !/^[-+][a-z]*o$/.test(rest[at - 1]?.text ?? "")
  );
  if (first < 0) return false;
  const has = (flag: RegExp): boolean => rest.slice(0, first).some(({ text }) => flag.test(text));
  const inside = { ...scope };
  if (has(/^(-[a-z]*[li]|--login)/)) inside.pathChangedAt = offsetOf(shell, scope);
  if (!has(/^-[a-z]*c/)) return visitScript(rest.slice(first), inside, basename(shell.text));
  visitCode(rest[first], inside);
  return true;
}

function visitJob([label, ...rest]: Word[], scope: SurveyScope): void {
  const texts = rest.map(({ text }) => text);
  const end = texts.includes("--") ? texts.indexOf("--") : texts.length;
  const [flags, command] = [texts.slice(0, end), texts.slice(end + 1)];
  scope.found.job ??= { label: label?.text ?? "", flags, command, folder: scope.folder };
  visitCommand(rest.slice(end + 1), { ...scope, pathChangedAt: undefined });
}

/** Each wrapper has options of its own, so its command is the first word that we know as one. */
function visitWrapped([wrapper, ...rest]: Word[], outer: SurveyScope): boolean {
  const name = basename(wrapper.text);
  if (name === "command" && /^-v$/i.test(rest[0]?.text)) return true;
  const detaches = DETACHING_WRAPPERS.includes(name);
  const scope = { ...outer, detachedBy: detaches ? name : outer.detachedBy };
  return rest.some((word, at) => {
    if (ASSIGNMENT.test(word.text) && !word.text.includes(" ")) return assign(word, scope), false;
    const isCode = name === "flock" ? rest[at - 1]?.text === "-c" : detaches;
    if (isCode && word.text.includes(" ")) return visitCode(word, scope), true;
    // The first operand of these is a lock, which is often the script itself.
    const isLock = /^(flock|lockf)$/.test(name) &&
      rest.slice(0, at).every(({ text }) => /^[-\d]/.test(text));
    if (isLock || /^[-\d]/.test(word.text)) return false;
    const isProgram = isExecutable(programOf(word.text, scope) ?? "");
    return visitCommand(rest.slice(at), scope) || (isProgram && !detaches);
  });
}

/** A person's own script or function may be a wrapper too, as in `retry 3 claude -p`. */
function visitUnknown(words: Word[], program: string, scope: SurveyScope): boolean {
  const isScript = visitScript(words, scope);
  const texts = words.map(({ text }) => text);
  const mayWrap = isScript || (!program && scope.within && !ELSEWHERE.includes(texts[0]));
  const at = texts.findIndex((text, at) => at > 0 && /(^|\/)claude$|^\$\{?CLAUDE/.test(text));
  const args = texts.slice(at + 1);
  if (mayWrap && at > 0 && readArguments(args).print) visitClaude(words[at], args, scope);
  return isScript;
}

function noteUnfollowed(program: string, args: string[], scope: SurveyScope): void {
  const file = scope.readsScripts && TASK_FILES.get(program);
  // An argument may name its folder, as after `make -C`.
  const files = file ? [".", ...args].map((folder) => `${pathOf(folder, scope)}/${file}`) : [];
  const namedIn = files.find((path) =>
    /\bclaude .*(-p|--print)\b/.test(readScript(path)?.text ?? "")
  );
  scope.found.unfollowed.push({ program, namedIn });
}

/** Says whether the first word was something that we can follow. */
function visitCommand(words: Word[], scope: SurveyScope): boolean {
  if (words.length === 0) return false;
  const [first, ...rest] = words;
  const [name, args] = [basename(expand(first.text, scope)), rest.map(({ text }) => text)];
  if (!scope.within) scope.found.folder = scope.folder;
  const program = programOf(first.text, scope) ?? "";
  if (args[0] === "--job" && (/claude|^\$/i.test(name) || isGuard(program))) {
    return visitJob(rest.slice(1), scope), true;
  }
  if (name === "claude-quota-guard") {
    const guarded = { ...first, text: `${dirname(program || first.text)}/claude-quota-guard` };
    if (readArguments(args).print) {
      const at = offsetOf(first, scope);
      scope.found.calls.push({ written: guarded, form: "path", program: guarded.text, args, at });
    }
    return true;
  }
  if (visitClaude(first, args, scope)) return true;
  if (SHELL.test(name)) return visitShell(words, scope);
  if (WRAPPERS.includes(name)) return visitWrapped(words, scope);
  if (name === "eval" || (TASK_FILES.has(name) && !INTERPRETER.test(name))) {
    return noteUnfollowed(name, args, scope), true;
  }
  if (!INTERPRETER.test(name)) return visitUnknown(words, program, scope);
  const file = args.findIndex((arg) => !arg.startsWith("-") && arg !== "run");
  if (file < 0) return true;
  const isOurs = args[file + 1] === "--job" || PACKAGE.test(args[file]);
  if (isOurs) return visitCommand(rest.slice(file), scope);
  // What is no file is a module, a task or code.
  if (!visitScript(rest.slice(file), scope, name)) noteUnfollowed(name, args, scope);
  return true;
}

function notePaths(words: Word[], scope: SurveyScope): void {
  if (scope.within) return;
  const paths = words.map(({ text }) => expand(text, scope)).filter((text) => /^\.?\//.test(text));
  scope.found.paths.push(...paths.map((path) => pathOf(path, scope)));
}

function visitCode(code: Word, outer: SurveyScope): void {
  const scope = { ...outer };
  const { commands, files } = readShell(code);
  const waits = commands.some(({ words }) => words[0]?.text === "wait");
  for (const { words, background, substitution } of commands) {
    if (substitution) visitCode(substitution, scope);
    notePaths(words, scope);
    const first = words.findIndex(({ text }) => !ASSIGNMENT.test(text));
    const [program, ...args] = first < 0 ? [] : words.slice(first);
    if (!program || /^(export|local|readonly|declare|typeset)$/.test(program.text)) {
      for (const word of words) assign(word, scope);
    } else if (program.text === "cd") {
      scope.folder = pathOf(args.at(-1)?.text ?? "~", scope);
      scope.found.paths.push(scope.folder);
    } else if (program.text === "." || program.text === "source") {
      visitSourced(args, scope);
      scope.pathChangedAt = offsetOf(program, scope);
    } else {
      const own = { ...scope, detachedBy: background && !waits ? "&" : scope.detachedBy };
      for (const word of words.slice(0, first)) assign(word, own);
      visitCommand([program, ...args], own);
    }
  }
  notePaths(files, scope);
}

/** What a program and its arguments come to, started in a folder with an environment. */
export function survey(argv: Word[], start: SurveyStart): Survey {
  const { folder } = start;
  const found: Survey = { calls: [], unfollowed: [], folder, scripts: [], paths: [folder] };
  const scope: SurveyScope = { ...start, origins: {}, found, followed: new Set() };
  notePaths(argv, scope);
  visitCommand(argv, scope);
  return found;
}
