// Parses a checklist into blocks, by CommonMark. Where people mean something that CommonMark does
// not, a copy of the text is mended line for line, so that the parser's line numbers hold for the
// original. Pure.

import MarkdownIt, { type Token } from "markdown-it";
import { BOX, indentOf, type LineSpan } from "./checklist_file.ts";

/** One mending can uncover the need for another. This bounds the work on any input. */
const MOST_ROUNDS = 12;

const parser = new MarkdownIt("commonmark", { maxNesting: 100 });

/** An HTML comment that runs over several lines. */
interface Comment extends LineSpan {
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

/** The lines that a block takes. Only tokens that close a block, or lie within a line, take none. */
export function spanOf({ map }: Token): LineSpan {
  if (!map) throw new Error("markdown-it has given a block no lines");
  return { start: map[0], end: map[1] };
}

/** The spans of the blocks that hold prose or HTML, which is where comments can be. */
export function textSpans(tokens: Token[]): LineSpan[] {
  return tokens.filter(({ type }) => type === "inline" || type === "html_block").map(spanOf);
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
  for (const span of textSpans(tokens)) {
    for (let start = span.start; start < span.end; start++) {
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
  for (const token of tokens) {
    if (token.type !== "inline") continue;
    const { start, end } = spanOf(token);
    const offset = lines.slice(start + 1, end).findIndex((line) => BOX.test(line));
    if (offset < 0) continue;
    const column = Math.max(0, lines[start].length - token.content.split("\n", 1)[0].length);
    if (indentOf(lines[start + 1 + offset]) <= column) continue;
    pullLeft(lines, start + 1 + offset, column);
    freed = true;
  }
  return freed;
}

/** Frees a list that is indented as a whole. Beside other items, or after prose, it is an example. */
function freeIndentedList(lines: string[], tokens: Token[]): boolean {
  const startsWithBox = (token: Token): boolean => BOX.test(lines[spanOf(token).start]);
  if (tokens.some((token) => token.type === "list_item_open" && startsWithBox(token))) return false;
  const lists = tokens.filter((token, index) =>
    token.type === "code_block" && token.level === 0 && startsWithBox(token) &&
    tokens[index - 1]?.type !== "paragraph_close"
  );
  for (const list of lists) pullLeft(lines, spanOf(list).start, 0);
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
