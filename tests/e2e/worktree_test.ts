// Jobs with --worktree, from their firing to the landing of their work.

import assert from "node:assert/strict";
import { AGENT, viewOf } from "../support/agent.ts";
import { jobTitles } from "../support/limit.ts";
import { DAY } from "../support/replies.ts";
import {
  changedAt,
  keptBranches,
  landed,
  makeRepository,
  ownState,
  pushFromElsewhere,
  sh,
  startOwnWork,
  worktreePath,
} from "../support/repository.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { jobsHere, needsHere } from "../support/subcommands.ts";

const fire = (box, code, flags = [], options) =>
  box.job("deps", code, ["--worktree", ...flags], options);

e2e("a run lands whole or not at all, and the person's checkout stays as it is", async (box) => {
  await makeRepository(box);
  await startOwnWork(box);
  const before = await ownState(box);
  const flags = ["--land", "--check", "! grep -q broken ../b", "--then", "pwd -P"];
  // As in a git hook.
  const options = { cwd: box.path("sub"), env: { GIT_INDEX_FILE: box.path(".git/index") } };

  const good = await fire(
    box,
    "echo good > c; git commit -qam Own; echo loose > d",
    flags,
    options,
  );
  assert.deepEqual([good.code, good.stdout], [0, `${worktreePath(box)}/sub\n`]);
  const bad = await fire(
    box,
    "echo half > c; git commit -qam Half; echo broken > ../b",
    flags,
    options,
  );
  assert.equal(bad.code, 1);

  const [kept, ...others] = await keptBranches(box);
  const work = { "sub/c": "good", "sub/d": "loose" };
  assert.deepEqual([await landed(box), await changedAt(box, "guard/deps"), others], [
    work,
    work,
    [],
  ]);
  assert.deepEqual(await changedAt(box, kept), { ...work, "sub/c": "half", b: "broken" });
  assert.deepEqual(box.titles, ["job deps FAILED"]);
  assertHas(box.alerts[0], kept);
  assert.equal(await ownState(box), before);
  const [{ commits }] = (await viewOf(box, "report")).jobs;
  assert.deepEqual(commits.map(({ subject }) => subject), ["Own", "Work of job deps"]);

  box.now += 31 * DAY;
  await fire(box, ":");
  assert.deepEqual(await keptBranches(box), []);
});

e2e(
  "each task is gathered or set aside, and the list stays in the person's folder",
  async (box) => {
    await makeRepository(box);
    box.write("TODO.md", "- [ ] first\n- [ ] fails\n- [ ] asks\n- [ ] last\n");
    const code = `echo done > "$CLAUDE_GUARD_TASK"
    case $CLAUDE_GUARD_TASK in fails) exit 1 ;; asks) claude-quota-guard ask "Sure?" ;; esac`;
    await fire(box, code, ["--tasks", "TODO.md", "--land"]);
    assert.equal(box.read("TODO.md"), "- [x] first\n- [ ] fails\n- [ ] asks\n- [x] last\n");
    assertHas(box.read("ASK.md"), "Sure?");
    assert.deepEqual(await landed(box), { first: "done", last: "done" });
    assert.equal(await sh(box, "git log -2 --format=%s guard/deps"), "last\nfirst");
    assert.equal((await keptBranches(box)).length, 2);
  },
);

e2e("a conflict holds the job, and review says how to mend it", async (box) => {
  await makeRepository(box);
  await fire(box, "echo ours > a");
  await pushFromElsewhere(box, "echo theirs > a");
  await fire(box, "touch ran");
  assert.deepEqual(box.titles, ["job deps HELD"]);
  assertHas(box.alerts[0], "guard/deps conflicts with origin/main in a", "review deps");

  const [fix] = /git -C .*/.exec((await box.run(["review", "deps"])).stdout);
  await sh(box, `${fix} || :; cd ${worktreePath(box)}; echo both > a; git commit -qam Mended`);
  await box.run(["resume", "deps"]);
  await fire(box, ":", ["--land"]);
  assert.deepEqual(await landed(box), { a: "both" });
});

e2e("a landing that fails is told once, and needs the person until it works", async (box) => {
  await makeRepository(box);
  const hook = box.script(`${box.root}/remote/hooks/pre-receive`, "echo protected; exit 1");
  const flags = ["--land", "--then", "echo deployed"];
  const runs = [await fire(box, "echo good > a", flags), await fire(box, "echo good > b", flags)];
  assert.deepEqual(runs.map(({ code, stdout }) => [code, stdout]), [[0, ""], [0, ""]]);
  assert.deepEqual(box.titles, ["job deps CANNOT LAND"]);
  assertHas((await box.run(["status"])).stdout, "Needs you", "protected");

  Deno.removeSync(hook);
  await fire(box, ":", flags);
  assert.deepEqual(await landed(box), { a: "good", b: "good" });
  assert.doesNotMatch((await box.run(["status"])).stdout, /protected/);
});

e2e("a failed fetch fails the run before it starts, with no hold", async (box) => {
  await makeRepository(box);
  await sh(box, "mv ../remote ../away");
  const failed = await fire(box, "echo ran", ["--retry", "--retry-delay", "0"]);
  assert.deepEqual([failed.code, failed.stdout], [1, ""]);
  assertHas(failed.stderr, "origin/main could not be fetched", "trying once more");
  await sh(box, "mv ../away ../remote");
  assert.equal((await fire(box, "echo ran")).stdout, "ran\n");
});

e2e("a call in the person's checkout is refused, and ends the run there", async (box) => {
  await makeRepository(box);
  const script = box.script("job.sh", 'cd "$(dirname "$0")"; claude -p Work; touch went-on');
  const { code } = await box.run(["--job", "deps", "--worktree", "--", script]);
  assert.deepEqual([code, box.calls, box.read("went-on")], [1, [], undefined]);
  assert.deepEqual(box.titles, ["job deps FAILED"]);
  assertHas(box.alerts[0], "called claude in your checkout");
  assert.equal((await jobsHere(box))[0].last_result, "failed");
});

e2e("a run that a limit cuts, and that may not wait, has its work set aside", async (box) => {
  await makeRepository(box);
  box.claude(AGENT.replace("[ -f limit ]", "true"));
  await fire(box, "claude -p Work");
  const [kept] = await keptBranches(box);
  assert.deepEqual(jobTitles(box), ["job deps: its work was SET ASIDE"]);
  assertHas(box.alerts.at(-1), kept);
  const [{ command }] = await needsHere(box);
  assert.equal(command, "claude-quota-guard run deps");
});

e2e("a hook that the guard's own git runs is not given the key's command", async (box) => {
  await makeRepository(box);
  box.env.CLAUDE_GUARD_OVERFLOW_KEY_COMMAND = "echo the-key";
  for (const hook of ["pre-commit", "pre-push", "reference-transaction"]) {
    box.script(`.git/hooks/${hook}`, `env >> ${box.root}/seen`);
  }
  await fire(box, "echo good > a", ["--land"]);
  assertHas(box.read(`${box.root}/seen`), "GIT_");
  assert.ok(!box.read(`${box.root}/seen`).includes("the-key"));
});
