import assert from "node:assert/strict";
import { livePath } from "../../lib/config/executable.ts";
import { e2e } from "../support/sandbox.ts";

e2e("a replaced program is known by its file's path, unless that really ends so", (box) => {
  const [guard, odd] = [box.write("guard", ""), box.write("odd (deleted)", "")];
  assert.deepEqual([livePath(`${guard} (deleted)`), livePath(odd)], [guard, odd]);
});
