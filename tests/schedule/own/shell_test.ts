import * as fc from "fast-check";
import assert from "node:assert/strict";
import { shellWord } from "../../../lib/base/text.ts";
import { readShell } from "../../../lib/schedule/own/shell.ts";
import { madeOf, property } from "../../support/property.ts";

const wordsIn = (text) =>
  readShell({ text, at: [...text.split("").keys()] }).commands.map(({ words }) => words)
    .filter((words) => words.length > 0);
const commandsOf = (code) => wordsIn(code).map((words) => words.map(({ text }) => text).join("|"));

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
    assert.deepEqual(commandsOf(code), expected, code);
  }
});

property("quoted words are read back as they were", [fc.array(madeOf(...SYNTAX))], (words) => {
  const [read] = wordsIn(["run", ...words].map(shellWord).join(" "));
  assert.deepEqual(read.map(({ text }) => text), ["run", ...words]);
});

property(
  "any text is got through, and each character knows its place",
  [madeOf(...SYNTAX)],
  (code) => {
    for (const { text, at } of wordsIn(code).flat()) {
      assert.equal(at.length, text.length);
      assert.ok(at.every((offset, index) => code[offset] === text[index] || code[offset] === "\\"));
    }
  },
  1000,
);
