// Shell code as the commands in it, with each word's place in its file. It runs nothing.

import { type CommandArgument, forEachChild, parse, type SyntaxNode, type WordPart } from "unbash";
import { unescaped, type Word } from "../word.ts";

export interface ShellCommand {
  /** Its assignments, program and arguments. */
  words: Word[];
  /** Whether `&` follows it. */
  background: boolean;
  /** In place of `words`: the code of a substitution, which has a shell of its own. */
  substitution?: Word;
}

const ESCAPE = /\\[^]/g;
const ESCAPE_IN_QUOTES = /\\[$`"\\\n]/g;

function slice({ text, at }: Word, start: number, end: number): Word {
  return { text: text.slice(start, end), at: at.slice(start, end) };
}

/** The pieces of a word, without its quotes and escapes. Expansions stay as they are written. */
function piecesOf(node: CommandArgument | WordPart, code: Word, escape = ESCAPE): Word[] {
  const { type, pos, end } = node;
  if (type === "SingleQuoted") return [slice(code, pos + 1, end - 1)];
  if (type === "DoubleQuoted") {
    return node.parts.flatMap((part) => piecesOf(part, code, ESCAPE_IN_QUOTES));
  }
  if (type === "Assignment" && node.value.type === "Word") {
    return [slice(code, pos, node.value.pos), ...piecesOf(node.value, code)];
  }
  if (type === "Word" && node.parts) return node.parts.flatMap((part) => piecesOf(part, code));
  if (type !== "Word" && type !== "Literal") return [slice(code, pos, end)];
  const { text, at } = unescaped(node.text, pos, escape, ([all]) => all[1].replace("\n", ""));
  return [{ text, at: at.map((offset) => code.at[offset]) }];
}

function wordOf(node: CommandArgument, code: Word): Word {
  const pieces = piecesOf(node, code);
  return {
    text: pieces.map(({ text }) => text).join(""),
    at: pieces.flatMap(({ at }) => at),
    home: /^["']/.test(node.text) ? undefined : "~",
  };
}

function isSubstitution({ type }: SyntaxNode): boolean {
  return ["CommandExpansion", "ArithmeticCommandExpansion", "ProcessSubstitution"].includes(type);
}

/** Whether working this out runs a command, as `$(…)` does. */
export function hasSubstitution(node: SyntaxNode): boolean {
  let found = isSubstitution(node);
  forEachChild(node, (child) => found ||= hasSubstitution(child));
  return found;
}

/** The commands in the order in which they run, and the files that redirections name. */
export function readShell(code: Word): { commands: ShellCommand[]; files: Word[] } {
  const [commands, files]: [ShellCommand[], Word[]] = [[], []];
  function visit(node: SyntaxNode, background: boolean): void {
    if (isSubstitution(node)) {
      const start = node.pos + (code.text[node.pos] === "`" ? 1 : 2);
      commands.push({ words: [], background, substitution: slice(code, start, node.end - 1) });
      return;
    }
    if (node.type === "Statement" && node.background) background = true;
    forEachChild(node, (child) => visit(child, background));
    if (node.type === "Redirect" && node.target) files.push(wordOf(node.target, code));
    if (node.type !== "Command") return;
    const assignments = node.prefix.filter((part) => part.type === "Assignment");
    const words = [...assignments, ...node.name ? [node.name] : [], ...node.args];
    commands.push({ words: words.map((word) => wordOf(word, code)), background });
  }
  visit(parse(code.text), false);
  return { commands, files };
}
