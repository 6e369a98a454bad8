// The fixture is what release 1.0.0 stored. It must never be rewritten to suit a later release.

import assert from "node:assert/strict";
import { OK, WEEKLY_RESET } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

e2e("state in format 1 opens whole", async (box) => {
  const env = { FIXTURE: `${import.meta.dirname}/../fixtures/format_1` };
  await box.shell('mkdir ~/.claude && cp -R "$FIXTURE" ~/.claude/state', { env });

  const status = await box.run(["status", "--json"]);
  const { open_until, quota, jobs } = JSON.parse(status.stdout);
  assert.deepEqual([status.stderr, open_until, quota[0].utilization], [
    "",
    WEEKLY_RESET + 60,
    0.42,
  ]);
  assert.deepEqual(jobs.map(({ label, state, cost_usd }) => [label, state, cost_usd]), [
    ["deploy", "held", null],
    ["digest", "idle", 0.25],
  ]);
  assert.equal(JSON.parse((await box.run(["history", "--json"])).stdout).totals.runs, 2);

  box.claude(OK);
  box.now += 900;
  assert.equal((await box.run(["tick"])).stderr, "");
  assert.deepEqual(box.titles.map((title) => title.split(" (")[0]), [
    "circuit OPEN",
    "circuit CLOSED",
  ]);
  assertHas(box.alerts[1], "digest: 1 time");
});
