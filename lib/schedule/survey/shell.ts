// Reads as much of the shell's grammar as it takes to find the commands in a line or a script.
// It runs nothing, and gets through any text. Offsets are into the code's own text.

import type { Word } from "../word.ts";

export interface ShellWord extends Word {
  start: number;
  /** The code of each `$(…)` or pair of backticks in it. */
  substitutions: Word[];
}

export interface Command {
  /** Without keywords and redirections. */
  words: ShellWord[];
  /** The targets of its redirections. */
  files: ShellWord[];
  /** Whether `&` follows it. */
  background: boolean;
}

/** One pipeline of the outermost list. A group or a loop, with all that is in it, is one step. */
export interface Step {
  commands: Command[];
  start: number;
  end: number;
  /** Where it ends without its last redirections. */
  bodyEnd: number;
  compound: boolean;
  piped: boolean;
  /** What follows it: `&&`, `||`, `;`, `&`, a newline or nothing. */
  then: string;
}

export const ASSIGNMENT = /^([A-Za-z_]\w*)=/;

const SPACE = /(?:[ \t\r]|\\\r?\n|#[^\n]*)*/y;
const REDIRECTION = /\d*(?:<<<|<<-?|>>|>&|<&|>\||<>|[<>](?!\())|&>>?/y;
const OPERATOR = /&&|\|\||\|&|;;|[;&|()\n]/y;
const OPENERS = ["(", "{", "if", "for", "while", "until", "case"];
const CLOSERS = [")", "}", "fi", "done", "esac"];
const KEYWORDS = [...OPENERS, ...CLOSERS, "then", "elif", "else", "do", "!"];

class Unclosed extends Error {}

class Scanner {
  readonly #code: Word;
  position = 0;

  constructor(code: Word) {
    this.#code = code;
  }

  take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.position;
    const [found] = pattern.exec(this.#code.text) ?? [];
    this.position += found?.length ?? 0;
    return found;
  }

  /** Passes the lines of a here-document. */
  skipPast(marker: string): void {
    for (let line; (line = this.take(/[^\n]*\n|[^\n]+/y)) && line.trim() !== marker;);
  }

  #slice(start: number, end: number): Word {
    return { text: this.#code.text.slice(start, end), at: this.#code.at.slice(start, end) };
  }

  /** Passes a `$(…)`, `<(…)`, `${…}` or pair of backticks, if one starts here. */
  #expansion(into: Word[], quoted: boolean): boolean {
    const opener = this.take(quoted ? /\$[({]|`/y : /\$[({]|[<>]\(|`/y);
    if (!opener) return false;
    const start = this.position;
    if (opener === "${" || opener === "`") {
      const rest = opener === "`" ? /(?:\\.|[^`\\])*`/sy : /(?:\{[^{}]*\}|[^{}])*\}/y;
      if (!this.take(rest)) throw new Unclosed();
    } else {
      for (let depth = 1; depth > 0;) {
        this.take(SPACE);
        const heredoc = this.take(/<<-? *["']?\w+["']? *\n/y);
        if (heredoc) this.skipPast(/\w+/.exec(heredoc)![0]);
        const sign = heredoc ?? this.take(/[;&|()\n]|[<>](?!\()/y);
        if (!sign && !this.word()) throw new Unclosed();
        depth += sign === "(" ? 1 : sign === ")" ? -1 : 0;
      }
    }
    if (opener !== "${") into.push(this.#slice(start, this.position - 1));
    return true;
  }

  word(): ShellWord | undefined {
    const { text, at } = this.#code;
    const start = this.position;
    const home = /["']/.test(text[start]) ? undefined : "~";
    const word: ShellWord = { text: "", at: [], home, start, substitutions: [] };
    let quote = "";
    while (this.position < text.length) {
      // Bash's $'…' may hold an escaped quote.
      if (!quote && this.take(/\$'(?:\\.|[^'\\])*'/sy)) continue;
      const [from, sign] = [this.position, text[this.position]];
      const escape = quote === "'" ? undefined : this.take(quote ? /\\[$`"\\\n]/y : /\\\r?[^]/y);
      if (escape?.endsWith("\n")) continue;
      if (!escape && (quote === "'" || !this.#expansion(word.substitutions, quote !== ""))) {
        if (!quote && /[ \t\r\n;&|()<>]/.test(sign)) break;
        this.position++;
        if (quote ? sign === quote : sign === "'" || sign === '"') {
          quote = quote ? "" : sign;
          continue;
        }
      }
      const to = escape ? from + 1 : this.position;
      word.text += escape?.at(-1) ?? text.slice(from, to);
      for (const offset of at.slice(from, to)) word.at.push(offset);
    }
    if (quote) throw new Unclosed();
    return this.position > start ? word : undefined;
  }
}

/** The steps of some code. `whole` is false if a quote or a group is left open. */
export function parseShell(code: Word): { steps: Step[]; whole: boolean } {
  const scanner = new Scanner(code);
  const [steps, open, heredocs]: [Step[], string[], string[]] = [[], [], []];
  let step: Step | undefined, command: Command | undefined;
  let piping = false;

  function extend(start: number, isBody: boolean): Step {
    if (!step) {
      const flags = { compound: false, piped: false, then: "" };
      steps.push(step = { commands: [], start, end: start, bodyEnd: start, ...flags });
    }
    step.end = scanner.position;
    if (isBody) step.bodyEnd = step.end;
    piping = false;
    return step;
  }

  function commandAt(start: number, isBody: boolean): Command {
    const { commands } = extend(start, isBody);
    if (!command) commands.push(command = { words: [], files: [], background: false });
    return command;
  }

  function keyword(name: string, start: number): void {
    extend(start, true).compound = true;
    if (OPENERS.includes(name)) open.push(name);
    // In a `case`, a bracket ends a pattern.
    else if (CLOSERS.includes(name) && !(name === ")" && open.at(-1) === "case")) open.pop();
    command = undefined;
  }

  function separator(sign: string): void {
    if (sign === "&" && step) {
      for (const ended of open.length > 0 ? [command] : step.commands) {
        if (ended) ended.background = true;
      }
    }
    command = undefined;
    if (sign === "\n") { for (const marker of heredocs.splice(0)) scanner.skipPast(marker); }
    if (open.length > 0 || !step || piping) return;
    piping = sign === "|" || sign === "|&";
    if (piping) step.piped = true;
    else [step.then, step] = [sign, undefined];
  }

  try {
    for (scanner.take(SPACE); scanner.position < code.text.length; scanner.take(SPACE)) {
      const start = scanner.position;
      const redirection = scanner.take(REDIRECTION);
      const sign = redirection ? undefined : scanner.take(OPERATOR);
      if (redirection) scanner.take(/[ \t]*/y);
      const word = sign ? undefined : scanner.word();
      const written = code.text.slice(start, scanner.position);
      if (sign && !KEYWORDS.includes(sign)) separator(sign);
      else if (sign || (!command && KEYWORDS.includes(written))) keyword(written, start);
      else if (!word) throw new Unclosed();
      else if (!redirection) commandAt(start, true).words.push(word);
      else if (/<<-?$/.test(redirection) && !redirection.endsWith("<<<")) heredocs.push(word.text);
      else commandAt(start, false).files.push(word);
    }
  } catch (error) {
    if (error instanceof Unclosed) return { steps, whole: false };
    throw error;
  }
  return { steps, whole: open.length === 0 && !piping && heredocs.length === 0 };
}
