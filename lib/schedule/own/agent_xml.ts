// The program in a plist's XML, and how to put a job before it. A plist library would write the
// whole file anew, without its comments and layout. Pure.

import { basename, home } from "../../base/files.ts";
import { type Edit, editedPart, insertion, isWithin, unescaped, type Word } from "../word.ts";

const MARKUP =
  /<!--.*?-->|<(key|string)\s*(?:\/>|>((?:<!\[CDATA\[.*?\]\]>|[^<])*)<\/\1\s*>)|<(\/?)(?:dict|array)\s*>/gs;
const ESCAPE = /&(#x?)?(\w+);|<!\[CDATA\[|\]\]>|\r\n/g;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

interface PlistElement {
  start: number;
  end: number;
  word: Word;
}

function xmlText(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function stringElement(text: string): string {
  return `<string>${xmlText(text)}</string>`;
}

function meaning([all, numeric, name]: string[]): string {
  if (numeric) return String.fromCodePoint(parseInt(name, numeric === "#x" ? 16 : 10));
  return name ? ENTITIES[name] ?? all : all === "\r\n" ? "\n" : "";
}

/** Each key of the outermost dictionary, followed by the strings in its value. */
function rootKeys(xml: string): Map<string, PlistElement[]> {
  const keys = new Map<string, PlistElement[]>();
  let [depth, elements]: [number, PlistElement[]] = [0, []];
  for (const { 0: all, 1: tag, 2: raw = "", 3: slash, index: start } of xml.matchAll(MARKUP)) {
    if (slash !== undefined) depth += slash ? -1 : 1;
    if (!tag) continue;
    const word = unescaped(raw, start + all.indexOf(">") + 1, ESCAPE, meaning);
    if (tag === "key" && depth === 1) keys.set(word.text, elements = []);
    elements.push({ start, end: start + all.length, word: { ...word, home: xmlText(home()) } });
  }
  return keys;
}

function programElements(
  xml: string,
): { key?: PlistElement; program?: PlistElement; args: PlistElement[] } {
  const keys = rootKeys(xml);
  const [key, program] = keys.get("Program") ?? [];
  return { key, program, args: keys.get("ProgramArguments")?.slice(1) ?? [] };
}

/** What launchd starts: `Program` takes the place of the first argument. */
export function agentWords(xml: string): Word[] {
  const { program, args } = programElements(xml);
  return [program ?? args[0], ...args.slice(1)].map(({ word }) => word);
}

/** Undefined if its `Program` is not the first of its `ProgramArguments`. */
export function wrapAgent(xml: string, job: string[], others: Edit[]): Edit[] | undefined {
  const { key, program, args: [first] } = programElements(xml);
  const gap = /(\r?\n)?[ \t]*$/.exec(xml.slice(0, (first ?? program).start))![0];
  const wrapper = job.map((word) => stringElement(word) + gap).join("");
  if (!key || !program) return [insertion(first.start, wrapper), ...others];
  if (!first) {
    if (rootKeys(xml).has("ProgramArguments")) return undefined;
    return [
      { start: key.start, end: key.end, text: "<key>ProgramArguments</key>" },
      insertion(program.start, `<array>${gap}${wrapper}`),
      insertion(program.end, `${gap}</array>`),
      ...others,
    ];
  }
  if (basename(first.word.text) !== basename(program.word.text)) return undefined;
  // `Program` becomes the guard, and what it named moves behind the `--`.
  return [
    { start: program.start, end: program.end, text: stringElement(job[0]) },
    { start: first.start, end: first.end, text: wrapper + editedPart(xml, program, others) },
    ...others.filter((edit) => !isWithin(program, edit)),
  ];
}
