import assert from "node:assert/strict";
import { fileNameOf, isLabel } from "../../lib/job/label.ts";

const LABELS = ["../../../../escape", "/etc/x", "..", "a b", "A B", "a_b", "日報", "__proto__"];

Deno.test("each label has a plain file name of its own, even where case is ignored", async () => {
  assert.ok(LABELS.every(isLabel));
  const names = await Promise.all(LABELS.map((label) => fileNameOf(label, "state")));
  for (const name of names) assert.match(name, /^[\w~-]+$/);
  assert.equal(new Set(names.map((name) => name.toLowerCase())).size, LABELS.length);
});
