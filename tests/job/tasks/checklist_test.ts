import * as fc from "fast-check";
import assert from "node:assert/strict";
import { parseChecklist } from "../../../lib/job/tasks/checklist.ts";
import { removeItem, tickItems } from "../../../lib/job/tasks/checklist_file.ts";
import { madeOf, property } from "../../support/property.ts";

const openItems = (text) => parseChecklist(text).items.filter(({ done }) => !done);
const open = (text) => openItems(text).map(({ text }) => text);

Deno.test("items are taken as people type them", () => {
  const list =
    "\ufeff- [ ] a\r\n* [ ] b\n+ [] c\n12. [ ] d\n3) [ ]  e \n\t- [ ] f\n-[ ] g\r- [X] h";
  assert.deepEqual(open(list), ["a", "b", "c", "d", "e", "f", "g"]);
});

Deno.test("prose, links, comments, code blocks and empty boxes are no items", () => {
  const text = "- plain\n- [](url)\n- [ ]\n<!--\n- [ ] no\n-->\n````\n```\n- [ ] no\n````\n" +
    "~~~\n- [ ] no\n~~~\n```inline``` code\n- [ ] yes\n";
  assert.deepEqual(open(text), ["yes"]);
});

Deno.test("indented lines belong to their item, and a nested box is its child", () => {
  const text = "- [ ] a\n  more\n  ```\n\n  - [ ] code\n  ```\n  - [ ] b\nprose\n";
  assert.deepEqual(open(text), ["a\nmore\n```\n\n- [ ] code\n```", "b\nprose"]);
  assert.equal(removeItem(text, openItems(text)[1]), text.split("  - [ ] b")[0]);
});

const line = madeOf("- [ ] ", "  - [ ] ", "1. [x] ", "task", "  ", "```", "<!--", "-->");
const list = fc.array(fc.tuple(line, fc.constantFrom("\n", "\r\n")), { maxLength: 12 })
  .map((lines) => `- [ ] first\n${lines.flat().join("")}`);

property("a tick changes one character, and one item", [list, fc.nat()], (text, pick) => {
  const item = openItems(text)[pick % openItems(text).length];
  const ticked = tickItems(text, [item]);
  assert.equal(ticked.split("").filter((mark, index) => mark !== text[index]).length, 1);
  const flat = (text) => parseChecklist(text).items.map(({ children: _, ...rest }) => rest);
  assert.deepEqual(
    flat(ticked),
    flat(text).map((other) => other.start === item.start ? { ...other, done: true } : other),
  );
}, 1000);

property(
  "a removal takes out that item's lines and nothing else",
  [list, fc.nat()],
  (text, pick) => {
    const item = openItems(text)[pick % openItems(text).length];
    const lines = text.split(/(?<=\n|\r(?!\n))/);
    assert.equal(
      removeItem(text, item),
      [...lines.slice(0, item.start), ...lines.slice(item.end)].join(""),
    );
  },
  1000,
);

// A pattern that matched slowly would keep this from ever finishing.
Deno.test("a list at the size limit that nearly matches has no items", () => {
  for (const unit of [" ", "`", "1", "- [", "```x", "\r", "<!--", "` <!-- -->", "<!--\n"]) {
    assert.deepEqual(open(`${unit.repeat(1_000_000 / unit.length)}x\``), []);
  }
});
