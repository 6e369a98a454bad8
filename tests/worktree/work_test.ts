import assert from "node:assert/strict";
import { findBase } from "../../lib/worktree/base.ts";
import { Conflict } from "../../lib/worktree/merge.ts";
import { gather, setAside } from "../../lib/worktree/work.ts";
import { changedAt, makeRepository, pushFromElsewhere, sh } from "../support/repository.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { jobIn } from "./support.ts";

const COMMIT = "echo bad > new; git add new; git commit -qm bad";
const CLASH = `git checkout -qb side; echo side > a; git commit -qam side
  git checkout -q guard/deps; echo ours > a; git commit -qam ours; echo bad > new`;

for (
  const [what, code, complaint] of [
    ["switches branch", `git checkout -qb side; ${COMMIT}`, /left the branch guard\/deps/],
    ["leaves a merge unfinished", `${CLASH}; git merge side || :`, /unfinished merge/],
    ["leaves a rebase unfinished", `${CLASH}; git rebase side || :`, /unfinished rebase/],
    ["rewrites good work", `git reset -q --hard HEAD~; ${COMMIT}`, /rewrote commits/],
    ["removes its worktree", `git checkout -q --detach; ${COMMIT}; rm -rf "$PWD"`, /was removed/],
    ["deletes its branch", "echo bad > new; git update-ref -d HEAD", /rewrote commits/],
  ]
) {
  e2e(`work that ${what} is not gathered, and is kept`, async (box) => {
    const job = await jobIn(box);
    await job.goodRun("echo good > b");
    await job.work(code);
    await assert.rejects(gather(job.worktree, "Work"), complaint);
    const kept = await setAside(job.worktree, "it failed");
    assert.equal((await changedAt(box, kept)).new, "bad");
    assert.equal(await job.sh("git status -sb"), "## guard/deps");
    await job.goodRun("echo next > next");
    assert.deepEqual(await changedAt(box, "guard/deps"), { b: "good", next: "next" });
  });
}

e2e("what git cannot keep is moved out, and ignored files stay", async (box) => {
  const job = await jobIn(box);
  await job.work(`git init -q inner; echo nested > inner/file; echo cache > ignored
    echo hidden >> .gitignore; echo concealed > hidden`);
  await assert.rejects(gather(job.worktree, "Work"), /repository of its own in inner\//);
  await setAside(job.worktree, "it failed");
  assert.equal(await job.sh("git status -s --ignored"), "!! ignored");
  assertHas(box.everythingIn(`${job.worktree.path}~kept`), "nested", "concealed");
});

e2e("good work outlasts a deleted worktree and branch, and a stale lock", async (box) => {
  const job = await jobIn(box);
  await job.goodRun("echo good > b");
  await sh(box, "git worktree remove ../trees/deps; git branch -qD guard/deps");
  await job.goodRun("echo next > next");
  await job.sh('touch "$(git rev-parse --git-dir)/index.lock"');
  await job.goodRun("echo last > last");
  assert.deepEqual(await changedAt(box, "guard/deps"), { b: "good", last: "last", next: "next" });
});

e2e("a branch that the person has checked out is left alone", async (box) => {
  const job = await jobIn(box);
  await job.goodRun("echo good > b");
  await sh(box, "git worktree remove ../trees/deps; git checkout -q guard/deps");
  await assert.rejects(job.work(":"), /guard\/deps is checked out in .*work; switch/);
});

e2e(
  "work builds on the base, starts afresh once squashed, and stops at a conflict",
  async (box) => {
    const job = await jobIn(box);
    await job.goodRun("echo good > b");
    await pushFromElsewhere(box, "echo theirs > a");
    assert.equal(await job.work("cat a b"), "theirs\ngood");
    await pushFromElsewhere(box, "echo good > b");
    assert.equal(await job.work("git rev-parse HEAD"), await sh(box, "git rev-parse origin/main"));

    await job.goodRun("echo ours > a");
    await pushFromElsewhere(box, "echo again > a");
    const conflict = await job.work(":").catch((error) => error);
    assert.ok(conflict instanceof Conflict);
    assert.equal(conflict.message, "guard/deps conflicts with origin/main in a");
    await sh(box, `${conflict.fix} || :`);
    await job.sh("echo both > a; git commit -qam mended");
    assert.equal(await job.work("cat a"), "both");
  },
);

e2e("commits that were taken out of the base are not brought back", async (box) => {
  const job = await jobIn(box);
  await pushFromElsewhere(box, "echo secret > leak");
  await job.goodRun("echo good > b");
  await pushFromElsewhere(box, "git reset -q --hard HEAD~");
  const conflict = await job.work(":").catch((error) => error);
  assert.match(conflict.message, /built on commits that origin\/main does not have/);
  await sh(box, conflict.fix);
  await job.goodRun(":");
  assert.deepEqual(await changedAt(box, "guard/deps"), { b: "good" });
});

e2e(".worktreeinclude copies only what the worktree ignores", async (box) => {
  const job = await jobIn(box);
  box.write(".worktreeinclude", "\ufeff.env\r\nprivate\r\n");
  await sh(
    box,
    "echo key > .env; echo key > private; echo private >> .gitignore; echo x > ignored",
  );
  assert.equal(await job.work("git status -s --ignored; cat .env"), "!! .env\nkey");
});

e2e("our commits run the person's hooks and are signed, and keeping needs neither", async (box) => {
  const job = await jobIn(box);
  await sh(
    box,
    `ssh-keygen -q -t ed25519 -N '' -f ../key; git config user.signingKey ${box.root}/key
    git config gpg.format ssh; git config commit.gpgSign true`,
  );
  await job.goodRun("echo good > b");
  await pushFromElsewhere(box, "echo theirs > a");
  const signatures = "for it in HEAD HEAD~; do git cat-file -p $it; done | grep -c ^gpgsig";
  assert.equal(await job.work(signatures), "2");

  box.script(".git/hooks/pre-commit", "echo 'lint says no' >&2; exit 1");
  await job.sh(`echo bad > new; rm ${box.root}/key`);
  await assert.rejects(gather(job.worktree, "Work"), /git commit failed: lint says no/);
  assert.equal((await changedAt(box, await setAside(job.worktree, "it failed"))).new, "bad");
});

for (
  const [what, code, given, expected] of [
    ["the default branch's upstream", "git checkout -qb mine", undefined, /^origin\/main$/],
    [
      "the origin's default",
      "git push -q origin main:dev; git remote set-head origin dev",
      undefined,
      /^origin\/dev$/,
    ],
    ["a local branch", "git branch next", "next", /^next$/],
    ["no such branch", ":", "nope", /no branch "nope"/],
    ["no commit", "rm -rf .git; git init -q", undefined, /has no commit/],
    ["no name", "git config user.name ''", undefined, /Set user.name/],
    [
      "submodules",
      `echo '[submodule "x"]' > .gitmodules; git add .; git commit -qm x; git push -q`,
      undefined,
      /submodules are not supported/,
    ],
  ]
) {
  e2e(`the base, with ${what}`, async (box) => {
    await makeRepository(box);
    await sh(box, code);
    const found = await findBase(box.work, given).then(
      ({ name }) => name,
      ({ message }) => message,
    );
    assert.match(found, expected);
  });
}
