// Follows a command through wrappers, shells and scripts to the places where it starts claude.
// Scripts are only ever read.

import { basename, dirname, home, realPath, statOf } from "../../base/files.ts";
import { readArguments } from "../../claude/arguments.ts";
import { isGuard } from "../../claude/locate.ts";
import { pathFrom } from "../../claude/surroundings.ts";
import { isExecutable, which } from "../../process/programs.ts";
import { DETACHING_WRAPPERS, WRAPPERS } from "../../process/wrappers.ts";
import { type Word, wordFrom } from "../word.ts";
import { readShell } from "./shell.ts";
import {
  claudeStrings,
  mainOfModule,
  readSource,
  sdkImportIn,
  SOURCE_FILE,
  type SourceFile,
  taskIn,
  withImports,
} from "./sources.ts";

export const SHELL = /^(ba|da|a|k|mk|z|fi|t?c)?sh$/;
export const INTERPRETER = /^(python[\d.]*|node(js)?|bun|deno|tsx|ts-node(-esm)?|ruby|perl|php)$/;
const PACKAGE = /@anthropic-ai\/claude-code(@[\w.]+|\/cli\.js)?$/;
const LOOKED_UP = /^(\$\(|`)(which|command -v) claude\b/;
const JOB_VARIABLE = /^\$\{?CLAUDE(_BIN)?\b/;
/** The claude that these start is not this machine's. */
const ELSEWHERE = ["docker", "kubectl", "podman", "ssh"];
/** The system's own scripts do not call claude. */
const SYSTEM = /^(\/usr)?\/s?bin\//;
const DEEPEST_SCRIPT = 3;
const ASSIGNMENT = /^([A-Za-z_]\w*)=/;
/** The options with which a runner, such as uv or npm, starts its command in another folder. */
const FOLDER_OPTION = /^(-C|--(?:chdir|cwd|dir|directory|prefix))(?:=(.*))?$/;
/** Programs that take their commands from a file. We follow only those in JSON. */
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
  /** A job leads a `name` and its own `variable` through the guard, and none of the others. */
  form: "name" | "variable" | "path" | "package" | "sdk";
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
  origins: Record<string, { word: Word; script?: SourceFile }>;
  /** The script that is being read, how many led to it, and the entry's word that named them. */
  within?: { script: SourceFile; depth: number; at: number };
  /** The program, such as npm, whose task is being read. */
  runner?: string;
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

function isShellScript({ text }: SourceFile, interpreter?: string): boolean {
  const [, shebang] = /^#!(.*)/.exec(text) ?? [];
  const runners = interpreter ? [interpreter] : shebang?.split(/[\s/]+/) ?? ["sh"];
  return runners.some((name) => SHELL.test(name));
}

function placeOf({ path, text }: SourceFile, word: Word): FoundCall["script"] {
  return { path, line: text.slice(0, word.at[0]).split("\n").length };
}

/** The scope of a file that `word` leads to. */
function inside(script: SourceFile, word: Word, scope: SurveyScope): SurveyScope {
  const depth = (scope.within?.depth ?? 0) + 1;
  return { ...scope, within: { script, depth, at: offsetOf(word, scope) } };
}

function isTooDeep({ within }: SurveyScope): boolean {
  return (within?.depth ?? 0) >= DEEPEST_SCRIPT;
}

function noteUnfollowed(program: string, scope: SurveyScope, namedIn?: string): void {
  scope.found.unfollowed.push({ program: scope.runner ?? program, namedIn });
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
    script: script && placeOf(script, written),
    pathChangedAt: scope.pathChangedAt,
    detachedBy: scope.detachedBy,
  });
  return true;
}

/** Whether a call reaches the guard as it stands, with no job around it. */
export function isGuarded({ program }: FoundCall): boolean {
  return program !== undefined && isGuard(program);
}

/** A program in another language can start anything, so finding no call in it proves nothing. */
function visitProgram(program: SourceFile, word: Word, outer: SurveyScope): void {
  const { calls } = outer.found;
  const callsBefore = calls.length;
  const files = withImports(program, outer.folder);
  const usesOurClaude = files.some(({ text }) => text.includes("CLAUDE_BIN"));
  for (const file of files) {
    const scope = inside(file, word, outer);
    for (const name of claudeStrings(file.text)) visitClaude(name, ["-p"], scope);
    const written = sdkImportIn(file.text);
    if (!written) continue;
    calls.push({
      written,
      form: usesOurClaude ? "variable" : "sdk",
      args: [],
      at: offsetOf(word, scope),
      script: placeOf(file, written),
      detachedBy: scope.detachedBy,
    });
  }
  if (calls.length === callsBefore) noteUnfollowed(basename(program.path), outer);
}

function visitScript([word, ...args]: Word[], scope: SurveyScope, interpreter?: string): boolean {
  const path = interpreter ? pathOf(word.text, scope) : programOf(word.text, scope);
  if (!path || !scope.readsScripts || SYSTEM.test(path)) return false;
  if (scope.within && scope.followed.has(path)) return true;
  const script = (interpreter || isExecutable(path)) && readSource(path);
  if (!script) return false;
  if (isTooDeep(scope)) {
    noteUnfollowed(basename(path), scope);
    return true;
  }
  scope.followed.add(path);
  if (!scope.within) {
    scope.found.scripts.push([realPath(path) ?? path, ...args.map(({ text }) => text)]);
  }
  const code = { text: script.text, at: Array.from(script.text.split("").keys()) };
  if (isShellScript(script, interpreter)) visitCode(code, inside(script, word, scope));
  else visitProgram(script, word, scope);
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
  const own = { ...scope };
  if (has(/^(-[a-z]*[li]|--login)/)) own.pathChangedAt = offsetOf(shell, scope);
  if (!has(/^-[a-z]*c/)) return visitScript(rest.slice(first), own, basename(shell.text));
  // Every zsh reads this file, so it does not matter where in the entry the job begins.
  const zshenv = basename(shell.text) === "zsh" && readSource(`${home()}/.zshenv`);
  if (zshenv && /\bpath\b/i.test(zshenv.text)) own.pathChangedAt = Infinity;
  visitCode(rest[first], own);
  return true;
}

function visitJob([label, ...rest]: Word[], scope: SurveyScope): void {
  const texts = rest.map(({ text }) => text);
  const end = texts.includes("--") ? texts.indexOf("--") : texts.length;
  const [flags, command] = [texts.slice(0, end), texts.slice(end + 1)];
  scope.found.job ??= { label: label?.text ?? "", flags, command, folder: scope.folder };
  visitCommand(rest.slice(end + 1), { ...scope, pathChangedAt: undefined });
}

function inFolderOf(words: Word[], scope: SurveyScope): SurveyScope {
  for (const [at, { text }] of words.entries()) {
    // What follows a program's file is for that program.
    if (SOURCE_FILE.test(text) || text === "--") break;
    const [, option, folder = words[at + 1]?.text] = FOLDER_OPTION.exec(text) ?? [];
    if (option && folder) return { ...scope, folder: pathOf(folder, scope) };
  }
  return scope;
}

/** Each wrapper has options of its own, so its command is the first word that we know as one. */
function visitWrapped([wrapper, ...rest]: Word[], outer: SurveyScope): boolean {
  const name = basename(wrapper.text);
  if (name === "command" && /^-v$/i.test(rest[0]?.text)) return true;
  const detaches = DETACHING_WRAPPERS.includes(name);
  const scope = { ...inFolderOf(rest, outer), detachedBy: detaches ? name : outer.detachedBy };
  return rest.some((word, at) => {
    if (ASSIGNMENT.test(word.text) && !word.text.includes(" ")) return assign(word, scope), false;
    const isCode = name === "flock" ? rest[at - 1]?.text === "-c" : detaches;
    if (isCode && word.text.includes(" ")) return visitCode(word, scope), true;
    // The first operand of these is a lock, which is often the script itself.
    const isLock = /^(flock|lockf)$/.test(name) &&
      rest.slice(0, at).every(({ text }) => /^[-\d]/.test(text));
    if (isLock || /^[-\d]/.test(word.text)) return false;
    const command = rest.slice(at);
    if (SOURCE_FILE.test(word.text) && visitScript(command, scope, name)) return true;
    if (visitCommand(command, scope)) return true;
    const installed = { ...word, text: `.venv/bin/${word.text}` };
    if (rest[0].text === "run" && visitScript([installed], scope)) return true;
    const isProgram = isExecutable(programOf(word.text, scope) ?? "");
    if (isProgram) noteIfUnreadable(command, scope);
    return isProgram && !detaches;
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

/** Follows the task that a program such as npm takes from a file. */
function visitTask([runner, ...rest]: Word[], outer: SurveyScope): boolean {
  const name = basename(runner.text);
  const scope = inFolderOf(rest, outer);
  const fileName = scope.readsScripts && !isTooDeep(scope) && TASK_FILES.get(name);
  const file = fileName && readSource(`${scope.folder}/${fileName}`);
  const code = file && taskIn(file, rest.map(({ text }) => text));
  if (code) visitCode(code, { ...inside(file, runner, scope), runner: name });
  return Boolean(code);
}

/** For `make` and its like, whose file we can only search for claude's name. */
function noteUnfollowedTask(program: string, args: string[], scope: SurveyScope): void {
  const file = scope.readsScripts && TASK_FILES.get(program);
  // An argument may name its folder, as after `make -C`.
  const files = file ? [".", ...args].map((folder) => `${pathOf(folder, scope)}/${file}`) : [];
  const namedIn = files.find((path) =>
    /\bclaude .*(-p|--print)\b/.test(readSource(path)?.text ?? "")
  );
  noteUnfollowed(program, scope, namedIn);
}

/** Follows what an interpreter or a task runner starts. Says whether it found that. */
function visitRunner(words: Word[], name: string, outer: SurveyScope): boolean {
  const rest = words.slice(1);
  const scope = inFolderOf(rest, outer);
  const args = rest.map(({ text }) => text);
  const operand = args.findIndex((arg) => !arg.startsWith("-") && arg !== "run");
  if (operand < 0) return false;
  const isOurs = args[operand + 1] === "--job" || PACKAGE.test(args[operand]);
  if (isOurs) return visitCommand(rest.slice(operand), scope);
  if (visitTask(words, outer)) return true;
  const main = args[operand - 1] === "-m" && mainOfModule(args[operand], scope.folder);
  if (main) return visitScript([{ ...rest[operand], text: main }], scope, name);
  // An option's value may come first, as in `node --env-file .env agent.js`.
  const source = args.findIndex((arg) => SOURCE_FILE.test(arg));
  if (source >= 0 && visitScript(rest.slice(source), scope, name)) return true;
  return INTERPRETER.test(name) && visitScript(rest.slice(operand), scope, name);
}

/**
 * For a command that led us nowhere. A tool of the system, or what may be a shell's own word, does
 * not start claude. Anything else may.
 */
function noteIfUnreadable([first, ...rest]: Word[], scope: SurveyScope): void {
  if (!scope.readsScripts) return;
  const written = expand(first.text, scope);
  const name = basename(written);
  const program = programOf(first.text, scope);
  const runsOthers = WRAPPERS.includes(name) || SHELL.test(name);
  const isTool = program !== undefined && !program.startsWith(`${home()}/`) &&
    isExecutable(program);
  const mayBeBuiltIn = program === undefined && !/^[$`]/.test(written) &&
    !rest.some(({ text }) => SOURCE_FILE.test(text));
  if (runsOthers ? rest.length > 0 : !isTool && !mayBeBuiltIn) noteUnfollowed(name, scope);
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
  const isRunner = name === "eval" || TASK_FILES.has(name) || INTERPRETER.test(name);
  if (isRunner) {
    if (!visitRunner(words, name, scope)) noteUnfollowedTask(name, args, scope);
    return true;
  }
  // A variable whose value we do not know may be an interpreter, as in `$PYTHON agent.py`.
  if (/^[$`]/.test(name) && visitRunner(words, name, scope)) return true;
  return visitUnknown(words, program, scope);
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
      const command = [program, ...args];
      if (!visitCommand(command, own)) noteIfUnreadable(command, own);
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
  if (argv.length > 0 && !visitCommand(argv, scope)) noteIfUnreadable(argv, scope);
  return found;
}
