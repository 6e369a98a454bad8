// What must never gather on a job's branch, and what counts as landed.

import assert from "node:assert/strict";
import { findBase } from "../../lib/worktree/base.ts";
import { gather, setAside } from "../../lib/worktree/work.ts";
import { changedAt, landed, makeRepository, pushFromElsewhere, sh } from "../support/repository.ts";
import { e2e } from "../support/sandbox.ts";
import { jobIn } from "./support.ts";

for (
  const [what, code, complaint] of [
    ["stops ignoring an included file", "echo dist > .gitignore", /commit your \.env/],
    ["stages an included file", "git add -f .env", /commit your \.env/],
    [
      "has an included file in its history",
      "git add -f .env; git commit -qm In; git rm -q --cached .env; git commit -qm Out",
      /commit your \.env/,
    ],
    [
      "leaves the conflict of a squashed merge",
      `git checkout -qb side; echo side > a; git commit -qam Side; git checkout -q guard/deps
      echo ours > a; git commit -qam Ours; git merge --squash side || :`,
      /left a conflict in a/,
    ],
    [
      "commits a pointer to a repository",
      "git clone -q . vendor; git add vendor; git commit -qm Vendor",
      /repository of its own in vendor/,
    ],
  ]
) {
  e2e(`work that ${what} does not land`, async (box) => {
    const job = await jobIn(box);
    await sh(box, "echo key > .env; echo .env > .worktreeinclude");
    await job.work(code);
    await assert.rejects(gather(job.worktree, "Work"), complaint);
    await setAside(job.worktree, "it failed");
    await job.goodRun("test -f .env; echo next > next");
    await job.land();
    assert.deepEqual(await landed(box), { next: "next" });
  });
}

e2e("an included file that is no longer ignored stays off the kept branch", async (box) => {
  const job = await jobIn(box);
  await sh(box, "echo key > .env; echo .env > .worktreeinclude");
  await job.work("echo dist > .gitignore");
  const kept = await setAside(job.worktree, "it failed");
  assert.deepEqual(await changedAt(box, kept), { ".gitignore": "dist" });
});

for (const [what, later] of [["edited", "three"], ["reverted", "one"]]) {
  e2e(`work that was squashed and then ${what} is over`, async (box) => {
    const job = await jobIn(box);
    await job.goodRun("echo two > a; echo two > b");
    await pushFromElsewhere(box, "echo two > a; echo two > b; echo theirs > sub/c");
    await pushFromElsewhere(box, `echo ${later} > a`);
    assert.equal(await job.work("git rev-parse HEAD"), await sh(box, "git rev-parse origin/main"));
  });
}

e2e("work of which the base has only a part stays", async (box) => {
  const job = await jobIn(box);
  await job.goodRun("echo two > a; echo two > b");
  await pushFromElsewhere(box, "echo two > a");
  assert.equal(await job.work("cat b"), "two");
});

e2e("files outside a sparse checkout are kept, and land", async (box) => {
  const job = await jobIn(box);
  await sh(box, "git sparse-checkout set sub");
  await job.work("mkdir far; echo bad > far/bad");
  const kept = await setAside(job.worktree, "it failed");
  await job.goodRun("mkdir -p far; echo good > far/good");
  await job.land();
  assert.deepEqual(await changedAt(box, kept), { "far/bad": "bad" });
  assert.deepEqual(await landed(box), { "far/good": "good" });
});

e2e("a branch of the person's that has the job's name is not taken over", async (box) => {
  const job = await jobIn(box);
  await sh(box, "git checkout -qb guard/deps; echo mine > a; git commit -qam Mine; git switch -");
  await assert.rejects(job.work(":"), /guard\/deps is not this job's/);
  await sh(box, "git branch -m guard/deps mine");
  assert.equal(await job.work("cat a"), "one");
});

e2e("a --base that follows another branch is refused, until it has its own", async (box) => {
  await makeRepository(box);
  await sh(box, "git branch feature origin/main");
  await assert.rejects(findBase(box.work, "feature"), /feature follows origin\/main/);
  await sh(box, "git push -u origin feature");
  assert.equal((await findBase(box.work, "feature")).name, "origin/feature");
});
