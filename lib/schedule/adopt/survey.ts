// Follows a command through wrappers, shells and scripts to the places where it starts claude.

import { readArguments } from "../../claude/arguments.ts";
import { isGuard } from "../../claude/locate.ts";
import { realPath, statOf } from "../../base/files.ts";
import { absolute, basename, dirname } from "../../base/paths.ts";
import { isExecutable, which } from "../../process/programs.ts";
import { claudeStrings, codeOf, lineAt, readScript, type Script, SHELL } from "./scripts.ts";
import { ASSIGNMENT, parseShell } from "./shell.ts";
import { type Word, wordFrom } from "./word.ts";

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

interface Scope extends Start, Pick<Call, "pathChangedAt" | "detachedBy"> {
  /** Where each variable that the code has set got its value. */
  origins: Record<string, { word: Word; script?: Script }>;
  /** The script that is being read, how many led to it, and the entry's word that named them. */
  within?: { script: Script; depth: number; at: number };
  found: Survey;
}

/** Programs that run a command which follows their own options. */
const WRAPPERS = (
  "bunx caffeinate chronic chrt command cronic direnv doppler dotenv env exec flock gtimeout " +
  "ionice lockf mise nice nohup npx op poetry run-one runitor stdbuf systemd-cat systemd-inhibit " +
  "taskset time timeout uv xargs"
).split(" ");
const DETACHERS = ["screen", "setsid", "su", "sudo", "systemd-run", "tmux"];
const INTERPRETER = /^(python[\d.]*|node|bun|deno|tsx|ruby|perl|php)$/;
const PACKAGE = /@anthropic-ai\/claude-code(@[\w.]+|\/cli\.js)?$/;
const LOOKED_UP = /^(\$\(|`)(which|command -v) claude\b/;
const JOB_VARIABLE = /^\$\{?CLAUDE(_BIN)?\b/;
const DEEPEST_SCRIPT = 3;

function expand(text: string, { env }: Scope): string {
  return text.replace(/^~(?=\/|$)/, "$HOME").replace(
    /\$(\w+)|\$\{(\w+)(?::?-((?:\{\w+\}|[^{}])*))?\}/g,
    (all, bare, braced, fallback) =>
      env[bare ?? braced] ?? fallback?.replace(/^(~|\$HOME|\$\{HOME\})/, () => env.HOME) ?? all,
  );
}

function pathOf(text: string, scope: Scope): string {
  const path = expand(text, scope);
  // As a rule, a folder that a script works out for itself is its own.
  const own = scope.within && /^[$`].*\//.test(path) && dirname(scope.within.script.path);
  if (own) return `${own}/${basename(path)}`;
  return absolute(path.startsWith("/") ? path : `${scope.folder}/${path}`);
}

function programOf(text: string, scope: Scope): string | undefined {
  const name = expand(text, scope);
  return name.includes("/") ? pathOf(text, scope) : which(name, scope.env.PATH.split(":"));
}

function offsetOf(word: Word, scope: Scope): number {
  return scope.within?.at ?? word.at[0] ?? 0;
}

function assign(word: Word, scope: Scope): void {
  const [head, name] = ASSIGNMENT.exec(word.text) ?? [];
  if (!head) return;
  const value = wordFrom(word, head.length);
  scope.env = { ...scope.env, [name]: expand(value.text, scope) };
  scope.origins = { ...scope.origins, [name]: { word: value, script: scope.within?.script } };
  if (name === "PATH" && !/^\$\{?PATH\b/.test(value.text)) {
    scope.pathChangedAt = offsetOf(word, scope);
  }
}

/** Records the call, and says whether this word is claude at all. */
function visitClaude(word: Word, args: string[], scope: Scope): boolean {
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
  if (!readArguments(args).needsQuota || args[0] === "remote-control") return true;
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
    script: script && { path: script.path, line: lineAt(script.text, written.at[0]) },
    pathChangedAt: scope.pathChangedAt,
    detachedBy: scope.detachedBy,
  });
  return true;
}

function visitScript([word, ...args]: Word[], scope: Scope, interpreter?: string): boolean {
  const path = interpreter ? pathOf(word.text, scope) : programOf(word.text, scope);
  const depth = (scope.within?.depth ?? 0) + 1;
  if (!path || !scope.readsScripts || depth > DEEPEST_SCRIPT) return false;
  const script = (interpreter || isExecutable(path)) && readScript(path, interpreter);
  if (!script) return false;
  if (!scope.within) {
    scope.found.scripts.push([realPath(path) ?? path, ...args.map(({ text }) => text)]);
  }
  const inside = { ...scope, within: { script, depth, at: offsetOf(word, scope) } };
  if (script.isShell) visitCode(codeOf(script), inside);
  else for (const name of claudeStrings(script)) visitClaude(name, ["-p"], inside);
  return true;
}

function visitShell([shell, ...rest]: Word[], scope: Scope): boolean {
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

function visitJob([label, ...rest]: Word[], scope: Scope): void {
  const texts = rest.map(({ text }) => text);
  const end = texts.includes("--") ? texts.indexOf("--") : texts.length;
  const [flags, command] = [texts.slice(0, end), texts.slice(end + 1)];
  scope.found.job ??= { label: label?.text ?? "", flags, command };
  visitCommand(rest.slice(end + 1), { ...scope, pathChangedAt: undefined });
}

/** Each wrapper has options of its own, so its command is the first word that we know as one. */
function visitWrapped([wrapper, ...rest]: Word[], outer: Scope): boolean {
  const name = basename(wrapper.text);
  if (name === "command" && /^-v$/i.test(rest[0]?.text)) return true;
  const scope = { ...outer, detachedBy: DETACHERS.includes(name) ? name : outer.detachedBy };
  return rest.some((word, at) => {
    if (ASSIGNMENT.test(word.text) && !word.text.includes(" ")) return assign(word, scope), false;
    const isCode = name === "flock" ? rest[at - 1]?.text === "-c" : DETACHERS.includes(name);
    if (isCode && word.text.includes(" ")) return visitCode(word, scope), true;
    // The first operand of these is a lock, which is often the script itself.
    const isLock = /^(flock|lockf)$/.test(name) &&
      rest.slice(0, at).every(({ text }) => /^[-\d]/.test(text));
    if (isLock || /^[-\d]/.test(word.text)) return false;
    const isProgram = isExecutable(programOf(word.text, scope) ?? "");
    return visitCommand(rest.slice(at), scope) || (isProgram && !DETACHERS.includes(name));
  });
}

/** Says whether the first word was something that we can follow. */
function visitCommand(words: Word[], scope: Scope): boolean {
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
  if (WRAPPERS.includes(name) || DETACHERS.includes(name)) return visitWrapped(words, scope);
  if (!INTERPRETER.test(name)) return visitScript(words, scope);
  const file = args.findIndex((arg) => !arg.startsWith("-") && arg !== "run");
  if (file < 0) return true;
  const isOurs = args[file + 1] === "--job" || PACKAGE.test(args[file]);
  return isOurs
    ? visitCommand(rest.slice(file), scope)
    : visitScript(rest.slice(file), scope, name);
}

function notePaths(words: Word[], scope: Scope): void {
  if (scope.within) return;
  const paths = words.map(({ text }) => expand(text, scope)).filter((text) => /^\.?\//.test(text));
  scope.found.paths.push(...paths.map((path) => pathOf(path, scope)));
}

function visitCode(code: Word, outer: Scope): void {
  const scope = { ...outer };
  const commands = parseShell(code).steps.flatMap(({ commands }) => commands);
  const waits = commands.some(({ words }) => words[0]?.text === "wait");
  for (const { words, files, background } of commands) {
    for (const inner of words.flatMap(({ substitutions }) => substitutions)) {
      visitCode(inner, scope);
    }
    notePaths([...words, ...files], scope);
    const first = words.findIndex(({ text }) => !ASSIGNMENT.test(text));
    const [program, ...args] = first < 0 ? [] : words.slice(first);
    if (!program || /^(export|local|readonly|declare|typeset)$/.test(program.text)) {
      for (const word of words) assign(word, scope);
    } else if (program.text === "cd") {
      scope.folder = pathOf(args.at(-1)?.text ?? "~", scope);
      scope.found.paths.push(scope.folder);
    } else if (program.text === "." || program.text === "source") {
      // A profile may define a function that calls claude, and never use it.
      if (/\/[^./][^/]*\.sh$/.test(`/${args[0]?.text}`)) visitScript(args, scope, "sh");
      scope.pathChangedAt = offsetOf(program, scope);
    } else {
      const own = { ...scope, detachedBy: background && !waits ? "&" : scope.detachedBy };
      for (const word of words.slice(0, first)) assign(word, own);
      visitCommand([program, ...args], own);
    }
  }
}

/** What a program and its arguments come to, started in a folder with an environment. */
export function survey(argv: Word[], start: Start): Survey {
  const found: Survey = { calls: [], folder: start.folder, scripts: [], paths: [start.folder] };
  const scope: Scope = { ...start, origins: {}, found };
  notePaths(argv, scope);
  visitCommand(argv, scope);
  return found;
}

/** Whether a call reaches the guard as it stands, with no job around it. */
export function isGuarded({ program }: Call): boolean {
  return program !== undefined && isGuard(program);
}
