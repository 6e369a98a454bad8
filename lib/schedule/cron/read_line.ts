// Reads back what `line.ts` wrote. Pure.

import type { Definition, Launch } from "../entry.ts";
import { lineTimings, splitLine } from "./invocation.ts";
import { DEFINE_NEWLINE } from "./line.ts";

/** A word whose meaning depends on nothing around it: no variable, glob or operator. */
const WORD = /(?:[^\s'"\\$`;&|<>()*?[{~#]|'[^']*'|\\.|"(?:\$nl|[^"$`\\]*)")+/.source;
const WORDS = new RegExp(WORD, "g");
const CODE = new RegExp(
  `^logs=${WORD}; \\([^)]*\\); exec \\S+ 2>&1; cd (${WORD}) &&((?: +${WORD})+)(?:\\s+#.*)?\\s*$`,
);

function unquote(word: string): string {
  return word.replace(
    /'([^']*)'|\\(.)|"([^"]*)"/g,
    (_, single, escaped, double) => double === "$nl" ? "\n" : single ?? escaped ?? double,
  );
}

function launchIn(code: string): Launch | undefined {
  const [, folder, rest] = CODE.exec(code) ?? [];
  if (!folder) return undefined;
  const words = rest.match(WORDS)!;
  const start = words.findIndex((word) => !/^\w+=/.test(word));
  const env = words.slice(0, start).map((word) => /^(\w+)=(.*)/s.exec(unquote(word))!.slice(1));
  const command = words.slice(start).map(unquote);
  return start < 0 ? undefined : { command, folder: unquote(folder), env: Object.fromEntries(env) };
}

/** `script` is the text of the file that holds a command too long for the line. */
export function readLine(line: string, script = ""): Definition {
  const parts = splitLine(line);
  const own = parts.code.replace(DEFINE_NEWLINE, "");
  const launch = launchIn(own.startsWith("/bin/sh ") ? script.replace(/^#.*\n/, "") : own);
  return { timings: lineTimings(parts), launch };
}
