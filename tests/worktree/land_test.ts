import assert from "node:assert/strict";
import { which } from "../../lib/process/programs.ts";
import { discard } from "../../lib/worktree/land.ts";
import { changedAt, landed, pushFromElsewhere, sh } from "../support/repository.ts";
import { e2e } from "../support/sandbox.ts";
import { jobIn } from "./support.ts";

e2e(
  "work is checked again only as it has not passed, even if the base moves meanwhile",
  async (box) => {
    const job = await jobIn(box);
    await job.goodRun("echo good > b");
    assert.equal(await job.land(() => assert.fail("it has passed already")), true);
    assert.equal(await job.land(), false);

    await job.goodRun("echo more > more");
    await pushFromElsewhere(box, "echo theirs > a");
    await assert.rejects(job.land(() => assert.fail("broken")), /broken/);
    const seen = [];
    await job.land(async () => {
      if (seen.push(await job.sh("cat a")) === 1) await pushFromElsewhere(box, "echo later > a");
    });
    assert.deepEqual(seen, ["theirs", "later"]);
    assert.deepEqual(await landed(box), { a: "later", b: "good", more: "more" });
  },
);

e2e("a rejected push leaves the work to land later", async (box) => {
  const job = await jobIn(box);
  await job.goodRun("echo good > b");
  const hook = box.script(`${box.root}/remote/hooks/pre-receive`, "echo protected; exit 1");
  await assert.rejects(job.land(), /push to origin\/main failed: remote: protected/);
  Deno.removeSync(hook);
  await job.land();
  assert.deepEqual(await landed(box), { b: "good" });
});

const REBASE = "git commit -q --allow-empty -m x; git rebase -q --exec false HEAD~ || :";

for (
  const [what, code, refusal] of [
    ["an edit of another file", "echo mine > a"],
    ["another branch checked out", "git checkout -qb mine; echo mine > b"],
    ["an edit of the same file", "echo mine > b; git config merge.autoStash true", /overwritten/],
    ["an ignored file in the way", "echo mine > new; echo new >> .git/info/exclude", /overwritten/],
    ["a rebase of that branch", REBASE, /refusing to fetch/],
  ]
) {
  e2e(`a local base with ${what} is ${refusal ? "left alone" : "brought forward"}`, async (box) => {
    const job = await jobIn(box, { local: true });
    await job.goodRun("echo good > b; echo good > new");
    await sh(box, code);
    const edits = () => sh(box, "git diff; git stash list; grep -l mine a b new || :");
    const before = await edits();
    if (refusal) await assert.rejects(job.land(), refusal);
    else await job.land();
    assert.deepEqual(await changedAt(box, "main"), refusal ? {} : { b: "good", new: "good" });
    assert.equal(await edits(), before);
  });
}

e2e("discarded work is kept, and does not come back", async (box) => {
  const job = await jobIn(box);
  await job.goodRun("echo good > b");
  const kept = await discard(job.worktree, await job.base());
  assert.deepEqual(await changedAt(box, kept), { b: "good" });
  assert.equal(await job.work("cat b"), "one");
});

e2e("a file in LFS lands as a pointer, with its content", async (box) => {
  const job = await jobIn(box);
  await sh(
    box,
    `git remote set-url origin file://${box.root}/remote; git lfs install --local
    git lfs track '*.bin'; echo large > old.bin; git add .; git commit -qm lfs; git push -q`,
  );
  await job.goodRun("cp old.bin new.bin; echo larger >> new.bin");
  await job.land();
  assert.match((await landed(box))["new.bin"], /^version https:\/\/git-lfs/);
  assert.match(box.everythingIn(`${box.root}/remote/lfs/objects`), /large\nlarger/);
}, { ignore: !which("git-lfs") });
