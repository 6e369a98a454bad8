import assert from "node:assert/strict";
import { leftoversSince, takeSnapshot, treeMark } from "../../lib/git/leftovers.ts";
import { gitConfig, sh } from "../support/repository.ts";
import { e2e } from "../support/sandbox.ts";

/** A pushed repository in which someone has unsaved work of every kind. */
function makeRepo(box) {
  box.write(`${box.home}/.gitconfig`, `${gitConfig()}[init]\ntemplateDir =\n`);
  return sh(
    box,
    `git init -q --bare -b main ../remote; git init -q -b main; git remote add origin ../remote
    for name in kept dirty gone staged; do echo one > $name; done
    git add .; git commit -qm first; git push -qu origin main; git tag v1; git branch side
    for round in 1 2; do echo $round >> kept; git stash -q; done
    echo one > local; git add local; git commit -qm local
    echo two >> dirty; rm gone; echo two >> staged; git add staged; echo three >> staged
    echo one > 'my notes'; git init -q inner; echo one > inner/file`,
  );
}

const UPSTREAM_EDIT = "git clone -q ../remote ../other; " +
  "(cd ../other; echo theirs >> dirty; git commit -qam theirs; git push -q)";

for (
  const [what, code, expected] of [
    ["a deleted untracked file", "rm 'my notes'", /^deleted my notes$/],
    ["a reverted change", "git checkout -q dirty", /^reverted dirty$/],
    ["a restored file", "git checkout -q gone", /^reverted gone$/],
    ["a lost staged version", "git reset -q staged", /^lost the staged version of staged$/],
    ["a dropped stash", "git stash drop -q stash@{1}", /^dropped a stash \(was \w+\)$/],
    ["a deleted branch", "git branch -qD side", /^deleted branch side \(was \w+\)$/],
    ["a deleted tag", "git tag -d v1", /^deleted tag v1 /],
    ["a reset branch", "git reset -q --soft HEAD~", /^reset branch main /],
    ["an edit in a nested repository", "echo two >> inner/file", /^\?\? inner\/$/],
    ["an unfinished operation", "git bisect start", /^an unfinished bisect$/],
    [
      "a change overwritten by a pulled one",
      `${UPSTREAM_EDIT}; git fetch -q; git reset -q --hard origin/main`,
      /reverted dirty/,
    ],
    ["earlier work that is pushed", "echo more >> dirty; git commit -qam all; git push -q", /^$/],
    [
      "earlier commits that are rebased and pushed",
      `${UPSTREAM_EDIT.replace("dirty", "kept")}; git commit -qam all; git pull -qr; git push -q`,
      /^$/,
    ],
    ["a stash that is made and popped", "git stash -q; git stash pop -q --index", /^$/],
  ]
) {
  e2e(`${what} is ${expected.test("") ? "no" : "a"} leftover`, async (box) => {
    await makeRepo(box);
    const before = await takeSnapshot(box.work);
    await sh(box, code);
    assert.match((await leftoversSince(before, [])).join("\n"), expected);
  });
}

e2e("commits left behind on a detached HEAD are a leftover", async (box) => {
  await makeRepo(box);
  await sh(box, "git checkout -q --detach; git commit -q --allow-empty -m loose kept");
  const before = await takeSnapshot(box.work);
  assert.deepEqual(await leftoversSince(before, []), []);
  await sh(box, "git checkout -q main");
  assert.match((await leftoversSince(before, [])).join(), /^left the commits of a detached HEAD/);
});

e2e("the mark changes with the repository, and not with our own files", async (box) => {
  await makeRepo(box);
  const mark = () => treeMark(box.work, [box.path("ASK.md")]);
  const marks = [await mark()];
  await sh(box, "echo question > ASK.md; touch dirty; git fetch -q");
  assert.equal(await mark(), marks[0]);
  for (
    const code of ["echo 3 >> dirty", "git checkout -qb new", "git stash drop -q", "rm -rf .git"]
  ) {
    await sh(box, code);
    marks.push(await mark());
  }
  assert.equal(new Set(marks).size, marks.length);
});
