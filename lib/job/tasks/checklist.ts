// The items of a Markdown checklist, as a tree, by CommonMark. Where people mean something that
// CommonMark does not, a copy of the text is mended line for line, so that the parser's line numbers
// hold for the original. Pure.

import MarkdownIt, { type Token } from "markdown-it";
import { BOX, endOfText, indentOf, linesOf, type LineSpan, outdent } from "./checklist_file.ts";

/** One mending can uncover the need for another. This bounds the work on any input. */
const MOST_ROUNDS = 12;

const parser = new MarkdownIt("commonmark", { maxNesting: 100 });

/** An HTML comment that runs over several lines. */
interface Comment extends LineSpan {
  /** How much of its first line it takes, counted from the end. */
  tail: number;
}

interface Blocks {
  tokens: Token[];
  comments: Comment[];
}

/** `-[ ]`, `• [ ]` and `12. [ ]` become `- [ ]`, which may follow any line and nests by two spaces. */
function regular(line: string): string {
  const text = line.trim().replace(BOX, "- [$3]");
  return text && " ".repeat(indentOf(line)) + text;
}

function tokensOf(lines: string[]): Token[] {
  const tokens: Token[] = [];
  parser.block.parse(`${lines.join("\n")}\n`, parser, {}, tokens);
  return tokens;
}

/** An escape, a code span, a whole comment, or one that is left open. */
const INLINE = /\\.|(?<!`)(`+)(?!`).{1,2000}?\1|<!(?=--).*?-->|(<!--).*/g;

/** A line of prose without the comments that it both opens and closes. */
function withoutComments(line: string): string {
  if (!line.includes("-->")) return line;
  return line.replace(INLINE, (part, _span, open) => part.startsWith("<!") && !open ? "" : part);
}

/** Where a line opens a comment, outside code spans, that it does not close. */
function openerIn(line: string): number | undefined {
  if (!line.includes("<!--")) return undefined;
  for (const match of line.matchAll(INLINE)) {
    if (match[2]) return match.index;
    // With nothing to close one, each further opener would search the rest of the line again.
    if (!line.includes("<!--", match.index + match[0].length)) return undefined;
  }
}

function endsComment(line: string): boolean {
  return line.includes("-->") && !line.includes("<!--", line.lastIndexOf("-->"));
}

/** Blanks each comment. CommonMark ends one at the next bullet, unless it starts at the margin. */
function blankComments(lines: string[], tokens: Token[]): Comment[] {
  const found: Comment[] = [];
  for (const { type, map } of tokens) {
    if (type !== "inline" && type !== "html_block") continue;
    for (let start = map![0]; start < map![1]; start++) {
      const column = openerIn(lines[start]);
      if (column === undefined) continue;
      let last = start + 1;
      while (last < lines.length && !endsComment(lines[last])) last++;
      if (last === lines.length) return found;
      found.push({ start, end: last + 1, tail: lines[start].length - column });
      lines[start] = `${lines[start].slice(0, column)}<!-- -->`;
      lines.fill("", start + 1, last + 1);
    }
  }
  return found;
}

/** Moves a line to `column`, and with it the lines after it that are indented as far. */
function pullLeft(lines: string[], first: number, column: number): void {
  const indent = indentOf(lines[first]);
  for (let at = first; at < lines.length && (!lines[at] || indentOf(lines[at]) >= indent); at++) {
    lines[at] = lines[at].slice(indent - column);
  }
}

/** Frees the items that are indented so far that CommonMark runs them into the text above. */
function freeSwallowed(lines: string[], tokens: Token[]): boolean {
  let freed = false;
  for (const { type, map, content } of tokens) {
    if (type !== "inline") continue;
    const [start, end] = map!;
    const offset = lines.slice(start + 1, end).findIndex((line) => BOX.test(line));
    if (offset < 0) continue;
    const column = Math.max(0, lines[start].length - content.split("\n", 1)[0].length);
    if (indentOf(lines[start + 1 + offset]) <= column) continue;
    pullLeft(lines, start + 1 + offset, column);
    freed = true;
  }
  return freed;
}

/** Frees a list that is indented as a whole. Beside other items, or after prose, it is an example. */
function freeIndentedList(lines: string[], tokens: Token[]): boolean {
  const startsWithBox = ({ map }: Token): boolean => BOX.test(lines[map![0]]);
  if (tokens.some((token) => token.type === "list_item_open" && startsWithBox(token))) return false;
  const lists = tokens.filter((token, index) =>
    token.type === "code_block" && token.level === 0 && startsWithBox(token) &&
    tokens[index - 1]?.type !== "paragraph_close"
  );
  for (const { map } of lists) pullLeft(lines, map![0], 0);
  return lists.length > 0;
}

function parseBlocks(original: string[]): Blocks {
  const lines = original.map(regular);
  let comments: Comment[] = [];
  for (let round = 1;; round++) {
    const tokens = tokensOf(lines);
    if (round === MOST_ROUNDS) return { tokens, comments };
    const blanked = blankComments(lines, tokens);
    comments = comments.concat(blanked);
    const mended = blanked.length > 0 || freeSwallowed(lines, tokens) ||
      freeIndentedList(lines, tokens);
    if (!mended) return { tokens, comments };
  }
}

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
