// Markdown checklists, as people type them. Edits touch one item's lines and no other byte. Pure.

export interface Item {
  /** Its text, with any indented lines under it. */
  text: string;
  done: boolean;
  /** The index of its first line, and of the line after its last. */
  start: number;
  end: number;
}

const BOX = /^([^\S\r\n]*)((?:[-*+•]|\d{1,9}[.)])[^\S\r\n]*\[)([^\S\r\n]{0,3}|[xX])\](?![(:])/;
const FENCE = /^\s*(`{3,}(?!`)(?!.*`)|~{3,})/;

/** Lines with their endings. */
function linesOf(text: string): string[] {
  return text.match(/[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+/g) ?? [];
}

function indentOf(line: string): number {
  return /^\s*/.exec(line.replace("\ufeff", ""))![0].replaceAll("\t", "    ").length;
}

export interface Checklist {
  items: Item[];
  /** The number of the line that opens a code block or comment which never ends. */
  unclosedAt?: number;
}

export function parseChecklist(text: string): Checklist {
  const lines = linesOf(text);
  const items: Item[] = [];
  let current: Item | undefined;
  /** What ends the code block or comment that we are in. */
  let closer: RegExp | undefined;
  let [indent, hanging, openedAt] = [0, 0, 0];
  for (const [index, line] of lines.entries()) {
    const box = closer ? null : BOX.exec(line);
    if (box) {
      const text = line.slice(box[0].length).trim();
      current = { text, done: /x/i.test(box[3]), start: index, end: index + 1 };
      indent = indentOf(line);
      items.push(current);
      continue;
    }
    // The first line under an item sets the indent that its text is read without.
    if (current && index === current.start + 1) hanging = line.length - line.trimStart().length;
    if (current && (line.trim() === "" ? closer : indentOf(line) > indent)) {
      current.text += `\n${
        line.trimEnd().slice(Math.min(hanging, line.length - line.trimStart().length))
      }`;
      current.end = index + 1;
    } else current = undefined;

    if (!closer) openedAt = index + 1;
    if (closer) closer = closer.test(line) ? undefined : closer;
    else if (/^\s*<!--/.test(line) && !line.includes("-->")) closer = /-->/;
    else {
      const fence = FENCE.exec(line)?.[1];
      if (fence) closer = new RegExp(`^\\s*${fence[0]}{${fence.length},}\\s*$`);
    }
  }
  return { items: items.filter(({ text }) => text !== ""), unclosedAt: closer && openedAt };
}

export function openItems(text: string): Item[] {
  return parseChecklist(text).items.filter(({ done }) => !done);
}

export function tickItem(text: string, { start }: Item): string {
  const lines = linesOf(text);
  lines[start] = lines[start].replace(BOX, "$1$2x]");
  return lines.join("");
}

export function removeItem(text: string, { start, end }: Item): string {
  const mark = start === 0 && text.startsWith("\ufeff") ? "\ufeff" : "";
  return mark + linesOf(text).toSpliced(start, end - start).join("");
}
