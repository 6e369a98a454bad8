import assert from "node:assert/strict";
import { assertHas, e2e } from "../support/sandbox.ts";
import { runHere, viewHere } from "../support/subcommands.ts";

const COMMIT = "git -c user.name=Me -c user.email=me@example.com commit -q --allow-empty -m One";
const added = async (box, cwd) => (await box.shell("git add -A -n", { cwd })).stdout;

e2e("an untracked ASK.md is kept out of git, in any folder and work tree", async (box) => {
  await box.shell(`git init -q; ${COMMIT}; rm -r .git/info; git worktree add -q ../linked`);
  box.write("a [b]/notes", "");
  box.write("a b/ASK.md", "Someone else's");
  for (const cwd of [box.path("a [b]"), `${box.root}/linked`]) {
    await box.run(["ask", "One?"], { cwd });
    await box.run(["ask", "Two?"], { cwd });
  }
  assert.equal(await added(box), "add 'a [b]/notes'\nadd 'a b/ASK.md'\n");
  assert.equal(await added(box, `${box.root}/linked`), "");
  assert.equal(box.read(".git/info/exclude"), "/a \\[b]/ASK.md\n/ASK.md\n");
});

e2e("a tracked ASK.md stays tracked", async (box) => {
  await box.shell(`git init -q; touch ASK.md; git add ASK.md; ${COMMIT}`);
  await runHere(box, ["ask", "One?"]);
  assert.equal(await added(box), "add 'ASK.md'\n");
  assert.doesNotMatch(box.read(".git/info/exclude") ?? "", /ASK/);
});

e2e("questions and replies outlast git clean, and closed ones stay closed", async (box) => {
  const agent = `case $CLAUDE_GUARD_TASK in *replied*) echo "$CLAUDE_GUARD_TASK" ;;
    *) claude-quota-guard ask --choice Keep "Drop it?" > /dev/null ;; esac`;
  const fire = () => box.job("j", agent, ["--tasks", "TODO.md"]);
  const clean = async () => {
    await box.shell("git clean -fdxq");
    assert.equal(box.read("ASK.md"), undefined);
  };
  await box.shell("git init -q; echo '- [ ] one' > TODO.md; git add TODO.md");
  await runHere(box, ["ask", "Closed?"]);
  await fire();
  await runHere(box, ["answer", "1", "Yes"]);
  await clean();
  assert.deepEqual((await viewHere(box, "status")).needs_you.map(({ text }) => text), [
    "j asks: Drop it?",
  ]);

  await box.run(["answer", "2", "Only after\na dump"]);
  assert.match(box.read("ASK.md"), /\n\n- \[x\] .* Drop it\?\n {2}Choice: Keep\n {2}Answer: /);
  await clean();
  assertHas((await fire()).stdout, "replied: Only after\na dump");
  assert.equal(box.alerts.length, 2);
});

e2e(
  "a job keeps an older ASK.md out of git, and writes again one that it cleans away",
  async (box) => {
    await box.shell("git init -q");
    box.write("ASK.md", "- [ ] 2026-12-01 12:00 (j) Drop it?\n");
    assert.equal((await box.job("j", "git add -A -n; git clean -fdxq; ls")).stdout, "");
    assertHas(box.read("ASK.md"), "- [ ] 2026-12-01 12:00 (j) Drop it?\n");
  },
);
