// A word of a command that knows where it was read from, so that it can be changed in place.

export interface Word {
  /** Without its quotes and escapes. `$NAME` and `$(…)` are left as they were written. */
  text: string;
  /** For each character, its offset in the file or crontab line. Empty if that is not known. */
  at: number[];
  /** A way to write the home folder at the start of this word, whatever is in its name. */
  home?: string;
}

/** The start of a word that a shell reads as the home folder. */
export const HOME_PREFIX = /^(~|\$HOME|\$\{HOME\})(\/|$)/;

export function plainWord(text: string): Word {
  return { text, at: [] };
}

export function wordFrom({ text, at }: Word, start: number): Word {
  return { text: text.slice(start), at: at.slice(start) };
}

/** Undoes the escapes in `raw`, which is at `offset` in its file. `escape` must be global. */
export function unescaped(
  raw: string,
  offset: number,
  escape: RegExp,
  meaning: (match: RegExpExecArray) => string,
): Word {
  const word = plainWord("");
  let done = 0;
  function copyUpTo(end: number): void {
    word.text += raw.slice(done, end);
    while (done < end) word.at.push(offset + done++);
  }
  for (const match of raw.matchAll(escape)) {
    copyUpTo(match.index);
    const text = meaning(match);
    word.text += text;
    word.at.push(...Array(text.length).fill(offset + match.index));
    done += match[0].length;
  }
  copyUpTo(raw.length);
  return word;
}

export interface Span {
  start: number;
  end: number;
}

/** Puts `text` in place of a span. */
export interface Edit extends Span {
  text: string;
}

export function insertion(at: number, text: string): Edit {
  return { start: at, end: at, text };
}

/** The edits must not overlap. */
export function edited(text: string, edits: Edit[]): string {
  return edits.toSorted((a, b) => a.start - b.start || a.end - b.end)
    .reduceRight(
      (rest, edit) => rest.slice(0, edit.start) + edit.text + rest.slice(edit.end),
      text,
    );
}

export function isWithin(outer: Span, { start, end }: Span): boolean {
  return start >= outer.start && end <= outer.end;
}

/** A span of the text, after those of the edits that lie within it. */
export function editedPart(text: string, part: Span, edits: Edit[]): string {
  const whole = edited(text, edits.filter((edit) => isWithin(part, edit)));
  return whole.slice(part.start, whole.length - (text.length - part.end));
}
