// Half a secret has no shape to know it by, so text is always redacted first and cut afterwards.

import { attempt } from "./errors.ts";
import { privateKeys, type SecretSpan, shapedSecrets, unfinishedKey } from "./secret_shapes.ts";
import { keepStart, oneLine, printable } from "./text.ts";

export const SECRET_VARIABLES = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "ANTHROPIC_AWS_API_KEY",
  "ANTHROPIC_FOUNDRY_API_KEY",
  "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
  "ANTHROPIC_IDENTITY_TOKEN",
  "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "AWS_BEARER_TOKEN_BEDROCK",
];

const known = new Set<string>();

/** Hides this exact value from now on. For a URL, the part after the host is hidden alone too. */
export function keepSecret(value: string): void {
  const path = value.includes("://") ? `/${value.split("/").slice(3).join("/")}` : "";
  for (const part of [value, path]) {
    if (part.length >= 8) known.add(part).add(JSON.stringify(part).slice(1, -1));
  }
}

function* knownSecrets(text: string): Generator<SecretSpan> {
  for (const secret of known) {
    for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length)) {
      yield [at, at + secret.length];
    }
  }
}

function found(
  { text, origin }: Decoding,
  find: (text: string) => Iterable<SecretSpan>,
): SecretSpan[] {
  return Array.from(find(text), (span) => origin(span));
}

/** Text without the secrets that we hold, nor anything shaped like a token, key or webhook. */
export function redact(text: string): string {
  if (text === "") return text;
  for (const name of SECRET_VARIABLES) keepSecret(Deno.env.get(name) ?? "");
  const meant = decodingsOf(text).flatMap((decoding) =>
    [knownSecrets, shapedSecrets, privateKeys].flatMap((find) => found(decoding, find))
  );
  return hide(text, found(asWritten(text), knownSecrets).concat(meant));
}

/** How much of a text that is still coming can be redacted now: no unfinished line or key. */
export function redactableLength(text: string): number {
  const lines = text.slice(0, text.lastIndexOf("\n") + 1);
  const [decoding] = decodingsOf(lines);
  const key = unfinishedKey(decoding.text);
  return key ? lines.lastIndexOf("\n", decoding.origin(key)[0]) + 1 : lines.length;
}

/** Someone else's text, fit to store or show. */
export function safeText(text: string): string {
  return redact(printable(text));
}

/** The start of someone else's text, on one line of at most `length` UTF-16 units. */
export function safeLine(text: string, length: number): string {
  // Joining the lines can put a name beside its value.
  return keepStart(redact(oneLine(safeText(text))), length);
}

/** The last lines of someone else's text. Pass all of it, uncut. */
export function safeTail(text: string, lines: number): string {
  // A copy, since a slice would keep the whole text alive.
  return structuredClone(safeText(text).trimEnd().split("\n").slice(-lines).join("\n"));
}

/** In a word of its own, a value that is a secret runs to the end, spaces and all. */
const AFTER_HIDDEN_VALUE = /(?<=^(?:[\w-]+=|-p)?\[redacted\])[^]+/;

/** How far back the program may stand that makes a word a password. */
const WORDS_OF_CONTEXT = 16;

/** A command's words without their secrets. One may be known only by the words before it. */
export function redactWords(words: string[]): string[] {
  if (redact(words.join(" ")) === words.join(" ")) return words;
  // A space or a quote in an earlier word would be read as the shell's.
  const plain = words.map((word) => /^[\w./-]+$/.test(word) ? word : "word");
  return words.map((word, index) => {
    const earlier = plain.slice(Math.max(0, index - WORDS_OF_CONTEXT), index);
    const context = ["command", ...earlier, ""].join(" ");
    const safeContext = redact(context);
    const safe = redact(context + word);
    const own = safe.startsWith(safeContext) ? safe.slice(safeContext.length) : redact(word);
    const isShellCode = /^-\w*c$/.test(words[index - 1] ?? "");
    return isShellCode ? own : own.replace(AFTER_HIDDEN_VALUE, "");
  });
}

// What text means once its escapes are undone, with the way back to what was written.

interface Decoding {
  text: string;
  /** Where a part of `text` stands in the text as it was written. */
  origin(span: SecretSpan): SecretSpan;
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

function undo(outer: Decoding, escapes: Escapes): Decoding {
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

function asWritten(text: string): Decoding {
  return { text, origin: (span) => span };
}

/**
 * The ways to read `text`. URL encoding gets a decoding of its own, since undoing it can also break
 * a secret up, as with `%20` in a password. So does what is unseen, which can itself hold one.
 */
function decodingsOf(text: string): Decoding[] {
  const plain = [BACKSLASHES, COLOURS].reduce(undo, asWritten(text));
  const decoded = [PERCENTS, ENTITIES].reduce(undo, plain);
  const again = decoded === plain ? plain : [BACKSLASHES, COLOURS].reduce(undo, decoded);
  return [...new Set([plain, again, undo(plain, UNSEEN)])];
}

// Replacing parts of a text, so that a line of JSON is still JSON afterwards.

const HIDDEN = "[redacted]";
/** A string, with the colon that makes it a field's name, or a number. */
const JSON_VALUE = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*/g;

function merged(spans: SecretSpan[]): SecretSpan[] {
  const apart: SecretSpan[] = [];
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = apart.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else apart.push([start, end]);
  }
  return apart;
}

/** Hands out what falls into each of a series of rising ranges, counted from the range's start. */
function dealer(spans: SecretSpan[]): (from: number, to: number) => SecretSpan[] {
  let first = 0;
  return (from, to) => {
    while (first < spans.length && spans[first][1] <= from) first++;
    const inside: SecretSpan[] = [];
    for (let i = first; i < spans.length && spans[i][0] < to; i++) {
      inside.push([spans[i][0] - from, spans[i][1] - from]);
    }
    return inside;
  };
}

function replaced(text: string, spans: SecretSpan[]): string {
  let [safe, at] = ["", 0];
  for (const [start, end] of spans) {
    safe += text.slice(at, Math.max(0, start)) + HIDDEN;
    at = end;
  }
  return safe + text.slice(at);
}

function isJson(text: string): boolean {
  return /^\s*[[{"]/.test(text) && attempt(() => JSON.parse(text)) !== undefined;
}

function hideInJson(line: string, spans: SecretSpan[]): string {
  const within = dealer(spans);
  return line.replace(JSON_VALUE, (value: string, string = "", colon = "", at: number) => {
    if (!string) return within(at, at + value.length).length > 0 ? `"${HIDDEN}"` : value;
    // A secret that only runs across a field's name leaves it alone.
    const inside = within(at + 1, at + string.length - 1).filter(([start]) => !colon || start >= 0);
    if (inside.length === 0) return value;
    const safe = `"${replaced(string.slice(1, -1), inside)}"`;
    return `${isJson(safe) ? safe : `"${HIDDEN}"`}${colon}`;
  });
}

/** `text` with a mark in place of each span. The spans may overlap, and come in any order. */
function hide(text: string, spans: SecretSpan[]): string {
  if (spans.length === 0) return text;
  const within = dealer(merged(spans));
  const lines: string[] = [];
  let at = 0;
  for (const line of text.split("\n")) {
    const inside = within(at, at + line.length);
    at += line.length + 1;
    if (inside.length === 0) lines.push(line);
    else if (isJson(line)) lines.push(hideInJson(line, inside));
    else {
      const safe = replaced(line, inside);
      // A secret of many lines leaves one mark.
      const goesOn = inside[0][0] < 0 && lines.at(-1)!.endsWith(HIDDEN);
      if (goesOn) lines[lines.length - 1] += safe.slice(HIDDEN.length);
      else lines.push(safe);
    }
  }
  return lines.join("\n");
}
