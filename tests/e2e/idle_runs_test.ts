// A job that polls, and mostly finds nothing to do.

import assert from "node:assert/strict";
import { MOST_LOGS } from "../../lib/run/old_logs.ts";
import { repeatLastRun } from "../support/in_process.ts";
import { DAY } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { runHere, viewHere } from "../support/subcommands.ts";

async function poll(box, code = "echo nothing new") {
  box.now += 600;
  await box.job("poll", code);
}

e2e("a run that calls no claude is idle, if its job sometimes does", async (box) => {
  await poll(box);
  await poll(box, "claude -p hi");
  await box.job("backup", "true");
  box.now += 2 * DAY;
  await poll(box);
  const { jobs, totals } = await viewHere(box, "report", "--since", "7d");
  assert.deepEqual(jobs.map(({ label, ok, idle }) => [label, ok, idle]), [
    ["backup", 1, 0],
    ["poll", 3, 2],
  ]);
  assert.deepEqual([totals.runs, totals.runs_idle], [4, 2]);
  const shown = async (...args) => (await runHere(box, args)).stdout;
  assertHas(await shown("report", "--since", "7d"), "poll: 1 ok, 2 idle", "backup: 1 ok\n");
  assertHas(await shown("report"), "Did no work: poll (1 idle).");
  assert.match(await shown("status"), /^poll +idle: nothing to do .*o\.i$/m);
  assert.match(await shown("jobs", "poll"), /idle\n.* ok\n.* idle\n/);
  assertHas(await shown("history"), "poll idle", "poll ok", "2 idle)");
  assert.equal((await viewHere(box, "status")).jobs[1].last_result, "ok");
});

e2e("an idle run's log leads to the last that did work, however many polls ago", async (box) => {
  await poll(box, "claude -p hi; echo reviewed 7");
  await poll(box);
  await repeatLastRun(box, "poll", MOST_LOGS - 1);
  await poll(box);
  const { stdout, stderr } = await box.run(["logs", "poll"]);
  assert.equal(stdout, "nothing new\n");
  assertHas(stderr, "idle", "It last did work on Fri Jan 1 12:10");
  const command = /claude-quota-guard (logs poll --back \d+)/.exec(stderr)[1];
  assertHas((await runHere(box, command.split(" "))).stdout, "reviewed 7");
});

e2e("logs --back counts runs or failures, and says what it cannot show", async (box) => {
  for (const code of ["echo a; false", "echo b", "echo c; false", "echo d"]) await poll(box, code);
  const logs = (...args) => runHere(box, ["logs", "poll", ...args]);
  assert.equal((await logs("--back", "2")).stdout, "b\n");
  assert.equal((await logs("--failed", "--back", "1")).stdout, "a\n");
  for (
    const [args, status, message] of [
      [["--back", "4"], 1, "no runs that far back"],
      [["--back=-1"], 2, 'Cannot read --back "-1"'],
      [["--back", "1", "--follow"], 2, "use one of --back and --follow"],
    ]
  ) {
    const { code, stderr } = await logs(...args);
    assert.equal(code, status);
    assertHas(stderr, message);
  }
});
