import assert from "node:assert/strict";
import { closeCircuit, openCircuit } from "../circuit/here.ts";
import { untilState } from "../support/agent.ts";
import { OK, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";
import { jobsHere } from "../support/subcommands.ts";

async function startWaiter(box, label, code, options = []) {
  const waiter = box.start(["--job", label, "--catch-up", ...options, "--", "sh", "-c", code]);
  await untilState(box, "waiting", label);
  return waiter;
}

e2e("a catch-up job waits, skips later firings, and runs once, untimed", async (box) => {
  await openCircuit(box, 86400);
  const waiter = await startWaiter(box, "daily", "echo ran", [
    "--timeout",
    "1s",
    "--expect-every",
    "1m",
  ]);
  box.now += 5 * 3600;
  assertHas((await box.job("daily", "echo twice")).stderr, "reason=already-running");
  await box.run(["tick"]);
  await box.run(["--reset"]);
  const { code, stdout } = await waiter.done;
  assert.deepEqual([code, stdout], [0, "ran\n"]);
  assert.deepEqual(box.titles.filter((title) => !title.startsWith("circuit")), []);
});

e2e("a waiter probes, and so finds the recovery by itself", async (box) => {
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "2";
  box.claude(WEEKLY_LIMIT);
  await box.call();
  const waiter = await startWaiter(box, "daily", "claude -p hi");
  await until(() => box.probes.length > 0);
  box.claude(OK);
  assert.equal((await waiter.done).stdout, "OK\n");
  assertHas(box.alerts[1], "circuit CLOSED");
});

e2e("waiting ends after MAX as a skip, and on a signal with no alert", async (box) => {
  await openCircuit(box, 86400);
  const { code, stdout, stderr } = await box.job("daily", "echo ran", ["--catch-up=1s"]);
  assert.deepEqual([code, stdout], [0, ""]);
  assertHas(stderr, "JOB_SKIPPED job=daily reason=pause");

  const waiter = await startWaiter(box, "daily", "echo ran");
  waiter.kill("SIGTERM");
  assert.equal((await waiter.done).signal, "SIGTERM");
  await closeCircuit(box);
  assert.equal((await box.job("daily", "echo ran")).stdout, "ran\n");
  assert.equal(box.alerts.length, 2);
});

e2e("a waiter that went first and met the limit again keeps the next one waiting", async (box) => {
  await openCircuit(box, 86400);
  const waiters = [];
  for (const label of ["a", "b"]) waiters.push(await startWaiter(box, label, "claude -p hi"));
  box.claude(WEEKLY_LIMIT);
  await closeCircuit(box);
  await Promise.race(waiters.map(({ done }) => done));
  assert.deepEqual((await jobsHere(box)).map(({ state }) => state).sort(), ["idle", "waiting"]);
  assert.equal(box.calls.length, 1);

  box.claude(OK);
  await closeCircuit(box);
  const codes = await Promise.all(waiters.map(async ({ done }) => (await done).code));
  assert.deepEqual(codes.sort(), [0, 1]);
});

e2e("a run that had begun when the limit hit is repeated only with --retry", async (box) => {
  box.claude(WEEKLY_LIMIT);
  assert.equal((await box.job("once", "claude -p hi", ["--catch-up"])).code, 1);
  await closeCircuit(box);

  const waiter = await startWaiter(box, "again", "echo began; claude -p hi", ["--retry"]);
  box.claude(OK);
  await closeCircuit(box);
  const { code, stdout } = await waiter.done;
  assert.deepEqual([code, stdout], [0, `began\n${WEEKLY_LIMIT.stdout}began\nOK\n`]);
});

e2e("a degraded job that is resumed while it waits runs, and does not explain", async (box) => {
  const options = ["--degrade-after", "1"];
  await box.job("j", "false", options);
  await openCircuit(box, 86400);
  const waiter = await startWaiter(box, "j", "echo ran", options);
  await box.run(["resume", "j"]);
  await closeCircuit(box);
  assert.deepEqual([(await waiter.done).stdout, box.probes], ["ran\n", []]);
});
