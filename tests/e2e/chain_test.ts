// A job that another starts with `run` meets a limit like any other job.

import assert from "node:assert/strict";
import { sleep } from "../../lib/base/clock.ts";
import { fakeCrontab } from "../schedule/fakes.ts";
import { alreadyScheduled } from "../schedule/here.ts";
import { jobsOf, untilState } from "../support/agent.ts";
import { killRun } from "../support/in_process.ts";
import { conversations, endLimit, jobTitles, meetLimit, useClock } from "../support/limit.ts";
import { HOUR } from "../support/replies.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";

const THEN = ["--then", "claude-quota-guard run next"];

/** Starts the job `first`, whose --then runs `next` into a limit. */
async function startFirst(box, { options = [], env } = {}) {
  fakeCrontab(box);
  const config = `webhook_url = "${box.env.CLAUDE_GUARD_WEBHOOK_URL}"\nprobe_seconds = 0\n`;
  box.write(box.configFile, config, 0o600);
  const flags = ["--every", "1d", "--catch-up"];
  await alreadyScheduled(box, "cron", { label: "next", flags, command: ["claude", "-p", "hi"] });
  meetLimit(box);
  return box.start(["--job", "first", ...options, ...THEN, "--", "true"], { env });
}

/** Gives the first job once `next` waits. */
async function startChain(box, how) {
  const first = await startFirst(box, how);
  await untilState(box, "waiting", "next");
  return first;
}

async function jobNamed(box, name) {
  return (await jobsOf(box)).find(({ label }) => label === name);
}

async function killNext(box, first) {
  await killRun(box, "next");
  await first.done;
}

e2e("the next job's wait does not count towards the first one's --timeout", async (box) => {
  const clock = useClock(box);
  const first = await startChain(box, { options: ["--timeout", "1h"] });
  clock.advance(2 * HOUR);
  // The first job looks at the clock once a second. If it is slower, this only proves less.
  await sleep(1.5);
  await endLimit(box);
  await clock.during(first.done);
  assert.deepEqual([conversations(box), jobTitles(box)], ["aa", []]);
});

e2e("the next job does not stand in line behind the first, which waits for it", async (box) => {
  const clock = useClock(box);
  // The first job has lost two hours, which a later job in its folder would let it make up.
  await box.run(["--open", `${5 * HOUR}`, "stop"]);
  const first = await startFirst(box, { options: ["--catch-up=5h"] });
  await untilState(box, "waiting", "first");
  clock.advance(2 * HOUR);
  await box.run(["--reset"]);
  await clock.during(untilState(box, "waiting", "next"));
  await endLimit(box);
  await clock.during(first.done);
  assert.equal(conversations(box), "aa");
});

e2e("tick restarts the next job if a scheduler had fired the first", async (box) => {
  await killNext(box, await startChain(box));
  await endLimit(box);
  await box.run(["tick"]);
  await until(async () => (await jobNamed(box, "next")).last_result === "ok");
  assert.equal(conversations(box), "aa");
});

e2e("a chain that a person started is not restarted, and its alert says why", async (box) => {
  await killNext(box, await startChain(box, { env: { CLAUDE_GUARD_BY_HAND: "1" } }));
  await endLimit(box);
  await box.run(["tick"]);
  await until(() => jobTitles(box).includes("job next was ENDED while it waited for Claude"));
  assertHas(box.alerts.join("\n"), "since it was started by hand");
});

e2e("stop ends a chain for good", async (box) => {
  const first = await startChain(box);
  await box.run(["stop", "first"]);
  await first.done;
  assert.equal((await jobNamed(box, "next")).last_result, "stopped");
});
