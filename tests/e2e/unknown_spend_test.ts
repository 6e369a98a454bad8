import assert from "node:assert/strict";
import { assertHas, e2e } from "../support/sandbox.ts";

e2e("no view says $0.00 of calls whose cost is unknown", async (box) => {
  await box.job("j", "claude -p hi");
  for (const view of [["history"], ["usage"], ["status"], ["report"], ["jobs", "j"]]) {
    assert.doesNotMatch((await box.run(view)).stdout, /\$0\.00/);
  }
  assertHas((await box.run(["history"])).stdout, "Spend      unknown, for 1 call");
});
