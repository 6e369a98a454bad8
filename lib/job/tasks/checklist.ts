// The items of a Markdown checklist, as a tree. Pure.

import { BOX, endOfText, linesOf, outdent, type Span } from "./lines.ts";
import { type Blocks, parseBlocks, type Token, withoutComments } from "./markdown.ts";

const BOX_ALONE = /^\[([^\S\r\n]{0,3}|[xX])\](?![(:])/;

/** Its span takes in its children. */
export interface Item extends Span {
  /** All that Markdown shows in it, but for its children. */
  text: string;
  done: boolean;
  /** The text of each bullet that it is under, outermost first, with a box or without. */
  context: string[];
  children: Item[];
}

export interface Checklist {
  /** In the order of the file, so a parent comes before its children. */
  items: Item[];
  /** What may keep an item from running against the writer's wish. Lines count from 1. */
  doubts: { line: number; kind: "unclosed" | "not-a-list" }[];
}

/** Any item of a list. */
interface Bullet extends Span {
  /** What is in its box, if it has one. */
  mark?: string;
  /** The bullets right under it that have a box, or have one further down. */
  under: Bullet[];
}

/** The outermost bullets that have or hold a box. A quoted list is someone else's. */
function bulletsOf(lines: string[], tokens: Token[]): Bullet[] {
  const open: Bullet[] = [{ start: 0, end: lines.length, under: [] }];
  let quotes = 0;
  for (const [index, { type, map, nesting }] of tokens.entries()) {
    if (type.startsWith("blockquote")) quotes += nesting;
    if (quotes > 0) continue;
    if (type === "list_item_open") {
      const first = tokens[index + 2];
      const box = first?.type === "inline" ? BOX_ALONE.exec(first.content) : null;
      const span = { start: (box ? first.map! : map!)[0], end: map![1] };
      open.push({ ...span, end: endOfText(lines, span), mark: box?.[1], under: [] });
    } else if (type === "list_item_close") {
      const bullet = open.pop()!;
      if (bullet.mark !== undefined || bullet.under.length > 0) open.at(-1)!.under.push(bullet);
    }
  }
  return open[0].under;
}

/** The lines without their comments. A line that has gone is null. */
function shownLines(lines: string[], { comments, tokens }: Blocks): (string | null)[] {
  const shown: (string | null)[] = [...lines];
  for (const { start, end, tail } of comments) {
    const before = lines[start].trimEnd().slice(0, -tail);
    const after = lines[end - 1].slice(lines[end - 1].lastIndexOf("-->") + 3);
    shown.fill(null, start, end);
    if ((before + after).trim()) shown[start] = before + after.trimStart();
  }
  for (const { type, map } of tokens) {
    if (type !== "inline" && type !== "html_block") continue;
    for (let at = map![0]; at < map![1]; at++) {
      const line = shown[at];
      const rest = line && withoutComments(line);
      if (rest !== line) shown[at] = rest?.trim() ? rest : null;
    }
  }
  return shown;
}

function textOf(shown: (string | null)[], { start, end, mark, under }: Bullet): string {
  const own = shown.slice(start, end);
  for (const child of under) own.fill(null, child.start - start, child.end - start);
  const title = (own[0] ?? "").replace(mark === undefined ? /^\s*\S+/ : /^[^\]]*\]/, "");
  return [title.trim(), ...outdent(own.slice(1).filter((line) => line !== null))].join("\n").trim();
}

function doubtsOf(lines: string[], { tokens }: Blocks): Checklist["doubts"] {
  return tokens.flatMap(({ type, map, content, level }): Checklist["doubts"] => {
    if (!map) return [];
    const [start, end] = map;
    const isComment = type === "html_block" && /^\s*<!--/.test(content);
    const unclosed = isComment
      ? !content.includes("-->")
      : type === "fence" && linesOf(content).length === end - start - 1;
    if (unclosed) return [{ line: start + 1, kind: "unclosed" }];
    const hides = (type === "html_block" && !isComment) || (type === "blockquote_open" && !level);
    const offset = hides
      ? lines.slice(start, end).findIndex((line) => BOX.test(line.replace(/^[\s>]*/, "")))
      : -1;
    return offset < 0 ? [] : [{ line: start + offset + 1, kind: "not-a-list" }];
  });
}

export function parseChecklist(text: string): Checklist {
  const lines = linesOf(text);
  const blocks = parseBlocks(lines);
  const shown = shownLines(lines, blocks);
  const items: Item[] = [];
  function add(bullet: Bullet, context: string[], parent?: Item): void {
    const { start, end, mark, under } = bullet;
    const text = textOf(shown, bullet);
    if (mark !== undefined && text !== "") {
      const item = { start, end, text, done: /x/i.test(mark), context, children: [] };
      items.push(item);
      parent?.children.push(item);
      parent = item;
    }
    for (const child of under) add(child, text ? [...context, text] : context, parent);
  }
  for (const bullet of bulletsOf(lines, blocks.tokens)) add(bullet, []);
  return { items, doubts: doubtsOf(lines, blocks) };
}
