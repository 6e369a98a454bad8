// A waiter checks the work trees of other runs. If it cannot save what it finds, it still asks git
// only once. These tests are the waiter themselves, so they start no guard.

import assert from "node:assert/strict";
import { now } from "../../lib/base/clock.ts";
import { closeDatabase, database } from "../../lib/db/database.ts";
import { saveRun } from "../../lib/db/history.ts";
import { findRun } from "../../lib/db/runs.ts";
import { advance, newRun } from "../../lib/run/machine.ts";
import { checkNeighbours, findChangedTrees, markTrees } from "../../lib/run/work_trees.ts";
import { linesOf } from "../support/limit.ts";
import { DAY } from "../support/replies.ts";
import { sh } from "../support/repository.ts";
import { e2e } from "../support/sandbox.ts";

const LIMIT = { reason: "quota-message", circuit: "default/all", incident: "one", passes: true };

function fired(box, job) {
  return newRun({ job, at: now() }, {
    process: { pid: Deno.pid, lock: `job-${job}` },
    command: { folder: box.work },
    deadlines: { start_by: now() + DAY, give_up_at: now() + DAY },
    repository: {},
  });
}

/** A run that has marked its tree, and waits for a limit that has ended. */
async function neighbour(box) {
  // Git runs this hook each time that it reads the tree.
  const hook = box.script("../monitor", `echo look >> ${box.root}/looks; exit 1`);
  await sh(box, `git init -q; echo one > a; git add a; git config core.fsmonitor ${hook}`);
  const trees = await markTrees([box.work], { ours: [] });
  const events = [{ type: "trees-left", trees }, { type: "blocked", blocker: LIMIT }];
  return events.reduce((run, event) => advance(run, event, now()).run, fired(box, "neighbour"));
}

for (
  const [who, check, tree, found] of [
    ["a run that goes on", checkNeighbours, "unchanged", "shared"],
    ["a run that goes on", checkNeighbours, "changed", "changed"],
    ["the sender of an alert", findChangedTrees, "unchanged", undefined],
    ["the sender of an alert", findChangedTrees, "changed", "changed"],
  ]
) {
  e2e(`${who} looks once at a tree that is ${tree}, and saves that late`, async (box) => {
    const settings = { paths: box.paths };
    const [own, other] = [fired(box, "own"), await neighbour(box)];
    const db = database(settings);
    saveRun(db, other);
    if (tree === "changed") box.write("mine", "");
    async function looksInPoll() {
      const before = linesOf(box, "../looks").length;
      await check(settings, own);
      return linesOf(box, "../looks").length - before;
    }

    db.exec("PRAGMA query_only = ON");
    assert.ok(await looksInPoll() > 0);
    assert.equal(await looksInPoll(), 0);
    db.exec("PRAGMA query_only = OFF");
    assert.equal(await looksInPoll(), 0);
    const { tree_change, left_trees } = findRun(settings, other.id).live;
    assert.equal(tree_change ? "changed" : left_trees.shared && "shared", found);
    closeDatabase(settings);
  });
}

e2e("a finding that is saved late says nothing of newer marks", async (box) => {
  const event = { type: "trees-shared", marks: "older", runs: ["own"] };
  const { run } = advance(await neighbour(box), event, now());
  assert.equal(run.live.left_trees.shared, undefined);
});
