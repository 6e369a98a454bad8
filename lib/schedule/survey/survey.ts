// Follows a command through wrappers, shells and scripts to the places where it starts claude.

import { readArguments } from "../../claude/arguments.ts";
import { isGuard } from "../../claude/locate.ts";
import { realPath } from "../../base/files.ts";
import { basename, dirname } from "../../base/paths.ts";
import { isExecutable } from "../../process/programs.ts";
import { PACKAGE, visitClaude } from "./claude_call.ts";
import {
  assign,
  expand,
  offsetOf,
  pathOf,
  programOf,
  type Scope,
  type Start,
  type Survey,
} from "./scope.ts";
import { claudeStrings, codeOf, INTERPRETER, readScript, SHELL } from "./scripts.ts";
import { ASSIGNMENT, parseShell } from "./shell.ts";
import type { Word } from "../word.ts";

/** Programs that run a command which follows their own options. */
const WRAPPERS = (
  "bunx caffeinate chronic chrt command cronic direnv doppler dotenv env exec flock gtimeout " +
  "ionice lockf mise nice nohup npx op poetry run-one runitor stdbuf systemd-cat systemd-inhibit " +
  "taskset time timeout uv xargs"
).split(" ");
const DETACHERS = ["screen", "setsid", "su", "sudo", "systemd-run", "tmux"];
/** The claude that these start is not this machine's. */
const ELSEWHERE = ["docker", "kubectl", "podman", "ssh"];
/** The system's own scripts do not call claude. */
const SYSTEM = /^(\/usr)?\/s?bin\//;
const DEEPEST_SCRIPT = 3;

function visitScript([word, ...args]: Word[], scope: Scope, interpreter?: string): boolean {
  const path = interpreter ? pathOf(word.text, scope) : programOf(word.text, scope);
  const depth = (scope.within?.depth ?? 0) + 1;
  if (!path || !scope.readsScripts || depth > DEEPEST_SCRIPT || SYSTEM.test(path)) return false;
  if (scope.within && scope.followed.has(path)) return true;
  const script = (interpreter || isExecutable(path)) && readScript(path, interpreter);
  if (!script) return false;
  scope.followed.add(path);
  if (!scope.within) {
    scope.found.scripts.push([realPath(path) ?? path, ...args.map(({ text }) => text)]);
  }
  const inside = { ...scope, within: { script, depth, at: offsetOf(word, scope) } };
  if (script.isShell) visitCode(codeOf(script), inside);
  else for (const name of claudeStrings(script)) visitClaude(name, ["-p"], inside);
  return true;
}

function visitSourced(words: Word[], scope: Scope): void {
  // A profile may define a function that calls claude, and never use it.
  if (!/\/[^./][^/]*\.sh$/.test(`/${words[0]?.text}`)) return;
  const { calls, scripts } = scope.found;
  const before = { calls: calls.length, scripts: scripts.length };
  visitScript(words, scope, "sh");
  // A file of settings is not the entry's work, and other entries may share it.
  if (calls.length === before.calls) scripts.length = before.scripts;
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

/** A person's own script or function may be a wrapper too, as in `retry 3 claude -p`. */
function visitUnknown(words: Word[], program: string, scope: Scope): boolean {
  const isScript = visitScript(words, scope);
  const texts = words.map(({ text }) => text);
  const mayWrap = isScript || (!program && scope.within && !ELSEWHERE.includes(texts[0]));
  const at = texts.findIndex((text, at) => at > 0 && /(^|\/)claude$|^\$\{?CLAUDE/.test(text));
  const args = texts.slice(at + 1);
  if (mayWrap && at > 0 && readArguments(args).print) visitClaude(words[at], args, scope);
  return isScript;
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
  if (!INTERPRETER.test(name)) return visitUnknown(words, program, scope);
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
      visitSourced(args, scope);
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
  const scope: Scope = { ...start, origins: {}, found, followed: new Set() };
  notePaths(argv, scope);
  visitCommand(argv, scope);
  return found;
}
