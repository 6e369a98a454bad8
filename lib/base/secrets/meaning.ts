// What text means once its escapes are undone, with the way back to what was written.

/** A range of UTF-16 units, with its end left out. */
export type Span = [start: number, end: number];

export interface Reading {
  text: string;
  /** Where a part of `text` stands in the text as it was written. */
  origin(span: Span): Span;
}

interface Escapes {
  /** Text without one of these has no such escape. */
  clues: string[];
  pattern: RegExp;
  /** One character, or none. */
  meaning(escape: string): string;
}

function character(digits: string, base: number): string {
  return String.fromCharCode(parseInt(digits, base));
}

// An escaped line feed reads as a carriage return, so that it is told from the end of a real line.
const NAMED: Record<string, string> = { n: "\r", r: "\r", t: "\t", e: "\x1b", "/": "/" };

/** Any number of backslashes, for JSON in JSON. A quote keeps them: they tell which quote ends it. */
const BACKSLASHES: Escapes = {
  clues: ["\\"],
  pattern: /(?<!\\)\\+(?:[nrt/]|u[\da-fA-F]{4}|x[\da-fA-F]{2}|(?:e|033)(?=[[(]))/g,
  meaning(escape) {
    const code = escape.slice(escape.lastIndexOf("\\") + 1);
    return NAMED[code] ?? character(code.slice(1), code[0] === "0" ? 8 : 16);
  },
};

/** Also as `cat -v` and syslog write them. */
const COLOURS: Escapes = {
  clues: ["\x1b", "\x9b", "^[[", "#033["],
  // deno-lint-ignore no-control-regex
  pattern: /(?:(?:\x1b|\^\[|#033)\[|\x9b)[0-?]{0,64}[ -/]{0,8}[@-~]|\x1b\(B/g,
  meaning: () => "",
};

/** What else a terminal does not show: links' targets, titles, and the zeros of UTF-16. */
const UNSEEN: Escapes = {
  clues: ["\x1b]", "\0", "\u200b"],
  // deno-lint-ignore no-control-regex
  pattern: /\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[\0\u200b]+/g,
  meaning: () => "",
};

const PERCENTS: Escapes = {
  clues: ["%"],
  pattern: /%(?:25){0,3}[0-7][\da-fA-F]/g,
  meaning: (escape) => escape.toUpperCase().endsWith("0A") ? "\r" : character(escape.slice(-2), 16),
};

const ENTITIES: Escapes = {
  clues: ["&quot;", "&apos;", "&#"],
  pattern: /&(?:quot|apos|#\d{2,3}|#x[\da-fA-F]{2});/g,
  meaning(escape) {
    if (escape === "&quot;") return '"';
    if (escape === "&apos;") return "'";
    return escape[2] === "x" ? character(escape.slice(3), 16) : character(escape.slice(2), 10);
  },
};

/** For each character of the undone text, where it starts and ends in `text`. */
function positions(text: string, { pattern, meaning }: Escapes): [Uint32Array, Uint32Array] {
  const [starts, ends] = [new Uint32Array(text.length), new Uint32Array(text.length)];
  let [at, filled] = [0, 0];
  const place = (length: number): void => {
    starts[filled] = at;
    ends[filled++] = at += length;
  };
  for (const { 0: escape, index } of text.matchAll(pattern)) {
    while (at < index) place(1);
    if (meaning(escape) === "") at += escape.length;
    else place(escape.length);
  }
  while (at < text.length) place(1);
  return [starts, ends];
}

function undo(outer: Reading, escapes: Escapes): Reading {
  if (!escapes.clues.some((clue) => outer.text.includes(clue))) return outer;
  const text = outer.text.replace(escapes.pattern, escapes.meaning);
  if (text.length === outer.text.length) return outer;
  // Most text holds no secret, and never needs the way back.
  let table: ReturnType<typeof positions> | undefined;
  return {
    text,
    origin([start, end]) {
      const [starts, ends] = table ??= positions(outer.text, escapes);
      return outer.origin([starts[start], ends[end - 1]]);
    },
  };
}

export function asWritten(text: string): Reading {
  return { text, origin: (span) => span };
}

/**
 * The ways to read `text`. URL encoding gets a reading of its own, since undoing it can also break
 * a secret up, as with `%20` in a password. So does what is unseen, which can itself hold one.
 */
export function readingsOf(text: string): Reading[] {
  const plain = [BACKSLASHES, COLOURS].reduce(undo, asWritten(text));
  const decoded = [PERCENTS, ENTITIES].reduce(undo, plain);
  const again = decoded === plain ? plain : [BACKSLASHES, COLOURS].reduce(undo, decoded);
  return [...new Set([plain, again, undo(plain, UNSEEN)])];
}
