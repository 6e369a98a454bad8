// The items of a Markdown checklist, as a tree. Pure.

import type { Token } from "markdown-it";
import { BOX, endOfText, linesOf, type LineSpan, outdent } from "./checklist_file.ts";
import { type Blocks, parseBlocks, spanOf, textSpans, withoutComments } from "./markdown_blocks.ts";

const BOX_ALONE = /^\[([^\S\r\n]{0,3}|[xX])\](?![(:])/;

/** Its span takes in its children. */
export interface Item extends LineSpan {
  /** All that Markdown shows in it, but for its children. */
  text: string;
  done: boolean;
  /** The text of each bullet that it is under, outermost first, with a box or without. */
  context: string[];
  /** The headings that it is under, outermost first. */
  headings: string[];
  /** The text and code after its list, up to the next item or heading. */
  following: string;
  children: Item[];
}

export interface Checklist {
  /** In the order of the file, so a parent comes before its children. */
  items: Item[];
  /** What may keep an item from running against the writer's wish. Lines count from 1. */
  warnings: { line: number; kind: "unclosed" | "not-a-list" }[];
}

/** Any item of a list. */
interface Bullet extends LineSpan {
  /** What is in its box, if it has one. */
  mark?: string;
  /** The bullets right under it that have a box, or have one further down. */
  under: Bullet[];
}

/** The outermost bullets that have or hold a box. A quoted list is someone else's. */
function bulletsOf(lines: string[], tokens: Token[]): Bullet[] {
  const outermost: Bullet[] = [];
  const open: Bullet[] = [];
  let quotes = 0;
  for (const [index, token] of tokens.entries()) {
    const { type, nesting } = token;
    if (type.startsWith("blockquote")) quotes += nesting;
    if (quotes > 0) continue;
    if (type === "list_item_open") {
      // An item's first text comes after the token that opens its paragraph.
      const first = tokens[index + 2];
      const box = first?.type === "inline" ? BOX_ALONE.exec(first.content) : null;
      const { start } = spanOf(box ? first : token);
      const end = endOfText(lines, { start, end: spanOf(token).end });
      open.push({ start, end, mark: box?.[1], under: [] });
    } else if (type === "list_item_close") {
      const bullet = open.pop();
      const siblings = open.at(-1)?.under ?? outermost;
      if (bullet && (bullet.mark !== undefined || bullet.under.length > 0)) siblings.push(bullet);
    }
  }
  return outermost;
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
  for (const { start, end } of textSpans(tokens)) {
    for (let at = start; at < end; at++) {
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

function warningsOf(lines: string[], { tokens }: Blocks): Checklist["warnings"] {
  return tokens.flatMap(({ type, map, content, level }): Checklist["warnings"] => {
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

interface Heading {
  start: number;
  level: number;
  text: string;
}

function headingsOf(shown: (string | null)[], { tokens }: Blocks): Heading[] {
  return tokens.flatMap(({ type, level, tag, map }) => {
    if (type !== "heading_open" || level > 0 || !map) return [];
    const [start] = map;
    return { start, level: Number(tag.slice(1)), text: shown[start]?.trim() ?? "" };
  });
}

/** Gives each item the headings above it. Both lists are in the order of the file. */
function addHeadings(items: Item[], headings: Heading[]): void {
  let above: Heading[] = [];
  let next = 0;
  for (const item of items) {
    for (; next < headings.length && headings[next].start < item.start; next++) {
      const heading = headings[next];
      above = [...above.filter(({ level }) => level < heading.level), heading];
    }
    item.headings = above.map(({ text }) => text);
  }
}

/** The lines from `from` up to the next of `stops`, without the blank ones at either end. */
function textUpTo(shown: (string | null)[], from: number, stops: Set<number>): string {
  let end = from;
  while (end < shown.length && !stops.has(end)) end++;
  const lines = shown.slice(from, end).flatMap((line) => line?.trimEnd() ?? []);
  return lines.join("\n").replace(/^\n+/, "").trimEnd();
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
      const item = {
        start,
        end,
        text,
        done: /x/i.test(mark),
        context,
        children: [],
        headings: [],
        following: "",
      };
      items.push(item);
      parent?.children.push(item);
      parent = item;
    }
    for (const child of under) add(child, text ? [...context, text] : context, parent);
  }
  const bullets = bulletsOf(lines, blocks.tokens);
  const headings = headingsOf(shown, blocks);
  const stops = new Set([...bullets, ...headings].map(({ start }) => start));
  for (const bullet of bullets) {
    add(bullet, []);
    const last = items.at(-1);
    if (last && last.start >= bullet.start) last.following = textUpTo(shown, bullet.end, stops);
  }
  addHeadings(items, headings);
  return { items, warnings: warningsOf(lines, blocks) };
}
