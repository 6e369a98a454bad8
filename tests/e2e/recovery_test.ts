import assert from "node:assert/strict";
import { recordCall } from "../circuit/here.ts";
import { statusOf } from "../circuit/stored.ts";
import {
  DAY,
  failure,
  HOUR,
  LOGGED_OUT,
  NOW,
  OFFLINE,
  OK,
  SESSION_LIMIT,
  SESSION_RESET,
  WEEKLY_LIMIT,
  WEEKLY_RESET,
} from "../support/replies.ts";
import { assertHas, e2e, isAlive, repeat, until } from "../support/sandbox.ts";

const OPENED = "circuit OPEN (reason=quota-message)";
const CLOSED = "circuit CLOSED (reason=quota-message)";

async function meet(box, reply) {
  box.claude(reply);
  await recordCall(box, reply);
}

async function callAt(box, time, options) {
  box.now = time;
  return (await box.call([], options)).code;
}

e2e("a limit that lifts early is found by the first caller with a probe due", async (box) => {
  await meet(box, WEEKLY_LIMIT);
  await repeat(2, () => box.job("digest", "true"));
  await box.job("backup", "true");
  box.claude(OK);
  assert.equal(await callAt(box, NOW + 899), 75);
  assert.equal(await callAt(box, NOW + 900), 0);
  assert.deepEqual([box.probes.length, box.titles], [1, [OPENED, CLOSED]]);
  assertHas(box.alerts[1], "down for 15m", "digest: 2 times", "backup: 1 time");
});

e2e("a login error is probed after 60 s, and then after twice that", async (box) => {
  await meet(box, LOGGED_OUT);
  let at = NOW;
  for (const [index, gap] of [60, 120].entries()) {
    await callAt(box, at + gap - 1);
    assert.equal(box.probes.length, index + 1);
    await callAt(box, at += gap);
    assert.equal(box.probes.length, index + 2);
  }
  assert.equal(box.alerts.length, 1);
});

e2e("others are refused during a probe, and a killed prober blocks nobody", async (box) => {
  await meet(box, WEEKLY_LIMIT);
  box.claude(OK, `echo $$ > ${box.work}/probing; exec sleep 600`);
  box.now += 900;
  const prober = box.start(["-p", "hi"]);
  await until(() => box.read("probing"));
  assert.deepEqual([(await box.call()).code, box.probes.length], [75, 1]);

  prober.kill("SIGKILL");
  await until(() => !isAlive(box.read("probing")));
  box.claude(OK);
  assert.equal((await box.call()).code, 0);
});

e2e(
  "a probe's network blip keeps the reset, and its login error changes the reason",
  async (box) => {
    await meet(box, WEEKLY_LIMIT);
    box.claude(OFFLINE);
    await callAt(box, NOW + 900);
    const { reason, open_until } = statusOf(box);
    assert.deepEqual([reason, open_until, box.titles], ["quota-message", WEEKLY_RESET + 60, [
      OPENED,
    ]]);

    box.claude(LOGGED_OUT);
    await callAt(box, NOW + 1800);
    assert.equal(statusOf(box).reason, "auth");
    box.claude(SESSION_LIMIT);
    await callAt(box, NOW + 2100);
    assert.equal(statusOf(box).open_until, SESSION_RESET + 60);
    assert.deepEqual(box.titles, [OPENED, "circuit OPEN (reason=auth)", OPENED]);
  },
);

e2e("a circuit opened under a clock that has gone back is probed at once", async (box) => {
  box.now = NOW + 300 * DAY;
  await meet(box, failure("You've hit your limit"));
  assert.equal(await callAt(box, NOW), 75);
  assert.deepEqual([box.probes.length, statusOf(box).remaining_seconds], [1, 21600]);
});

e2e("after its end, calls go through unprobed, and the first success is told", async (box) => {
  await meet(box, SESSION_LIMIT);
  box.claude(OK);
  assert.equal(await callAt(box, NOW + DAY), 0);
  await box.call();
  assert.deepEqual([box.probes, box.titles], [[], [OPENED, CLOSED]]);
  assertHas(box.alerts[1], "down for 3h 1m");
});

e2e("a limit that outlasts its reset is the same incident, however late", async (box) => {
  await meet(box, failure("You've hit your weekly limit · resets 3pm (UTC)"));
  for (const late of [90, 600, 2 * HOUR]) {
    assert.equal(await callAt(box, SESSION_RESET + late), 1);
    const { opened_at, remaining_seconds } = statusOf(box);
    assert.deepEqual([opened_at, remaining_seconds], [NOW, 300]);
  }
  assert.deepEqual(box.titles, [OPENED]);
});

e2e("a day before its reset, a limit that drops its date has not just passed", async (box) => {
  await meet(box, WEEKLY_LIMIT);
  box.claude(failure("You've hit your weekly limit · resets 5am (UTC)"));
  await callAt(box, WEEKLY_RESET - DAY + 600);
  assert.deepEqual([statusOf(box).open_until, box.titles], [WEEKLY_RESET + 60, [OPENED]]);
});

e2e("an end that moves is told again only if it moves by over an hour", async (box) => {
  await meet(box, SESSION_LIMIT);
  box.now = SESSION_RESET + 60;
  await meet(box, failure("You've hit your 5-hour limit · resets 3:50pm (UTC)"));
  assert.deepEqual(box.titles, [OPENED]);
  box.now += HOUR;
  box.claude(WEEKLY_LIMIT);
  await box.call();
  assert.deepEqual(box.titles, [OPENED, OPENED]);
  assertHas(box.alerts[1], "same incident", "Jan 6");
});

e2e("a flapping service sends a few alerts an hour, and how it ended", async (box) => {
  await repeat(3, async () => {
    await meet(box, LOGGED_OUT);
    box.now += 480;
    box.claude(OK);
    await box.call();
    box.now += 480;
  });
  assert.equal(box.alerts.length, 4);
  await callAt(box, NOW + HOUR);
  assert.equal(box.alerts.length, 5);
  assertHas(box.alerts[4], "circuit CLOSED", "flapping");
});

e2e("with probes off, a circuit stays open until its end", async (box) => {
  box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
  await meet(box, WEEKLY_LIMIT);
  box.claude(OK);
  assert.deepEqual([await callAt(box, NOW + DAY), box.probes], [75, []]);
});

e2e("recover closes what answers, says what does not, and ends with health", async (box) => {
  await meet(box, WEEKLY_LIMIT);
  await recordCall(box, WEEKLY_LIMIT, { env: { ANTHROPIC_API_KEY: "another-key" } });
  const early = await box.run(["recover"]);
  assert.equal(early.code, 1);
  assertHas(early.stdout, "still open until Wed Jan 6 05:01: You've hit", "its credential is set");

  box.claude(OK);
  const late = await box.run(["recover"], { env: { ANTHROPIC_API_KEY: "another-key" } });
  assert.deepEqual([late.code, statusOf(box).circuits], [0, []]);
  assert.match(late.stdout, /: closed\n.*: closed\n\nOK +alerts/);
  assert.equal(statusOf(box).last_success, 0);
});

e2e("recover leaves a manual pause alone", async (box) => {
  await box.run(["--open", "600", "pause"]);
  assertHas((await box.run(["recover"])).stdout, "only with --reset");
  assert.deepEqual([statusOf(box).is_open, box.probes], [true, []]);
});

e2e("a circuit that a call with a mistyped model opened still closes", async (box) => {
  box.claude(LOGGED_OUT);
  await recordCall(box, LOGGED_OUT, { args: ["--model", "typo"] });
  box.claude(`case "$*" in *typo*) echo "There's an issue with the selected model"; exit 1; esac`);
  assert.equal(await callAt(box, NOW + 60), 0);
});
