// Readings by probe, the alerts about the quota, and jobs that take only what is spare.

import assert from "node:assert/strict";
import { DAY, HOUR, NOW, OK, STREAM_JSON, streamed } from "../support/replies.ts";
import { assertHas, e2e, repeat, until } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

const SPARE = ["--spare"];
const CALL = `claude -p hi ${STREAM_JSON.join(" ")}`;
const RESET = NOW + 3.5 * DAY;

/** An answer halfway through the week. */
function reading(weekly, { fiveHour = 0.05, cost = 1, ...info } = {}) {
  const unifiedWindows = {
    five_hour: { utilization: fiveHour, resetsAt: NOW + 3 * HOUR },
    seven_day: { utilization: weekly, resetsAt: RESET },
  };
  const rate_limit_info = { status: "allowed", unifiedWindows, ...info };
  return streamed({ total_cost_usd: cost }, { type: "rate_limit_event", rate_limit_info });
}

const quotaAlerts = (box) => box.alerts.filter((text) => !text.includes("guard health"));

e2e("a --spare job waits for the pace, says why, and leaves an idle account alone", async (box) => {
  box.claude(reading(0.5));
  assertHas((await box.job("backlog", "echo ran", SPARE)).stderr, "job=backlog reason=no-spare");
  assertHas(
    (await runHere(box, ["status"])).stdout,
    "backlog waits: weekly 50% + 1.5% a run is over the 38% pace line",
  );
  box.now += 6 * HOUR;
  assertHas((await box.job("backlog", "echo ran", SPARE)).stderr, "reason=no-spare");
  box.now += DAY;
  assert.equal((await box.job("backlog", "echo ran", SPARE)).stdout, "ran\n");
  assertHas(
    (await runHere(box, ["status"])).stdout,
    "backlog ran: weekly 50% + 1.5% a run is within",
  );
  assert.equal(box.probes.length, 1);
});

e2e("tick reads an account in use every 30 minutes at most, and an idle one never", async (box) => {
  box.claude(OK, reading(0.2));
  const tickAfter = async (minutes) => {
    box.now += minutes * 60;
    await box.run(["tick"]);
    return box.probes.length;
  };
  assert.equal(await tickAfter(0), 0);
  await box.call();
  assert.equal(await tickAfter(5), 1);
  box.now += 60;
  await box.call();
  assert.deepEqual([await tickAfter(20), await tickAfter(15), await tickAfter(35)], [1, 2, 2]);
  await box.call();
  assert.equal(await tickAfter(6 * 60), 2);
});

e2e("with no reading to be had, it is said once that the flag has no effect", async (box) => {
  const env = { ANTHROPIC_API_KEY: "a-key-of-this-test" };
  const said = [];
  await repeat(2, async () => {
    const { stdout, stderr } = await box.job("backlog", "echo ran", SPARE, { env });
    assert.equal(stdout, "ran\n");
    said.push(stderr.includes("--spare has no effect"));
    box.now += HOUR;
  });
  assert.deepEqual([said, box.titles], [[true, false], ["job backlog: --spare has no effect"]]);
});

e2e("a week that will run out early is told once, with its dearest jobs", async (box) => {
  for (const [label, cost] of [["small", 1], ["large", 9]]) {
    box.claude(reading(0.4, { cost }));
    await box.job(label, CALL);
  }
  assert.deepEqual(box.alerts, []);
  box.now += 60;
  box.claude(reading(0.8));
  await repeat(2, () => box.call(STREAM_JSON));
  await runHere(box, ["tick"]);
  assert.equal(quotaAlerts(box).length, 1);
  assertHas(box.alerts[0], "quota FORECAST", "large $9.00 (1 call), small $1.00");
});

e2e("tick tells what the status line's readings show", async (box) => {
  const rate_limits = { seven_day: { used_percentage: 92, resets_at: RESET } };
  await box.run(["statusline"], { input: JSON.stringify({ rate_limits }) });
  box.now += 240;
  await box.run(["tick"]);
  await runHere(box, ["tick"]);
  assert.equal(quotaAlerts(box).length, 1);
  assertHas(box.alerts.join(), "quota FORECAST", "weekly limit 92% used");
  assert.deepEqual(box.probes, []);
});

e2e("extra usage is told once, and no --spare job runs on it", async (box) => {
  const extra = { status: "rejected", isUsingOverage: true, resetsAt: NOW + 3 * HOUR };
  box.claude(reading(0.1, { ...extra, fiveHour: 1, rateLimitType: "five_hour" }));
  await repeat(2, () => box.job("digest", CALL));
  assert.deepEqual(box.titles, ["EXTRA USAGE has begun: calls now cost real money"]);
  assertHas(box.alerts[0], "job digest", "Fri Jan 1 15:00");
  assertHas((await box.job("backlog", "echo ran", SPARE)).stderr, "reason=no-spare");
  assertHas(
    (await runHere(box, ["status"])).stdout,
    "backlog waits: calls are billed as extra usage",
  );
  box.now += 3 * HOUR;
  assert.equal((await box.job("backlog", "echo ran", SPARE)).stdout, "ran\n");
});

e2e("extra usage on one model holds --spare jobs though both windows have room", async (box) => {
  box.claude(
    reading(0.1, { isUsingOverage: true, rateLimitType: "seven_day_opus", resetsAt: RESET }),
  );
  await box.call(STREAM_JSON);
  box.claude(reading(0.1));
  box.now += 1801;
  assertHas((await box.job("backlog", "echo ran", SPARE)).stderr, "reason=no-spare");
});

for (const flags of [SPARE, ["--yield-at", "40%"]]) {
  e2e(`${flags[0]} is checked before each task and each further call`, async (box) => {
    const used = [0.2, 0.45];
    for (const [index, weekly] of used.entries()) {
      box.write(`answer-${index}`, reading(weekly).stdout);
    }
    box.claude("echo >> made; cat answer-$(($(wc -l < made) > 1))", reading(0.1));
    box.write("TODO.md", "- [ ] one\n- [ ] two\n- [ ] three\n- [ ] four\n");
    await box.job("list", CALL, [...flags, "--tasks", "TODO.md"]);
    assert.equal(box.read("TODO.md"), "- [x] one\n- [x] two\n- [ ] three\n- [ ] four\n");

    box.write("made", "");
    await box.call(STREAM_JSON);
    await box.job("loop", `${CALL}; ${CALL}; echo $? > second`, flags);
    assert.deepEqual([box.calls.length, box.read("second")], [4, "75\n"]);
  });
}

e2e("a job that waits for spare quota is explained like one that is skipped", async (box) => {
  box.claude(reading(0.5));
  const env = { CLAUDE_GUARD_NOW: box.write("clock", `${NOW}`) };
  box.start(["--job", "backlog", "--spare", "--catch-up", "--", "true"], { env });
  await until(async () => (await box.run(["status"])).stdout.includes("backlog waits: weekly 50%"));
  assertHas((await box.run(["jobs", "backlog"])).stdout, "waits: weekly 50% + 1.5% a run is over");
});

e2e("a --spare job whose next firing will look again does not wait", async (box) => {
  box.claude(reading(0.5));
  const options = [...SPARE, "--catch-up=6h", "--expect-every", "1h"];
  assertHas((await box.job("backlog", "echo ran", options)).stderr, "job=backlog reason=no-spare");
});
