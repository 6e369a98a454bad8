// A checklist's blocks, by CommonMark. Where people mean something that CommonMark does not, a copy
// of the text is mended line for line, so that the parser's line numbers hold for the original. Pure.

import MarkdownIt, { type Token } from "markdown-it";
import { BOX, indentOf, type Span } from "./lines.ts";

export type { Token };

/** One mending can uncover the need for another. This bounds the work on any input. */
const MOST_ROUNDS = 12;

const parser = new MarkdownIt("commonmark", { maxNesting: 100 });

/** An HTML comment that runs over several lines. */
export interface Comment extends Span {
  /** How much of its first line it takes, counted from the end. */
  tail: number;
}

export interface Blocks {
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
export function withoutComments(line: string): string {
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

export function parseBlocks(original: string[]): Blocks {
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
