// The lines of a Markdown checklist. An edit touches the lines that it names, and no other byte. Pure.

/** A bullet and its box, as people type them: the indent, all up to the mark, and the mark. */
export const BOX =
  /^([^\S\r\n]*)((?:[-*+•]|\d{1,9}[.)])[^\S\r\n]*\[)([^\S\r\n]{0,3}|[xX])\](?![(:])/;

/** The index of a first line, and of the line after the last. */
export interface Span {
  start: number;
  end: number;
}

/** Lines with their endings. */
export function linesOf(text: string): string[] {
  return text.match(/[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+/g) ?? [];
}

/** The columns of white space that a line starts with. */
export function indentOf(line: string): number {
  let columns = 0;
  for (const space of /^[^\S\r\n]*/.exec(line)![0].replace("\ufeff", "")) {
    columns += space === "\t" ? 4 - columns % 4 : 1;
  }
  return columns;
}

/** The lines without their endings, and without the indent that the indented ones share. */
export function outdent(lines: string[]): string[] {
  const spaces = lines.map((line) => line.trim() ? line.length - line.trimStart().length : 0);
  const shared = spaces.reduce((least, some) => some ? Math.min(least, some) : least, Infinity);
  return lines.map((line, index) => line.slice(Math.min(shared, spaces[index])).trimEnd());
}

/** Where a span ends without its trailing blank lines. */
export function endOfText(lines: string[], { start, end }: Span): number {
  while (end > start + 1 && !lines[end - 1]?.trim()) end--;
  return end;
}

export function tickItem(text: string, { start }: Span): string {
  const lines = linesOf(text);
  lines[start] = lines[start].replace(/\[[^\]]*\]/, "[x]");
  return lines.join("");
}

export function removeItem(text: string, { start, end }: Span): string {
  const mark = start === 0 && text.startsWith("\ufeff") ? "\ufeff" : "";
  return mark + linesOf(text).toSpliced(start, end - start).join("");
}

/** New text with the line endings that the file has. */
export function withEndingsOf(text: string, added: string): string {
  return added.replaceAll("\n", /\r\n?|\n/.exec(text)?.[0] ?? "\n");
}

/** Adds indented lines at the end of an item. */
export function addToItem(text: string, { start, end }: Span, added: string): string {
  const lines = linesOf(text);
  const indent = " ".repeat(indentOf(lines[start]) + 2);
  const last = lines[end - 1];
  // Without a blank line, Markdown would take the new text for more of a quotation.
  const gap = (/[\r\n]$/.test(last) ? "" : "\n") + (/^\s*>/.test(last) ? "\n" : "");
  const block = `${gap}${added.replace(/^(?=.)/gm, indent)}\n`;
  return lines.toSpliced(end, 0, withEndingsOf(text, block)).join("");
}
