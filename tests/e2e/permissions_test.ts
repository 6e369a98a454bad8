// The built executable gives up what a command does not need.

import assert from "node:assert/strict";
import { assertHas, e2e } from "../support/sandbox.ts";

e2e("the executable cannot write outside its scope, though its own child can", async (box) => {
  // A task list's folder is granted at the start. The job then points the list elsewhere.
  box.write("list/T.md", "- [ ] one\n");
  const outside = box.write(`${box.root}/outside/T.md`, "- [ ] one\n");
  const { stderr } = await box.job("j", `ln -sf ${outside} list/T.md`, ["--tasks", "list/T.md"]);
  assert.equal(box.read(outside), "- [ ] one\n");
  assertHas(stderr, "Requires write access");
});
