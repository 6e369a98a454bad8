// `review`, and setting up and removing a job that has --worktree.

import assert from "node:assert/strict";
import { statOf } from "../../lib/base/files.ts";
import { fakeCrontab } from "../schedule/fakes.ts";
import { alreadyScheduled } from "../schedule/here.ts";
import { schedule } from "../schedule/scheduling.ts";
import { viewOf } from "../support/agent.ts";
import {
  changedAt,
  landed,
  makeRepository,
  ownState,
  pushFromElsewhere,
  sh,
  startOwnWork,
  worktreePath,
} from "../support/repository.ts";
import { assertHas, e2e, EXECUTABLE, until } from "../support/sandbox.ts";
import { refusalOf } from "../support/subcommands.ts";

const fire = (box, code, flags = []) => box.job("deps", code, ["--worktree", ...flags]);
const review = (box, ...args) => box.run(["review", ...args], { cwd: box.home });
const needs = async (box) => (await viewOf(box, "report")).needs_you.map(({ kind }) => kind);

e2e("work needs the person with no alert, and lands once it passes with the base", async (box) => {
  await makeRepository(box);
  await startOwnWork(box);
  const before = await ownState(box);
  await fire(box, "echo good > b", ["--check", "! grep -q broken a"]);
  assert.deepEqual([await needs(box), box.alerts], [["review"], []]);
  assertHas((await review(box)).stdout, "deps has 1 commit on guard/deps, for origin/main");
  assertHas((await review(box, "deps")).stdout, "Work of job deps", "check passed", "+good");
  assertHas((await review(box, "deps", "--accept")).stderr, "Add --yes");

  await pushFromElsewhere(box, "echo broken > a");
  const refused = await review(box, "deps", "--accept", "--yes");
  assertHas(refused.stderr, "its --check failed", "The work stays on guard/deps");
  assert.deepEqual([refused.code, await landed(box)], [1, { a: "broken" }]);

  await pushFromElsewhere(box, "echo mended > a");
  assert.equal((await review(box, "deps", "--accept", "--yes")).code, 0);
  assert.deepEqual([await landed(box), await needs(box)], [{ a: "mended", b: "good" }, []]);
  assert.equal(await ownState(box), before);
});

e2e("a check that was given after the run must pass too", async (box) => {
  fakeCrontab(box);
  await makeRepository(box);
  await fire(box, "echo good > b");
  const flags = ["--every", "1h", "--worktree", "--check", "false"];
  await alreadyScheduled(box, "cron", { label: "deps", flags });
  const { stdout, stderr } = await review(box, "deps", "--accept", "--yes");
  assertHas(stdout + stderr, "has not passed on exactly this", "its --check failed");
  assert.deepEqual(await landed(box), {});
});

e2e("work that came after the preview does not land", async (box) => {
  await makeRepository(box);
  await fire(box, "echo shown > a");
  const answerLate = `import os, pty, subprocess, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], [sys.argv[1], "review", "deps", "--accept"])
seen = b""
while b"[y/N]" not in seen: seen += os.read(terminal, 4096)
subprocess.run([sys.argv[1], "--job", "deps", "--worktree", "--", "sh", "-c", "echo unseen > b"])
os.write(terminal, b"y\\n")
try:
    while data := os.read(terminal, 4096): os.write(1, data)
except OSError: pass`;
  const { stdout } = await box.launch(["python3", "-c", answerLate, EXECUTABLE]).done;
  assertHas(stdout, "deps has more work now");
  assert.deepEqual(await landed(box), {});
});

e2e("discarded work comes back by the command that is printed", async (box) => {
  await makeRepository(box);
  await fire(box, "echo good > b");
  const { stdout } = await review(box, "deps", "--discard", "--yes");
  assert.deepEqual([await changedAt(box, "guard/deps"), await needs(box)], [{}, []]);
  await sh(box, /git -C .*/.exec(stdout)[0]);
  await review(box, "deps", "--accept", "--yes");
  assert.deepEqual(await landed(box), { b: "good" });
});

e2e("a job at work cannot be reviewed, and stop names the branch of its work", async (box) => {
  await makeRepository(box);
  await fire(box, "echo good > b");
  const running = fire(
    box,
    `echo half > a; claude-quota-guard review deps --accept --yes 2> ${box.root}/inside
    echo > ${box.root}/started; exec sleep 600`,
  );
  await until(() => box.read(`${box.root}/started`));
  assertHas(box.read(`${box.root}/inside`), "Only a person may accept");
  assertHas((await review(box, "deps", "--discard", "--yes")).stderr, "deps is at work");

  const [kept] = /guard-kept\S+/.exec((await box.run(["stop", "deps"])).stdout);
  await running;
  assert.deepEqual(await changedAt(box, kept), { a: "half", b: "good" });
  assert.deepEqual([await changedAt(box, "guard/deps"), box.alerts], [{ b: "good" }, []]);
});

e2e("schedule and apply refuse what cannot work", async (box) => {
  fakeCrontab(box);
  const refusal = async (...flags) => {
    const line = ["job", "--every", "1h", ...flags, "--yes", "--scheduler", "cron", "--", "true"];
    const { code, message } = await refusalOf(box, ["schedule", ...line]);
    assert.equal(code, 2);
    return message;
  };
  const refused = await schedule(box, "cron", { flags: ["--every", "1h", "--worktree"] });
  assert.equal(refused.code, 2);
  assertHas(refused.stderr, "not in a git repository");
  assertHas(await refusal("--worktree", "--repo", "."), "drop one");
  assertHas(await refusal("--land"), "--land needs --worktree");
  await sh(box, "git init -q");
  assertHas(await refusal("--worktree"), "has no commit");
  box.write("jobs.toml", '[jobs.deps]\nevery = "1h"\ncommand = "true"\nworktree = true\n');
  const applied = await box.run(["apply", "jobs.toml", "--yes", "--scheduler", "cron"]);
  assertHas(applied.stderr, "[jobs.deps]: Cannot use --worktree", "has no commit");
});

e2e("unschedule and uninstall remove a worktree, and say where its work is", async (box) => {
  fakeCrontab(box);
  await makeRepository(box);
  await box.run(["install", "--yes", "--scheduler", "cron"]);
  const flags = ["--every", "1h", "--worktree"];
  for (const label of ["My deps", "deps"]) {
    await schedule(box, "cron", { label, flags, command: ["sh", "-c", "echo $$ > new"] });
  }
  await box.run(["run", "My deps"]);
  assert.equal((await box.run(["schedule", "deps", "--land", "--yes"])).code, 0);
  await box.run(["run", "deps"]);

  const { stdout } = await box.run(["unschedule", "My deps", "--yes"]);
  const [branch] = /guard\/My-deps\S+/.exec(stdout);
  assert.ok(statOf(worktreePath(box)));
  await box.run(["uninstall", "--yes"]);
  assert.equal(await sh(box, "git worktree list | wc -l | tr -d ' '"), "1");
  assert.equal(await sh(box, "git branch --list 'guard*' --format='%(refname:short)'"), branch);
});
