import assert from "node:assert/strict";
import { commitsSince, markReflog } from "../../lib/git/commits.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

const GIT = `git() { command git -c user.name=T -c user.email=t@example.com "$@"; }
commit() { echo "$1" > "$1"; git add .; git commit -qm "$1"; }; set -e; `;

async function cloned(box) {
  const { code, stderr } = await box.shell(
    `${GIT} git init -qb main ../up; (cd ../up; commit first); git clone -q ../up .; commit earlier`,
  );
  assert.equal(code, 0, stderr);
}

for (
  const [name, code, subjects] of [
    ["nothing made is nothing found", "true", undefined],
    ["commits come oldest first, with no earlier one", "commit a; commit b", ["a", "b"]],
    ["a merging pull adds none", "(cd ../up; commit theirs); git pull -q --no-rebase; commit a", [
      "a",
    ]],
    ["an amended commit counts once", "commit a; git commit -q --amend -m better", ["better"]],
    [
      "a rebased commit counts once, under its new hash",
      "commit a; (cd ../up; commit theirs); git pull -q --rebase",
      ["a"],
    ],
    ["a commit that was reset away is gone", "commit a; commit b; git reset -q --hard HEAD~", [
      "a",
    ]],
    [
      "commits that were squashed by a reset count as one",
      "commit a; commit b; git reset -q --soft HEAD~2; git commit -qm both",
      ["both"],
    ],
    [
      "commits that were squashed by a rebase count as one",
      "commit a; echo more > a; git commit -qa --fixup HEAD; " +
      "GIT_SEQUENCE_EDITOR=: git rebase -qi --autosquash HEAD~2",
      ["a"],
    ],
    [
      "a merge of its own counts",
      "git switch -qc b; commit a; git switch -q main; git merge -q --no-ff -m merged b",
      ["a", "merged"],
    ],
    ["a commit on another branch counts", "git switch -qc b; commit a; git switch -q main", ["a"]],
  ]
) {
  e2e(name, async (box) => {
    await cloned(box);
    const mark = await markReflog(box.work);
    assert.equal((await box.shell(GIT + code)).code, 0);
    const commits = await commitsSince(box.work, mark);
    assert.deepEqual(commits?.map(({ subject }) => subject), subjects);
    const { stdout } = await box.shell("git log --branches --format=%H");
    for (const { hash } of commits ?? []) assertHas(stdout, hash);
  });
}

e2e("a repository's first commit counts, unless it was made while the run waited", async (box) => {
  await box.shell("git init -q");
  const mark = await markReflog(box.work);
  await box.shell(`${GIT} commit a`);
  assert.equal((await commitsSince(box.work, mark)).length, 1);
  assert.equal(await commitsSince(box.work, mark, [[0, Infinity]]), undefined);
});
