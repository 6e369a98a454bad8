// What a person is told of a job's worktree stays true between its runs, and after a cut.

import assert from "node:assert/strict";
import { fakeCrontab } from "../schedule/fakes.ts";
import { alreadyScheduled } from "../schedule/here.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AGENT, untilState } from "../support/agent.ts";
import { killRun } from "../support/in_process.ts";
import { useClock } from "../support/limit.ts";
import { DAY, OK } from "../support/replies.ts";
import {
  changedAt,
  keptBranches,
  landed,
  makeRepository,
  pushFromElsewhere,
  sh,
} from "../support/repository.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { needsHere } from "../support/subcommands.ts";

const fire = (box, code, flags = []) => box.job("deps", code, ["--worktree", ...flags]);
const needs = async (box) => (await needsHere(box)).map(({ kind }) => kind);

async function limitedRepository(box) {
  await makeRepository(box);
  box.claude(AGENT.replace("[ -f limit ]", "true"), OK);
}

/** Starts a call in a worktree, which a limit cuts short. */
async function startWaitingRun(box) {
  await limitedRepository(box);
  const call = ["claude", "-p", "Work"];
  const job = box.start(["--job", "deps", "--worktree", "--catch-up", "--", ...call]);
  await untilState(box, "waiting");
  return job;
}

e2e("the watchdog sees a merged pull request, and removes old kept work", async (box) => {
  await makeRepository(box);
  await fire(box, "echo bad > a; exit 1");
  await fire(box, "echo good > b");
  await pushFromElsewhere(box, "echo good > b");
  box.now += 31 * DAY;
  assert.ok((await needs(box)).includes("review"));
  await box.run(["tick"]);
  assert.ok(!(await needs(box)).includes("review"));
  assert.deepEqual(await keptBranches(box), []);
});

e2e(
  "the tasks that a killed run had finished wait for review, and the rest are named",
  async (box) => {
    await makeRepository(box);
    box.write("TODO.md", "- [ ] done\n- [ ] fails\n- [ ] dies\n");
    const code = `echo x > "$CLAUDE_GUARD_TASK"
    case $CLAUDE_GUARD_TASK in fails) exit 1 ;; dies) kill -9 $PPID ;; esac`;
    await box.run(["tick"]);
    await fire(box, code, ["--tasks", "TODO.md"]);
    await box.run(["tick"]);
    assert.ok((await needs(box)).includes("review"));
    const { stdout } = await box.run(["review", "deps"]);
    const [, kept] = /(guard-kept\S+) \(the task "fails" did not end well/.exec(stdout);
    assert.deepEqual(await changedAt(box, kept), { done: "x", fails: "x" });
    assertHas((await box.run(["review", "deps", "--discard", "--yes"])).stdout, "stay ticked");
  },
);

e2e("work does not land on the word of a check that it never passed", async (box) => {
  await makeRepository(box);
  await fire(box, "echo good > b", ["--check", "true"]);
  await fire(box, ":", ["--check", "false"]);
  const { stdout, stderr } = await box.run(["review", "deps", "--accept", "--yes"]);
  assertHas(stdout + stderr, "has not passed on exactly this", "its --check failed");
  box.write("TODO.md", "- [x] done\n");
  await fire(box, ":", ["--check", "exit 2", "--land", "--tasks", "TODO.md"]);
  assert.deepEqual(await landed(box), {});
});

e2e("review lands on the --base that was given after the run", async (box) => {
  fakeCrontab(box);
  await makeRepository(box);
  await sh(box, "git push -q origin main:next");
  await fire(box, "echo good > b");
  const flags = ["--every", "1h", "--worktree", "--base", "next"];
  await alreadyScheduled(box, "cron", { label: "deps", flags });
  await box.run(["review", "deps", "--accept", "--yes"]);
  assert.deepEqual([await landed(box), await changedAt(box, "origin/next")], [{}, { b: "good" }]);
});

e2e(
  "the discarded work of a job that fires once comes back after the job has gone",
  async (box) => {
    fakeCrontab(box);
    await makeRepository(box);
    const flags = ["--at", "23:00", "--worktree"];
    await schedule(box, "cron", { label: "deps", flags, command: ["sh", "-c", "echo good > b"] });
    await box.run(["run", "deps"]);
    const { stdout } = await box.run(["review", "deps", "--discard", "--yes"]);
    await box.run(["tick"]);
    await sh(box, /git -C .*/.exec(stdout)[0]);
    assert.equal(box.read("b"), "good\n");
  },
);

e2e("no one is told to continue by hand in a worktree, at a limit or by stop", async (box) => {
  await limitedRepository(box);
  const cut = await fire(box, "claude -p Work");
  await box.run(["--reset"]);
  const waiting = fire(box, "claude -p Work", ["--catch-up"]);
  await untilState(box, "waiting");
  const stopped = await box.run(["stop", "deps"]);
  await waiting;
  assertHas(box.alerts[0], "work that is not continued is set aside");
  assertHas(stopped.stdout, "guard-kept/deps/");
  assert.doesNotMatch([cut.stderr, stopped.stdout, ...box.alerts].join("\n"), /by hand/);
});

e2e("a run that gives up has its branch named, and is not to be continued", async (box) => {
  await limitedRepository(box);
  const clock = useClock(box);
  const waiting = fire(box, "claude -p Work", ["--catch-up", "--give-up-after", "1d"]);
  await untilState(box, "waiting");
  await box.run(["pause"]);
  clock.advance(2 * DAY);
  await clock.during(waiting);
  const [kept] = await keptBranches(box);
  assertHas(box.alerts.join("\n"), "GAVE UP", kept);
  assert.doesNotMatch(box.alerts.join("\n"), /continue it by hand/);
});

e2e("what --then commits waits for review, and is set aside if it fails", async (box) => {
  await makeRepository(box);
  const commit = (text) => `echo ${text} > b; git commit -qam Then`;
  await fire(box, "echo good > a", ["--land", "--then", `${commit("half")}; exit 1`]);
  const [kept] = await keptBranches(box);
  assertHas(box.alerts[0], "--then command failed", kept);
  assert.deepEqual(await changedAt(box, kept), { a: "good", b: "half" });

  await fire(box, ":", ["--land", "--then", commit("whole")]);
  assert.deepEqual([await landed(box), await needs(box)], [{ a: "good" }, ["review"]]);
  assert.deepEqual(await changedAt(box, "guard/deps"), { a: "good", b: "whole" });
});

e2e("review finds the work of a parked run whose job has lost its --worktree", async (box) => {
  const job = await startWaitingRun(box);
  await killRun(box, "deps");
  await job.done;
  await box.run(["--reset"]);
  await box.job("deps", ":");
  const [kept] = /guard-kept\S+/.exec((await box.run(["review", "deps"])).stdout);
  assert.deepEqual(Object.keys(await changedAt(box, kept)), ["steps"]);
});

e2e("a job that moves to another repository says where its earlier work is", async (box) => {
  await makeRepository(box);
  await fire(box, "echo good > b");
  await sh(
    box,
    `git worktree add -q ../linked; git clone -q ../remote ../second; cd ../second
    git config user.name Test; git config user.email test@example.com`,
  );
  for (const folder of ["linked", "second"]) {
    await box.job("deps", ":", ["--worktree"], { cwd: `${box.root}/${folder}` });
  }
  assert.deepEqual(box.titles, ["job deps: its work was LEFT BEHIND"]);
  assertHas(box.alerts[0], `${box.root}/linked`, "guard/deps");
});

e2e(
  "putting back an adopted entry removes its worktree, and says where its work is",
  async (box) => {
    fakeCrontab(box);
    await makeRepository(box);
    await sh(box, `echo "0 2 * * * cd $PWD && claude -p Work" | crontab -`);
    await box.run(["adopt", "--yes"]);
    await box.job("work", "echo good > b", ["--worktree"]);
    const { stdout } = await box.run(["adopt", "--undo", "--yes"]);
    assertHas(stdout, "has not landed is kept", "guard/work");
    assert.equal((await sh(box, "git worktree list")).split("\n").length, 1);
    assert.deepEqual(await changedAt(box, "guard/work"), { b: "good" });
  },
);

e2e("what a check writes does not land, and is kept", async (box) => {
  await makeRepository(box);
  const check = "git diff --cached --quiet && echo report > coverage && echo touched >> b";
  const flags = ["--land", "--check", check, "--then", "git status -s; ls"];
  const { stdout } = await fire(box, "echo two > a; echo new > new; rm sub/c", flags);
  const work = { a: "two", new: "new", "sub/c": "" };
  assert.deepEqual([await landed(box), stdout, box.alerts], [work, "a\nb\nnew\nsub\n", []]);
  const [kept] = await keptBranches(box);
  assert.deepEqual(await changedAt(box, kept), { ...work, b: "one,touched", coverage: "report" });
});

e2e("a job that fires once keeps a result that git ignores, and says where", async (box) => {
  fakeCrontab(box);
  await makeRepository(box);
  await sh(box, "echo key > .env; echo .env > .worktreeinclude");
  const flags = ["--at", "23:00", "--worktree"];
  const command = ["sh", "-c", "mkdir ignored; echo result > ignored/report"];
  await schedule(box, "cron", { label: "deps", flags, command });
  box.write(box.configFile, `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"\n`, 0o600);
  await box.run(["run", "deps"]);
  await box.run(["tick"]);
  const [, folder] = /They are now in ~(\S+)/.exec(box.alerts.join("\n"));
  assert.equal(box.everythingIn(box.home + folder), "result\n");
  assert.equal((await sh(box, "git worktree list")).split("\n").length, 1);
});

e2e(
  "a --then that is killed while it waits is not blamed, and has its branch named",
  async (box) => {
    await limitedRepository(box);
    const options = ["--worktree", "--catch-up", "--then", "claude -p Work"];
    const job = box.start(["--job", "deps", ...options, "--", "sh", "-c", "echo good > a"]);
    await untilState(box, "waiting");
    await killRun(box, "deps");
    await job.done;
    await box.run(["tick"]);
    const alert = box.alerts.find((text) => text.includes("--then"));
    assertHas(alert, "was cut short", (await keptBranches(box))[0]);
    assert.doesNotMatch(alert, /fix that command/);
  },
);

e2e("the alert of a run whose job was removed says where its work is", async (box) => {
  const job = await startWaitingRun(box);
  await box.run(["unschedule", "deps", "--yes"]);
  await killRun(box, "deps");
  await job.done;
  await box.run(["--reset"]);
  await box.run(["tick"]);
  assertHas(box.alerts.at(-1), "Its job has been removed", "/worktrees/deps");
  assert.doesNotMatch(box.alerts.at(-1), /guard (review|run)/);
});
