import assert from "node:assert/strict";
import { HOUR, NOW, OK, SESSION_LIMIT, SESSION_RESET } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, until } from "../support/sandbox.ts";

e2e("a waiter follows a clock that is kept in a file, and says when it is asleep", async (box) => {
  const file = box.now = box.write(`${box.home}/.claude/state/now`, `${NOW}\n`);
  box.claude(SESSION_LIMIT);
  await box.call();
  const waiter = box.start(["--job", "daily", "--catch-up", "--", "claude", "-p", "hi"]);
  const alarm = () => Number(box.read(`${file}.${waiter.pid}`));
  await until(() => alarm() > NOW);

  box.write(file, `${NOW + HOUR}`);
  await until(() => alarm() > NOW + HOUR);
  assert.deepEqual([box.calls.length, box.probes.length], [1, 1]);

  box.claude(OK);
  box.write(file, `${SESSION_RESET + HOUR}`);
  assert.equal((await waiter.done).stdout, "OK\n");
  assert.equal(box.read(`${file}.${waiter.pid}`), undefined);
});

e2e("--timeout follows the clock's file", async (box) => {
  const file = box.now = box.write(`${box.home}/.claude/state/now`, `${NOW}`);
  const job = box.job("j", PAUSE, ["--timeout", "10m"]);
  await until(() => box.read("started"));
  box.write(file, `${NOW + HOUR}`);
  assert.deepEqual([(await job).code, box.headlines], [124, ["j failed: timed out after 10m"]]);
});

e2e("a clock's file that holds no time is ignored, with a warning", async (box) => {
  for (const file of [box.write("noon", "noon"), box.path("absent")]) {
    box.now = file;
    const { stdout, stderr } = await box.call();
    assert.equal(stdout, "OK\n");
    assertHas(stderr, "Ignoring CLAUDE_GUARD_NOW");
  }
});
