import assert from "node:assert/strict";
import * as fc from "fast-check";
import { shellWord } from "../../../lib/base/text.ts";
import { codeOf } from "../../../lib/schedule/survey/scripts.ts";
import { parseShell } from "../../../lib/schedule/survey/shell.ts";
import { madeOf, property } from "../../support/property.ts";

const parse = (text) => parseShell(codeOf({ text }));
const commandsOf = (text) =>
  parse(text).steps.flatMap(({ commands }) =>
    commands.map(({ words }) => words.map(({ text }) => text).join("|"))
  );

const SYNTAX = [
  "'",
  '"',
  "\\",
  "$(",
  ")",
  "(",
  "`",
  "${",
  "}",
  "{ ",
  "<<E",
  "\n",
  "E",
  " ",
  "&&",
  "|",
  ">",
  "#",
  "if ",
  "fi",
];

Deno.test("commands are found without their quotes, redirections and comments", () => {
  const cases = {
    [`a "b c" d\\ e 2>&1 >>log # f; g`]: ["a|b c|d e"],
    "if a; then b x#y; fi | c": ["a", "b|x#y", "c"],
    [`a "$(b ")" 'c')" && d`]: [`a|$(b ")" 'c')`, "d"],
    "a <<'E' | b\nit's\nE\nc \\\n  d": ["a", "b", "c|d"],
    [`a "$(cat <<'E'\nit's (\nE\n)"; b`]: [`a|$(cat <<'E'\nit's (\nE\n)`, "b"],
  };
  for (const [code, expected] of Object.entries(cases)) {
    assert.deepEqual([commandsOf(code), parse(code).whole], [expected, true], code);
  }
});

Deno.test("code that is left open is not whole", () => {
  for (const code of ["a 'b", 'a "$(b"', "(a", "if a; then b", "a |", "a >"]) {
    assert.equal(parse(code).whole, false, code);
  }
});

property("quoted words are read back as they were", [fc.array(madeOf(...SYNTAX))], (words) => {
  const [{ commands }] = parse(["run", ...words].map(shellWord).join(" ")).steps;
  assert.deepEqual(commands[0].words.map(({ text }) => text), ["run", ...words]);
});

property(
  "any text is got through, and each character knows its place",
  [madeOf(...SYNTAX)],
  (code) => {
    for (
      const { text, at } of parse(code).steps.flatMap(({ commands }) => commands).flatMap((
        { words },
      ) => words)
    ) {
      assert.equal(at.length, text.length);
      assert.ok(at.every((offset, index) => code[offset] === text[index] || code[offset] === "\\"));
    }
  },
  1000,
);
