import assert from "node:assert/strict";
import { runCheck } from "../../lib/job/attempts/check.ts";
import { jobsOf } from "../support/agent.ts";
import { useClock } from "../support/limit.ts";
import { WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, until } from "../support/sandbox.ts";

const THEN = ["--then", "echo then"];

e2e("a check runs in the job's folder, between a good command and --then", async (box) => {
  const options = ["--check", "pwd", ...THEN];
  assert.equal(
    (await box.job("j", "cd /; echo work", options)).stdout,
    `work\n${box.work}\nthen\n`,
  );
  assert.equal((await box.job("j", "exit 3", options)).stdout, "");
});

e2e("a check that fails has failed the run, and the alert has its last output", async (box) => {
  const check = "echo '2 tests failed' >&2; exit 4";
  const { code, stdout } = await box.job("j", "claude -p hi >&2", ["--check", check, ...THEN]);
  assert.deepEqual([code, stdout, box.titles], [4, "", ["job j FAILED"]]);
  assertHas(box.alerts[0], "its --check failed: exit 4", "2 tests failed");
  await box.job("j", "true", ["--check", "true"]);
  assert.equal(box.titles.at(-1), "job j RECOVERED");
});

e2e("a check that cannot start is a failure, and an empty one is a mistake", async (box) => {
  assert.equal((await box.job("j", "true", ["--check", "no-such-program"])).code, 127);
  assertHas(box.alerts[0], "its --check could not start", "no-such-program");
  const { code, stdout, stderr } = await box.job("k", "echo work", ["--check", " "]);
  assert.deepEqual([code, stdout], [2, ""]);
  assertHas(stderr, "npm test");
});

e2e("a check has only what the command has left of --timeout", async (box) => {
  const clock = useClock(box);
  const options = ["--timeout", "30m", "--check", "touch checking; exec sleep 600"];
  const running = box.job("j", PAUSE, options);
  await until(() => box.read("started"));
  clock.advance(20 * 60);
  box.write("go", "");
  await until(() => box.read("checking") !== undefined);
  clock.advance(20 * 60);
  assert.equal((await running).code, 124);
  assertHas(box.alerts[0], "timed out after 30m, in its --check");
});

e2e("a limit that a check's own call meets defers the run", async (box) => {
  box.claude(WEEKLY_LIMIT);
  await box.job("j", "true", ["--check", "claude -p review"]);
  const [{ last_result, streak }] = await jobsOf(box);
  assert.deepEqual([last_result, streak], ["deferred", 0]);
});

e2e("a task whose check fails stays open, and its next try alone is told why", async (box) => {
  box.write("TODO.md", "- [ ] bad\n- [ ] good\n");
  const check = `case $CLAUDE_GUARD_TASK in
    *missing*) ;; bad*) printf 'a semicolon is missing, password=hunter2hunter2'; exit 1 ;; esac`;
  const fire = () =>
    box.job("j", `printf '<%s>' "$CLAUDE_GUARD_TASK" >> seen`, [
      "--tasks",
      "TODO.md",
      "--check",
      check,
    ]);
  await fire();
  assert.deepEqual([box.read("TODO.md"), box.read("seen")], [
    "- [ ] bad\n- [x] good\n",
    "<bad><good>",
  ]);
  box.write("seen", "");
  await fire();
  assert.match(
    box.read("seen"),
    /^<bad\n\n.*check.*:\na semicolon is missing, password=\[redacted\]>$/,
  );
  assert.equal(box.read("TODO.md"), "- [x] bad\n- [x] good\n");

  box.write("TODO.md", "- [ ] bad\n");
  box.write("seen", "");
  await fire();
  assert.equal(box.read("seen"), "<bad>");
});

e2e("a check outside a run says why it failed, in the folder that it is given", async (box) => {
  box.write("sub/here", "");
  assert.equal(await runCheck("test -f here", { folder: box.path("sub") }), undefined);
  assert.equal(await runCheck("test -f here", { folder: box.work }), "its --check failed: exit 1");
  assert.ok(await runCheck("true", { folder: box.path("gone") }));
});
