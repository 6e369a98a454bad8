// The syntax of a systemd unit, as systemd.syntax(7) and systemd.service(5) give it. Pure.

import { unescaped, type Word } from "./word.ts";
import { home } from "../base/files.ts";

export interface Setting {
  /** Such as `Service.ExecStart`. */
  name: string;
  /** As written, with any continued lines. */
  raw: string;
  /** The offset of `raw` in `file`. */
  start: number;
  file: string;
}

type RawSetting = Pick<Setting, "raw" | "start">;

/** A backslash joins the next line that is not a comment. */
const JOIN = String.raw`\\\r?\n(?:[ \t]*[#;][^\n]*\n)*`;
const LINE = new RegExp(
  String.raw`^[ \t\ufeff]*(?:\[(\w+)\]|(\w+)[ \t]*=[ \t]*((?:${JOIN}|\\.|[^\r\n])*))`,
  "gm",
);
const WORD = new RegExp(
  String.raw`${JOIN}|((?:"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|\\[^\r\n]|[^ \t\r\n\\])+)`,
  "g",
);
const BACKSLASH = String.raw`(?:\\x[0-9a-fA-F]{2})+|\\.`;
const ESCAPE = new RegExp(String.raw`${JOIN}|${BACKSLASH}|%[%h]|\$\$|\$\{\w+\}|["']`, "g");
const NAMED: Record<string, string> = { n: "\n", t: "\t", r: "\r", s: " " };

export function settingsIn(text: string, file = ""): Setting[] {
  let section = "Service";
  return Array.from(text.matchAll(LINE)).flatMap(({ 0: all, 1: header, 2: key, 3: raw, index }) => {
    section = header ?? section;
    if (!key) return [];
    const start = index + all.length - raw.length;
    return [{ name: `${section}.${key}`, raw: raw.replace(/[ \t]+$/, ""), start, file }];
  });
}

/** The settings of one name that count: an empty one clears those before it. */
export function listed(settings: Setting[], name: string): Setting[] {
  const all = settings.filter((setting) => setting.name === name);
  return all.slice(all.findLastIndex(({ raw }) => raw === "") + 1);
}

function withSpecifiers(text: string): string {
  return text.replace(/%[%h]/g, (specifier) => specifier === "%h" ? home() : "%");
}

export function valueOf(settings: Setting[], name: string): string {
  return withSpecifiers(listed(settings, name).at(-1)?.raw ?? "");
}

/** Undoes backslash escapes. A run of `\xNN` is the bytes of UTF-8. */
export function withoutEscapes(text: string): string {
  return text.replace(new RegExp(BACKSLASH, "g"), (escape) => {
    if (escape.length === 2) return NAMED[escape[1]] ?? escape[1];
    const bytes = Uint8Array.fromHex(escape.replaceAll("\\x", ""));
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  });
}

/** `dollar` gives the meaning of `$$` and `${NAME}`, which are special only in a command. */
function wordsOf({ raw, start }: RawSetting, dollar = (text: string): string => text): Word[] {
  return Array.from(raw.matchAll(WORD)).filter(([, word]) => word).map(({ 0: word, index }) => {
    let quote = "";
    function meaning([all]: string[]): string {
      if (all[0] === "\\") return all.includes("\n") ? " " : withoutEscapes(all);
      if (all[0] === "%") return withSpecifiers(all);
      if (all[0] === "$") return dollar(all);
      if (quote && all !== quote) return all;
      quote = quote ? "" : all;
      return "";
    }
    return { ...unescaped(word, start + index, ESCAPE, meaning), home: "%h" };
  });
}

/** The words of a command, with those of its variables filled in that `env` has. */
export function commandWords(value: RawSetting, env: Record<string, string> = {}): Word[] {
  const known = new Map(Object.entries(env));
  const dollar = (text: string): string =>
    text === "$$" ? "$" : known.get(text.slice(2, -1)) ?? text;
  return wordsOf(value, dollar).flatMap((word) => {
    // A bare `$NAME` counts only as a whole word, and is then split into words.
    const isBare = /^\$\w+$/.test(word.text) && word.at[1] === word.at[0] + 1;
    const raw = isBare ? known.get(word.text.slice(1)) : undefined;
    return raw === undefined ? word : wordsOf({ raw, start: 0 });
  });
}

/** The `NAME=VALUE` words of its `Environment` settings. */
export function assignmentsIn(settings: Setting[]): string[] {
  return listed(settings, "Service.Environment").flatMap((one) => wordsOf(one))
    .map(({ text }) => text);
}
