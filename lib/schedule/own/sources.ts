// What can be read from a Python or JavaScript project without running it: the files that a
// program imports, where one of them names claude or the Agent SDK, and a package's tasks.

import { attempt } from "../../base/errors.ts";
import { dirname, readStart, statOf } from "../../base/files.ts";
import { objectOf } from "../../claude/events.ts";
import { pathFrom } from "../../claude/surroundings.ts";
import type { Word } from "../word.ts";

const MOST_BYTES = 256 * 1024;
const MOST_FILES = 200;

export const SOURCE_FILE = /\.(py|[cm]?[jt]s|[jt]sx)$/;
const JS_ENDINGS = ["", ".ts", ".js", ".tsx", ".mts", ".mjs", ".cjs", "/index.ts", "/index.js"];

/** Both SDKs, under their present names and their earlier ones. */
const PYTHON_SDK = /^[ \t]*(?:from|import)[ \t][\w ,.]*\bclaude_(?:agent|code)_sdk\b/m;
const JS_SDK = /^(?:npm:)?@anthropic-ai\/claude-(?:agent-sdk|code)\b/;
const PYTHON_IMPORT = /^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|.*)/gm;
const JS_IMPORT = /\b(?:from|import|require)[\s(]*["']([^"'\n]+)["']/g;

export interface SourceFile {
  path: string;
  text: string;
}

/** Undefined for a binary, and for what is missing or is no plain file. */
export function readSource(path: string): SourceFile | undefined {
  if (!statOf(path)?.isFile) return undefined;
  const bytes = attempt(() => readStart(path, MOST_BYTES));
  if (!bytes || bytes.subarray(0, 512).includes(0)) return undefined;
  return { path, text: new TextDecoder().decode(bytes) };
}

function isInComment(text: string, offset: number): boolean {
  const lineStart = text.lastIndexOf("\n", offset) + 1;
  return /^\s*(#|\/\/|\*)/.test(text.slice(lineStart));
}

function javaScriptImports(text: string): Word[] {
  return Array.from(text.matchAll(JS_IMPORT))
    .filter(({ index }) => !isInComment(text, index))
    .map((match) => ({ text: match[1], at: [match.index] }));
}

export function sdkImportIn(text: string): Word | undefined {
  const python = PYTHON_SDK.exec(text);
  if (python) return { text: python[0].trim(), at: [python.index] };
  return javaScriptImports(text).find((name) => JS_SDK.test(name.text));
}

/**
 * Where a file names claude as a program: a string that is only its name or path, in a file that
 * has the print flag, or a string that is a command line with that flag.
 */
export function claudeStrings(text: string): Word[] {
  const hasFlag = /["'](-p|--print)["']/.test(text);
  const named =
    /(?<=["'`]|&& |\| )(?:[\w~${}./-]{0,200}\/)?claude(?=(["'`])| [^\n]*?(?<= )(?:-p|--print)\b)/g;
  return Array.from(text.matchAll(named))
    .filter(({ 1: alone, index }) => (hasFlag || !alone) && !isInComment(text, index))
    .map(({ 0: name, index }) => ({ text: name, at: [index] }));
}

function firstFile(paths: string[]): string | undefined {
  return paths.find((path) => statOf(path)?.isFile);
}

/** A module's file, or the file `inPackage` if it is a package. */
function pythonFile(module: string, projects: string[], inPackage: string): string | undefined {
  const name = module.replaceAll(".", "/");
  const roots = projects.flatMap((project) => [project, `${project}/src`]);
  const paths = roots.flatMap((root) => [`${root}/${name}.py`, `${root}/${name}/${inPackage}`]);
  return firstFile(paths.map((path) => pathFrom("/", path)));
}

/** What `python -m module` runs in a folder. */
export function mainOfModule(module: string, folder: string): string | undefined {
  return pythonFile(module, [folder], "__main__.py");
}

function pythonImports({ path, text }: SourceFile, projects: string[]): string[] {
  return Array.from(text.matchAll(PYTHON_IMPORT)).flatMap(([, from = "", names]) => {
    const parent = from.replace(/^\.+/, "");
    const dots = from.length - parent.length;
    const roots = dots > 0 ? [dirname(path) + "/..".repeat(dots - 1)] : projects;
    // What `from` imports may be a module too.
    const children = (names.match(/[\w.]+/g) ?? []).map((name) => `${parent}.${name}`);
    return [parent, ...children].flatMap((name) => pythonFile(name, roots, "__init__.py") ?? []);
  });
}

function relativeImports({ path, text }: SourceFile): string[] {
  return javaScriptImports(text).filter((name) => name.text.startsWith(".")).flatMap((name) => {
    const target = pathFrom(dirname(path), name.text);
    // TypeScript names a file by what it is compiled to.
    const uncompiled = target.replace(/js$/, "ts");
    return firstFile([...JS_ENDINGS.map((ending) => target + ending), uncompiled]) ?? [];
  });
}

/** A program that is started in `folder`, and the files of its own project that it imports. */
export function withImports(program: SourceFile, folder: string): SourceFile[] {
  // A command that pip has installed is in the project's `.venv/bin`.
  const projects = [
    dirname(program.path),
    folder,
    program.path.replace(/\/[^/]+\/bin\/[^/]+$/, ""),
  ];
  const files = new Map([[program.path, program]]);
  for (const file of files.values()) {
    const isPython = file.path.endsWith(".py") || /^#!.*\b(python|uv)/.test(file.text);
    for (const path of isPython ? pythonImports(file, projects) : relativeImports(file)) {
      const imported = files.has(path) || files.size >= MOST_FILES ? undefined : readSource(path);
      if (imported) files.set(path, imported);
    }
  }
  return [...files.values()];
}

/** The shell code of the first of `names` that is a task in a package.json or a deno.json. */
export function taskIn({ text }: SourceFile, names: string[]): Word | undefined {
  const { scripts, tasks } = objectOf(attempt(() => JSON.parse(text)));
  const all = objectOf(scripts ?? tasks);
  for (const name of names) {
    const code = all[name];
    if (typeof code !== "string") continue;
    return { text: code, at: Array(code.length).fill(text.indexOf(JSON.stringify(code))) };
  }
}
