// Text for a terminal: widths, wrapping, tables and colour.

import { eastAsianWidth } from "get-east-asian-width";
import { attempt } from "../../base/errors.ts";

const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };
export type Colour = keyof typeof COLOURS;

export function paint(text: string, colour: Colour | undefined): string {
  const plain = !colour || Deno.env.get("NO_COLOR") || Deno.env.get("TERM") === "dumb" ||
    !Deno.stdout.isTerminal();
  return plain ? text : `\x1b[${COLOURS[colour]}m${text}\x1b[0m`;
}

function markWidth(mark: string): number {
  const code = mark.codePointAt(0)!;
  return code < 0x300 ? 1 : /[\p{M}\p{Cf}]/u.test(mark) ? 0 : eastAsianWidth(code);
}

/** The columns that plain text takes up. */
export function widthOf(text: string): number {
  let width = 0;
  for (const mark of text) width += markWidth(mark);
  return width;
}

/** The longest start of `text` that fits in `width` columns. */
function head(text: string, width: number): string {
  let [kept, used] = ["", 0];
  for (const mark of text) {
    if ((used += markWidth(mark)) > width) break;
    kept += mark;
  }
  return kept;
}

/** Text cut or padded to exactly `width` columns. */
export function fit(text: string, width: number, align: "left" | "right" = "left"): string {
  const cut = widthOf(text) > width ? `${head(text, width - 1)}…` : text;
  const padding = " ".repeat(width - widthOf(cut));
  return align === "left" ? cut + padding : padding + cut;
}

/** The width to write for: the terminal's, as far as a line stays easy to read, or else 80. */
export function columns(): number {
  const width = Deno.stdout.isTerminal() && attempt(Deno.consoleSize)?.columns || 80;
  return Math.max(30, Math.min(width, 100));
}

/** Text as indented lines that fit the width. */
export function wrap(text: string, indent: string): string[] {
  const width = columns() - indent.length;
  const lines: string[] = [];
  for (let rest = text; rest !== ""; rest = rest.slice(lines.at(-1)!.length).trimStart()) {
    const line = head(rest, width);
    const space = line === rest ? -1 : rest.lastIndexOf(" ", line.length);
    // A long path is left whole, so that it can be copied.
    lines.push(
      space > 0
        ? line.slice(0, space)
        : rest.startsWith("~/") || rest.startsWith("/")
        ? rest.split(" ", 1)[0]
        : line,
    );
  }
  return lines.map((line) => indent + line);
}
