import assert from "node:assert/strict";
import { parseChecklist } from "../../../lib/job/tasks/checklist.ts";

const shown = (text) =>
  parseChecklist(text).items.map(({ context, text }) => [...context, text].join(" > "));

for (
  const [what, text, expected] of [
    ["a wrapped line that is not indented", "- [ ] a\nb\n\nprose\n", ["a\nb"]],
    ["a second paragraph", "- [ ] a\n\n  Do NOT.\n\n- [ ] b", ["a\n\nDo NOT.", "b"]],
    ["plain bullets under an item", "1. [ ] a\n  - x\n    - y\n2. [ ] b", ["a\n- x\n  - y", "b"]],
    ["text after the children", "- [ ] a\n  - [ ] b\n\n  Then.\n", [
      "a\n\nThen.",
      "a\n\nThen. > b",
    ]],
    ["a plain parent", "- API\n  - [ ] a\n- other\n", ["API > a"]],
    ["numbers in the text", "- [ ] 1. a\n  - [ ] 1.1 b\n", ["1. a", "1. a > 1.1 b"]],
    ["a number straight after prose", "Today:\n7. [ ] a\n", ["a"]],
    ["a heading after an item", "- [ ] a\n# H\ntext\n", ["a"]],
    ["children by tabs", "- [ ] a\n\t- [ ] b\n\t\t- [ ] c\n", ["a", "a > b", "a > b > c"]],
    [
      "children that are indented too far",
      "- [ ] a\n        - [ ] b\n                - [ ] c\n        - [ ] d\n- [ ] e",
      ["a", "a > b", "a > b > c", "a > d", "e"],
    ],
    ["a list that is indented as a whole", "# H\n\n    - [ ] a\n    - [ ] b\n", ["a", "b"]],
    ["an indented example", "Like so:\n\n    - [ ] no\n", []],
    ["indented code beside a list", "    - [ ] no\n\n- [ ] a\n", ["a"]],
    ["a comment opened in prose", "Off <!-- for now\n- [ ] no\n\n- [ ] no\n-->\n- [ ] a", ["a"]],
    ["a comment opened in an item", "- [ ] a <!-- x\n- [ ] no\n```\n-->\n- [ ] b", ["a", "b"]],
    ["a comment opened under an item", "- [ ] a\n  <!--\n- [ ] no -->\n- [ ] b", ["a", "b"]],
    ["a second comment on a line", "<!-- x --> <!-- y\n- [ ] no\n-->\n- [ ] a", ["a"]],
    ["one comment after another", "<!--\n--> and <!--\n- [ ] no\n-->\n- [ ] a", ["a"]],
    ["a comment within a line", "- [ ] a <!-- x -->\n  <!-- y -->\n  b", ["a\nb"]],
    ["an item that is all comment", "- [ ] <!-- no -->\n- [ ] a", ["a"]],
    ["a comment in code", "- [ ] `<!-- a -->`\n  ```\n  <!-- b -->\n  ```", [
      "`<!-- a -->`\n```\n<!-- b -->\n```",
    ]],
    ["an opener in a code span", "- [ ] `<!--` a\n- [ ] b -->", ["`<!--` a", "b -->"]],
    ["an opener in a code block", "```\n<!--\n```\n- [ ] a -->", ["a -->"]],
    ["an opener that nothing closes", "- [ ] a <!--\n- [ ] b", ["a <!--", "b"]],
    ["a quoted list and an HTML block", "> - [ ] no\n\n<pre>\n- [ ] no\n</pre>\n", []],
    ["a folded section", "<details>\n\n- [ ] a\n\n</details>\n", ["a"]],
  ]
) {
  Deno.test(`${what} is read as it shows, with any line ending`, () => {
    for (const ending of ["\n", "\r\n", "\r"]) {
      assert.deepEqual(shown(`\ufeff${text.replaceAll("\n", ending)}`), expected);
    }
  });
}

Deno.test("a box that does not run is pointed out, unless it is plainly code or a comment", () => {
  const text =
    "```\n- [ ] a\n```\n<!--\n- [ ] b\n-->\n> - [ ] c\n\n<div>\n- [ ] d\n\n<!--\n- [ ] e";
  assert.deepEqual(parseChecklist(text).warnings, [
    { line: 7, kind: "not-a-list" },
    { line: 10, kind: "not-a-list" },
    { line: 12, kind: "unclosed" },
  ]);
});
