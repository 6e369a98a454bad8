// Whose fault a failure is: the account's, one model's, one job's, or the caller's own.

import assert from "node:assert/strict";
import { flush } from "../../lib/alert/outbox.ts";
import { runDueProbes } from "../../lib/circuit/probe.ts";
import { blocking } from "../../lib/circuit/state.ts";
import { asCaller, recordCall } from "../circuit/here.ts";
import { statusOf } from "../circuit/stored.ts";
import { useClock } from "../support/limit.ts";
import {
  failure,
  HOUR,
  LOGGED_OUT,
  NOW,
  OFFLINE,
  OK,
  OPUS_LIMIT,
  OVERLOADED,
  STREAM_JSON,
  streamed,
  WEEKLY_LIMIT,
  WEEKLY_RESET,
} from "../support/replies.ts";
import { assertHas, e2e, hasCommand, repeat, until } from "../support/sandbox.ts";

const CHINESE = "API Error: Request rejected (429) · 今日额度已用完 (request id: 2027a1)";
const FRENCH = "API Error: 400 Le solde de votre équipe est épuisé";
const twoAlerts = (reason) => ["OPEN", "CLOSED"].map((is) => `circuit ${is} (reason=${reason})`);

/** Runs the probes that are due, as the next caller would, and says whether a circuit stops it. */
function isStoppedAfterProbes(box) {
  return asCaller(box, {}, async (settings, { account, model }) => {
    const stopping = (state) => blocking(state, { account: account.id, model }, box.now);
    const state = await runDueProbes(settings, account, stopping);
    await flush(settings, { unhurried: true });
    return stopping(state).length > 0;
  });
}

for (
  const [what, reply, reason, args] of [
    ["a 400 in French", failure(FRENCH), "api-error"],
    ["a new wording of the CLI's", failure("Your allowance is used up · try later"), "api-error"],
    [
      "a refusal that only JSON marks",
      streamed({ is_error: true, api_error_status: 451, result: "Kontingent aufgebraucht" }),
      "api-error",
      STREAM_JSON,
    ],
    ["an overload", OVERLOADED, "repeated-exit-1"],
  ]
) {
  e2e(`${what} is put down to a circuit and not to the job, for two alerts`, async (box) => {
    box.claude(reply);
    assert.equal((await recordCall(box, reply, { job: "j", args }))?.reason, reason);
    box.now += HOUR;
    assert.equal(await isStoppedAfterProbes(box), true);
    box.claude(streamed());
    box.now += 300;
    assert.equal(await isStoppedAfterProbes(box), false);
    assert.deepEqual(box.titles, twoAlerts(reason));
  });
}

for (
  const [what, reply, reason, jobs] of [
    ["a 429 in Chinese, for three jobs,", failure(CHINESE), "api-error", 3],
    ["a network blip", OFFLINE, "repeated-exit-1", 1],
  ]
) {
  e2e(`${what} costs two alerts, and no job is blamed`, async (box) => {
    const fireAll = () => repeat(jobs, (i) => box.job(`j${i}`, "claude -p hi"));
    box.claude(reply);
    await fireAll();
    box.now += HOUR;
    await fireAll();
    assert.equal(box.calls.length, 1);
    box.claude(streamed());
    box.now += 300;
    await fireAll();
    assert.deepEqual([box.titles, box.calls.length], [twoAlerts(reason), 1 + jobs]);
  });
}

e2e("an unknown refusal opens at the first failure, and its alert quotes it", async (box) => {
  box.claude(failure(CHINESE), failure(CHINESE.replace("2027a1", "ff93")));
  assert.equal((await box.call()).code, 1);
  assertHas(box.alerts[0], "今日额度已用完");
  assertHas((await box.call()).stderr, "CLAUDE_QUOTA_CIRCUIT_OPEN reason=api-error");
});

for (const [what, own] of [["answered", OK], ["refused in other words", failure(CHINESE)]]) {
  e2e(`an unknown refusal is the job's own if the probe is ${what}`, async (box) => {
    box.claude(failure(FRENCH), own);
    await box.job("j", "claude -p hi");
    assert.deepEqual([box.probes.length, statusOf(box).circuits], [1, []]);
    assert.match(box.titles.join(), /^job j FAILED/);
  });
}

e2e("a refusal that another model is free of stops only the model that met it", async (box) => {
  box.claude(`case "$*" in *opus*) echo "${FRENCH}"; exit 1; esac; echo OK`);
  const code = async (model) => (await box.call(["--model", model])).code;
  assert.deepEqual([await code("opus"), await code("opus"), await code("sonnet")], [1, 75, 0]);
  box.now += 60;
  assert.equal(await code("opus"), 75);
  assert.deepEqual(box.titles, ["circuit OPEN (reason=api-error) for opus"]);
});

e2e("an organisation's limit says to ask an admin", async (box) => {
  const reply = failure("The organization you're using is out of usage credits");
  box.claude(reply);
  await recordCall(box, reply);
  assertHas(box.alerts[0], "Next: Ask an admin");
});

e2e("a Sonnet call that meets the Opus limit stops Opus alone, and Opus is probed", async (box) => {
  await recordCall(box, OPUS_LIMIT, { args: ["--model", "sonnet"] });
  box.claude(`case "$*" in *opus*) echo "${OPUS_LIMIT.stdout}"; exit 1; esac; echo OK`);
  assert.equal((await box.call(["--model", "sonnet"])).code, 0);
  box.now += 900;
  assert.equal((await box.call(["--model", "opus"])).code, 75);
  assertHas(box.probes[0].args.join(" "), "--model opus");
  assert.deepEqual(box.titles, ["circuit OPEN (reason=quota-message) for opus"]);
});

e2e("calls that name no model go on once a probe finds the default to be another", async (box) => {
  await recordCall(box, OPUS_LIMIT);
  box.claude(`case "$*" in *opus*) echo "${OPUS_LIMIT.stdout}"; exit 1; esac; echo OK`);
  box.now += 900;
  assert.deepEqual([(await box.call()).code, (await box.call(["--model=opus"])).code], [0, 75]);
  assert.equal(box.alerts.length, 1);
});

const HANGS = `echo "${WEEKLY_LIMIT.stdout}"; touch "$HOME/printed"; exec sleep 600`;

async function endHungCall(box) {
  const call = box.start(["-p", "hi"]);
  await until(() => box.read(`${box.home}/printed`) !== undefined);
  call.kill("SIGTERM");
  return await call.done;
}

for (const [what, own] of [["states it and hangs too", HANGS], ["only hangs", "exec sleep 600"]]) {
  e2e(`a limit followed by a hang and a signal opens if the probe ${what}`, async (box) => {
    box.claude(HANGS, own);
    assert.equal((await endHungCall(box)).signal, "SIGTERM");
    assert.equal(statusOf(box).open_until, WEEKLY_RESET + 60);
  });
}

e2e("a limit followed by a hang and a signal opens nothing if Claude answers", async (box) => {
  box.claude(HANGS, OK);
  await endHungCall(box);
  assert.deepEqual([box.probes.length, box.alerts], [1, []]);
});

e2e("a job that times out after its call has stated a limit opens the circuit", async (box) => {
  box.claude(HANGS);
  const clock = useClock(box);
  const job = box.job("j", "claude -p hi", ["--timeout", "1m"]);
  await until(() => box.read(`${box.home}/printed`) !== undefined && hasCommand(box));
  clock.advance(61);
  assert.equal((await job).code, 124);
  assert.equal(statusOf(box, NOW + 61).open_until, WEEKLY_RESET + 60);
});

e2e("a limit that our own diagnosis meets opens the circuit", async (box) => {
  box.claude(WEEKLY_LIMIT);
  await repeat(2, () => box.job("j", "exit 4", ["--degrade-after", "1"]));
  assert.deepEqual([box.probes.length, statusOf(box).open_until], [1, WEEKLY_RESET + 60]);
});

e2e("a login that fails again for one job, and works for others, stops nobody", async (box) => {
  box.claude(`[ -z "$KEYCHAIN_LOCKED" ] || { echo "${LOGGED_OUT.stdout}"; exit 1; }; echo OK`);
  await repeat(3, async () => {
    await box.job("j", "claude -p hi", [], { env: { KEYCHAIN_LOCKED: "1" } });
    box.now += 60;
    assert.equal((await box.call()).code, 0);
    box.now += HOUR;
  });
  assert.deepEqual(box.titles.filter((title) => title.startsWith("circuit")), twoAlerts("auth"));
});

e2e("a login that has worked for a job since it failed is an outage again", async (box) => {
  await repeat(2, async () => {
    for (const reply of [LOGGED_OUT, OK]) {
      box.claude(reply);
      await box.job("j", "claude -p hi");
      box.now += HOUR;
    }
  });
  assert.deepEqual(box.titles, [...twoAlerts("auth"), ...twoAlerts("auth")]);
});
