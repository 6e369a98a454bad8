import assert from "node:assert/strict";
import { statOf } from "../../lib/base/files.ts";
import { treeMark } from "../../lib/git/leftovers.ts";
import { changesSince, markTree } from "../../lib/git/tree_mark.ts";
import { fileIdentity } from "../../lib/process/output_files.ts";
import { changeIn, markTrees } from "../../lib/run/work_trees.ts";
import { e2e } from "../support/sandbox.ts";

const REPOSITORY = `git init -q -b nightly; git config user.name T; git config user.email t@t
  echo one > kept; echo ignored > .gitignore; git add .; git commit -qm first
  echo half > half; echo > log; echo > ASK.md`;

e2e("each change to a work tree is named, and only those", async (box) => {
  const cases = {
    "git branch other; git tag v1; touch half ignored; echo >> log; echo >> ASK.md": [],
    "git checkout -qb main": [/^it was on nightly, and is now on main$/],
    "git checkout -q --detach": [/now on the detached commit/],
    "git commit -q --allow-empty -m mine": [/^the commit was \w+, and is now \w+$/],
    "echo mine > 新; echo two > kept": [/^changed: kept$/, /^changed: 新$/],
    "echo full > half": [/^changed: half$/],
    "git add half": [/^changed: half$/],
    "rm half": [/^no longer has the run's change: half$/],
    "git bisect start": [/bisect/],
  };
  for (const [index, [code, expected]] of Object.entries(cases).entries()) {
    const root = box.path(`${index}`);
    await box.shell(`mkdir ${root}; cd ${root}; ${REPOSITORY}`);
    const unwatched = { paths: [`${root}/ASK.md`], outputs: [] };
    const mark = await markTree(root, unwatched);
    await box.shell(code, { cwd: root });
    // A job that writes there may fire for the first time during the wait.
    const changes = await changesSince(mark, {
      ...unwatched,
      outputs: [fileIdentity(statOf(`${root}/log`))],
    });
    assert.equal(changes.length, expected.length, `${code}: ${changes}`);
    changes.forEach((change, at) => assert.match(change, expected[at]));
  }
});

e2e("a tree that cannot be read any more counts as changed, for its own run", async (box) => {
  await box.shell(REPOSITORY);
  const left = await markTrees([box.work], { ours: [] });
  for (const damage of ["echo > .git/HEAD", "rm -rf .git"]) {
    await box.shell(damage);
    assert.match((await changeIn(box, left)).changes[0], /cannot be checked/);
    assert.equal(await changeIn(box, left, { ifReadable: true }), undefined);
  }
});

e2e("a change to the last of very many files is seen, and the mark stays small", async (box) => {
  await box.shell(`${REPOSITORY}; for n in $(seq 1000 1300); do echo > z$n; done`);
  const unwatched = { paths: [], outputs: [] };
  const mark = await markTree(box.work, unwatched);
  box.write("z1300", "mine");
  assert.deepEqual(await changesSince(mark, unwatched), ["changed: other files"]);
  assert.equal(mark.work.files.length, 201);
});

e2e("work in the main checkout does not change a linked work tree", async (box) => {
  await box.shell(`${REPOSITORY}; git worktree add -q ../linked`);
  const before = await treeMark(`${box.root}/linked`, []);
  await box.shell("git add .; git commit -qm mine; echo more > half; git stash -q");
  assert.equal(await treeMark(`${box.root}/linked`, []), before);
});
