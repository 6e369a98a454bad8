// The scripts that an entry names. They are only ever read.

import { readStart, statOf } from "../../base/files.ts";
import type { Word } from "../word.ts";

const MOST_BYTES = 256 * 1024;

export const SHELL = /^(ba|da|a|k|mk|z|fi|t?c)?sh$/;
export const INTERPRETER = /^(python[\d.]*|node|bun|deno|tsx|ruby|perl|php)$/;

export interface Script {
  path: string;
  text: string;
  isShell: boolean;
}

/** Undefined for a binary, and for what is missing or is no plain file. */
export function readScript(path: string, interpreter?: string): Script | undefined {
  if (!statOf(path)?.isFile || readStart(path, 512).includes(0)) return undefined;
  const text = new TextDecoder().decode(readStart(path, MOST_BYTES));
  const [, shebang] = /^#!(.*)/.exec(text) ?? [];
  const runners = interpreter ? [interpreter] : shebang?.split(/[\s/]+/) ?? ["sh"];
  return { path, text, isShell: runners.some((name) => SHELL.test(name)) };
}

export function codeOf({ text }: Script): Word {
  return { text, at: Array.from({ length: text.length }, (_, offset) => offset) };
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

/**
 * Where a script in another language names claude as a program: a string that is only its name or
 * path, in a file that has the print flag, or a string that is a command line with that flag.
 */
export function claudeStrings({ text }: Script): Word[] {
  const hasFlag = /["'](-p|--print)["']/.test(text);
  const named =
    /(?<=["'`]|&& |\| )(?:[\w~${}./-]{0,200}\/)?claude(?=(["'`])| [^\n]*?(?<= )(?:-p|--print)\b)/g;
  return Array.from(text.matchAll(named)).filter(({ 1: alone, index }) =>
    (hasFlag || !alone) && !/^\s*(#|\/\/|\*)/.test(text.slice(text.lastIndexOf("\n", index) + 1))
  ).map(({ 0: name, index }) => ({ text: name, at: [index] }));
}
