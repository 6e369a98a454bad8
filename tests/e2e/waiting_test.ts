import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { fakeCrontab } from "../schedule/fakes.ts";
import { AGENT, jobsOf, untilState, waitingCount } from "../support/agent.ts";
import { endLimit, meetLimit, useFastClock } from "../support/limit.ts";
import { HOUR, OK } from "../support/replies.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";
import { untilRunsEnd } from "../support/stored_runs.ts";

const WAIT = { env: { CLAUDE_GUARD_WAIT_SECONDS: "600" } };

const steps = (box) => box.read("steps").trim().split("\n");

async function startPaused(box, options, command) {
  meetLimit(box);
  const job = box.start(["--job", "j", "--catch-up", ...options, "--", ...command]);
  await untilState(box, "waiting");
  return job;
}

e2e("calls that would be refused wait, and go in the order in which they came", async (box) => {
  await box.run(["--open", "86400", "pause"]);
  const calls = [];
  for (const prompt of ["first", "second"]) {
    calls.push(box.start(["-p", prompt], WAIT));
    await until(async () => await waitingCount(box) === calls.length);
  }
  assertHas((await box.run(["status"])).stdout, "a call waits for pause", "(2 calls)");
  await box.run(["--reset"]);
  for (const { done } of calls) {
    assert.deepEqual([(await done).code, (await done).stdout], [0, "OK\n"]);
  }
  assert.deepEqual(box.calls.map(({ args }) => args[1]), ["first", "second"]);
});

e2e("a waiting call is refused when its time is up, and dies by a signal", async (box) => {
  await box.run(["--open", "86400", "pause"]);
  const late = await box.call([], { env: { CLAUDE_GUARD_WAIT_SECONDS: "1" } });
  assert.deepEqual([late.code, late.stdout], [75, ""]);
  const call = box.start(["-p", "hi"], WAIT);
  await until(async () => await waitingCount(box) === 1);
  call.kill("SIGINT");
  assert.deepEqual([(await call.done).signal, box.calls], ["SIGINT", []]);
});

e2e("a pause is no timeout and no hang, and its cost counts once", async (box) => {
  // In real time, with room for a busy machine to do the work before and after the pause.
  const job = await startPaused(box, ["--timeout", "8s"], ["sh", "-c", "claude -p hi; echo next"]);
  assertHas((await box.run(["status"])).stdout, "job j waits after 1 step", "quota-message");
  await box.run(["tick"], {
    env: { CLAUDE_GUARD_NOW: `${box.now + 2 * HOUR}`, CLAUDE_GUARD_PROBE_SECONDS: "0" },
  });
  await box.shell("sleep 8");
  await endLimit(box);
  assert.deepEqual([(await job.done).code, (await job.done).stdout], [0, "Done\nnext\n"]);
  const [{ last_result, cost_usd }] = await jobsOf(box);
  assert.deepEqual([last_result, cost_usd, new Set(steps(box)).size], ["ok", 2, 1]);
  assert.deepEqual(box.titles.filter((title) => !title.startsWith("circuit")), []);
});

e2e("a call below an agent does not wait", async (box) => {
  box.claude(
    `[ "$2" = inner ] && exec echo OK; "$CLAUDE" --open 60 pause; claude -p inner; echo "inner $?"`,
  );
  assert.equal((await box.job("j", "claude -p outer", ["--catch-up"])).stdout, "inner 75\n");
});

e2e("after a restart, tick has the scheduler continue a paused agent", async (box) => {
  const crontab = fakeCrontab(box);
  meetLimit(box);
  box.claude(`ps -o ppid= -p $PPID > job-pid; ${AGENT}`, OK);
  const flags = ["--scheduler", "cron", "--cron", "0 3 * * *", "--yes"];
  const env = { CLAUDE_GUARD_NOW: `${box.now}` };
  assert.equal((await box.run(["schedule", "j", ...flags, "--", "claude", "-p", "hi"])).code, 0);
  const line = crontab.text().split("\n").find((line) => line.startsWith("0 3"));
  const job = box.launch(["sh", "-c", line.slice(10)], { env });
  await untilState(box, "waiting");
  Deno.kill(Number(box.read("job-pid")), "SIGKILL");
  await job.done;

  await box.run(["tick"]);
  assert.equal(steps(box).length, 1);
  await endLimit(box);
  await box.run(["tick"]);
  await untilRunsEnd(box);

  assert.equal((await jobsOf(box))[0].last_result, "ok");
  assert.deepEqual([steps(box).length, new Set(steps(box)).size], [2, 1]);
  assert.deepEqual(box.titles.filter((title) => title.startsWith("job")), []);
});

e2e("a script that a restart ended in a pause is told of once, and not repeated", async (box) => {
  const job = await startPaused(box, [], ["sh", "-c", "claude -p hi; echo next"]);
  job.kill("SIGTERM");
  await job.done;
  await endLimit(box);
  for (let i = 0; i < 2; i++) await box.run(["tick"]);
  const told = box.alerts.filter((alert) => alert.includes("job j was ENDED"));
  assert.deepEqual([told.length, steps(box).length], [1, 1]);
  assert.doesNotMatch(box.alerts.find((alert) => alert.includes("CLOSED")), /is now continued/);
  assertHas(told[0], "after 1 step", `--resume ${steps(box)[0]}`);
});

e2e(
  "a run that has waited does not begin while its row would still say that it waits",
  async (box) => {
    using _clock = useFastClock(box);
    await box.run(["--open", "86400", "pause"]);
    const job = box.job("j", "echo work >> steps", ["--catch-up"]);
    await untilState(box, "waiting");
    {
      using writer = new DatabaseSync(box.paths.database, { timeout: 60_000 });
      writer.exec("BEGIN IMMEDIATE");
      Deno.removeSync(box.stateFile);
      await until(() => box.titles.includes("job j waits UNSAVED"));
      assert.equal(box.read("steps"), undefined);
    }
    await job;
    assert.deepEqual([steps(box), (await jobsOf(box))[0].last_result], [["work"], "ok"]);
  },
);
