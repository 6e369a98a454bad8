import assert from "node:assert/strict";
import { secondsOutside } from "../../lib/report/starved.ts";
import { DAY, STREAM_JSON, withUsage } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

Deno.test("time in outages is left out once, however they overlap", () => {
  for (
    const [outages, seconds] of [
      [[], 100],
      [[[120, 150]], 70],
      [[[50, 110], [190, 300]], 80],
      [[[120, 180], [130, 140], [170, 190]], 30],
      [[[250, 300]], 100],
    ]
  ) {
    const records = outages.map(([opened_at, until]) => ({ opened_at, until }));
    assert.equal(secondsOutside(records, 100, 200), seconds);
  }
});

e2e("a backlog is not starved by an outage, nor while it has no open task", async (box) => {
  const fire = (label) =>
    box.job(label, "true", ["--spare", "--catch-up=0", "--tasks", `${label}.md`]);
  box.write("full.md", "- [ ] Work\n");
  box.write("empty.md", "- [x] Work\n");
  box.claude(withUsage(0.1, 0.95));
  await box.call(STREAM_JSON);
  assertHas((await fire("full")).stderr, "reason=no-spare");
  assert.equal((await fire("empty")).stderr, "");
  await box.run(["--open", `${DAY}`, "stop"]);

  box.now += 3.5 * DAY;
  await fire("full");
  assert.doesNotMatch((await box.run(["status"])).stdout, /has had no spare quota/);
  box.now += 0.5 * DAY;
  await fire("full");
  assertHas((await box.run(["status"])).stdout, "full has had no spare quota for 3 days");
});
