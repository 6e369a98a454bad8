import assert from "node:assert/strict";
import { tick as watch } from "../../lib/tick/watchdog.ts";
import { inProcess } from "../support/in_process.ts";
import { DAY, HOUR, LOGGED_OUT, NOW, OK, SESSION_LIMIT, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, repeat, untilCommandRuns } from "../support/sandbox.ts";
import { jobsHere, runHere } from "../support/subcommands.ts";

const tick = (box) => box.run(["tick"]);

/** Lets time pass with the machine awake. */
async function tickFor(box, seconds) {
  await repeat(seconds / 900, () => (box.now += 900, inProcess(box, watch)));
}

e2e("it prints nothing when all is well, and pings the heartbeat", async (box) => {
  box.env.CLAUDE_GUARD_HEARTBEAT_URL = `${box.webhook.origin}/ping/check-id`;
  await box.job("j", "claude -p hi");
  const { code, stdout, stderr } = await tick(box);
  assert.deepEqual([code, stdout, stderr], [0, "", ""]);
  const pings = box.webhook.requests.map(({ method, url }) => `${method} ${url.pathname}`);
  assert.deepEqual(pings, ["POST /ping/check-id"]);
});

e2e("while alerts are stuck, the heartbeat reports a failure", async (box) => {
  box.env.CLAUDE_GUARD_HEARTBEAT_URL = `${box.webhook.origin}/ping/check-id`;
  box.webhook.answer = ({ url }) => new Response("", { status: /ping/.test(url) ? 200 : 500 });
  await box.run(["ask", "Why?"]);
  await tick(box);
  assert.equal(box.webhook.requests.at(-1).url.pathname, "/ping/check-id/fail");
});

e2e("it runs due probes, only where it has the credential", async (box) => {
  box.claude(WEEKLY_LIMIT);
  await box.call([], { env: { CLAUDE_CONFIG_DIR: `${box.home}/work` } });
  await box.call([], { env: { ANTHROPIC_API_KEY: "not-in-the-tick" } });
  box.claude(OK, `[ "$CLAUDE_CONFIG_DIR" = ${box.home}/work ]`);
  await tick(box);
  assert.equal(box.probes.length, 0);
  box.now += 900;
  await tick(box);
  const { circuits } = await box.status();
  assert.deepEqual([box.probes.length, circuits.length], [1, 1]);
  assertHas(circuits[0].account_name, "API key");
});

e2e("it tells the end of a limit that no call has come to see", async (box) => {
  box.claude(SESSION_LIMIT);
  await box.call();
  box.claude(OK);
  box.now += 4 * HOUR;
  await repeat(2, () => tick(box));
  assert.deepEqual([box.titles[1], box.probes.length], [
    "circuit CLOSED (reason=quota-message)",
    1,
  ]);
});

e2e("a new RED is told once, again each day, and anew after it has been mended", async (box) => {
  await box.run(["--open", "30d", "holiday"]);
  box.write(box.configFile, "colour = 1", 0o600);
  for (const [seconds, alerts] of [[0, 2], [DAY - 1, 2], [1, 3], [300, 3]]) {
    box.now += seconds;
    await inProcess(box, watch);
    assert.equal(box.alerts.length, alerts);
  }
  assertHas(box.alerts[2], "health RED, still", "colour");
  for (const text of ["", "colour = 1"]) {
    await (box.write(box.configFile, text, 0o600), inProcess(box, watch));
  }
  assert.equal(box.alerts.length, 4);
});

e2e(
  "it does not repeat what a job or circuit told, nor staleness that one explains",
  async (box) => {
    await box.call();
    await box.job("j", "false");
    box.now += 2 * DAY;
    box.claude(LOGGED_OUT);
    await box.call();
    await repeat(2, () => tickFor(box, 900));
    assert.deepEqual(box.titles, ["job j FAILED", "circuit OPEN (reason=auth)"]);
  },
);

e2e("a day with no success is told, with the hours", async (box) => {
  await box.call();
  box.now += 25 * HOUR;
  await tick(box);
  await inProcess(box, watch);
  assert.deepEqual(box.titles, ["health WARN: no successful call for 25 hours"]);
});

e2e("it notices a hung run, once", async (box) => {
  const job = box.start(["--job", "j", "--expect-every", "5m", "--", "sh", "-c", PAUSE]);
  await untilCommandRuns(box);
  await tickFor(box, HOUR);
  assert.deepEqual(box.titles, []);
  await tickFor(box, 900);
  box.now += 900;
  await tick(box);
  assert.deepEqual(box.titles, ["job j has probably HUNG"]);
  box.write("go", "");
  await job.done;
});

e2e("a job that stops firing is overdue, but not for time that the machine slept", async (box) => {
  await box.job("j", "true", ["--expect-every", "1h"]);
  await inProcess(box, watch);
  box.now += 10 * HOUR;
  await tickFor(box, HOUR);
  assert.deepEqual(box.titles, []);
  await tickFor(box, HOUR);
  assert.deepEqual(box.titles, ["health RED: job j is overdue"]);

  await box.run(["unschedule", "j", "--yes"]);
  assert.equal((await runHere(box, ["health"])).code, 0);
});

e2e("with no --expect-every, five firings teach it the cadence", async (box) => {
  box.now = NOW - 6 * HOUR;
  await repeat(5, async (index) => {
    box.now += HOUR;
    await box.job("known", "true");
    if (index > 0) await box.job("young", "true");
  });
  await tickFor(box, 2 * HOUR);
  assert.deepEqual(box.titles, ["health RED: job known is overdue"]);
});

e2e(
  "a weekday job's weekend is no stale success, and a run by hand keeps its cadence",
  async (box) => {
    await box.job("j", "claude -p hi", ["--expect-every", "3d"]);
    await box.job("j", "true");
    box.now += 2 * DAY;
    assert.equal((await jobsHere(box))[0].state, "idle");
    box.now += 2 * DAY;
    await inProcess(box, watch);
    assertHas(box.alerts[0], "job j is overdue", "no successful call for 96 hours");
  },
);
