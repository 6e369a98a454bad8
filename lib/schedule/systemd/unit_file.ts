// The syntax of a systemd unit, as systemd.syntax(7) and systemd.service(5) give it. Pure.

import { home } from "../../base/paths.ts";
import { unescaped, type Word } from "../word.ts";

export interface Setting {
  /** Such as `Service.ExecStart`. */
  name: string;
  /** As written, with any continued lines. */
  raw: string;
  /** The offset of `raw` in `file`. */
  start: number;
  file: string;
}

/** A backslash joins the next line that is not a comment. */
const JOIN = String.raw`\\\r?\n(?:[ \t]*[#;][^\n]*\n)*`;
const LINE = new RegExp(
  String.raw`^[ \t\ufeff]*(?:\[(\w+)\]|(\w+)[ \t]*=[ \t]*((?:${JOIN}|\\.|[^\r\n])*))`,
  "gm",
);
const WORD = new RegExp(
  String.raw`${JOIN}|((?:"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|\\[^\r\n]|[^\s\\])+)`,
  "g",
);
const ESCAPE = new RegExp(String.raw`${JOIN}|\\x(\w\w)|\\(.)|%[%h]|\$\$|["']`, "g");
const NAMED: Record<string, string> = { n: "\n", t: "\t", r: "\r", s: " " };

export function settingsIn(text: string, file: string): Setting[] {
  let section = "Service";
  return Array.from(text.matchAll(LINE)).flatMap(({ 0: all, 1: header, 2: key, 3: raw, index }) => {
    section = header ?? section;
    const start = index + all.length - raw?.length;
    return key ? [{ name: `${section}.${key}`, raw: raw.trimEnd(), start, file }] : [];
  });
}

/** The settings of one name that count: an empty one clears those before it. */
export function listed(settings: Setting[], name: string): Setting[] {
  const all = settings.filter((setting) => setting.name === name);
  return all.slice(all.findLastIndex(({ raw }) => raw === "") + 1);
}

export function valueOf(settings: Setting[], name: string): string {
  const raw = listed(settings, name).at(-1)?.raw ?? "";
  return raw.replace(/%[%h]/g, (specifier) => specifier === "%h" ? home() : "%");
}

export function wordsOf({ raw, start }: Pick<Setting, "raw" | "start">): Word[] {
  return Array.from(raw.matchAll(WORD)).filter(([, word]) => word).map(({ 0: word, index }) => {
    let quote = "";
    function meaning([all, hex, sign]: string[]): string {
      if (hex) return String.fromCharCode(parseInt(hex, 16));
      if (sign) return NAMED[sign] ?? sign;
      if (all === "%h") return home();
      if (all.length > 1) return all.startsWith("\\") ? " " : all[0];
      if (quote && all !== quote) return all;
      quote = quote ? "" : all;
      return "";
    }
    return { ...unescaped(word, start + index, ESCAPE, meaning), home: "%h" };
  });
}
