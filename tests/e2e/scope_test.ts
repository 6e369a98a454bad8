import assert from "node:assert/strict";
import { circuitStore } from "../../lib/circuit/file.ts";
import { blocking } from "../../lib/circuit/state.ts";
import { asCaller, recordCall } from "../circuit/here.ts";
import { statusOf, storeOutage } from "../circuit/stored.ts";
import { OK, OPUS_LIMIT, streamed, WEEKLY_LIMIT, WEEKLY_RESET } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

const OPUS = ["--model", "opus"];

async function limitOpus(box, args = OPUS) {
  box.claude(OK, OPUS_LIMIT);
  await recordCall(box, OPUS_LIMIT, { args });
}

/** Whether a circuit stops a call with these `args` and this `env`. */
function isStopped(box, how) {
  return asCaller(box, how, (settings, { account, model }) => {
    const state = circuitStore(settings).read();
    return blocking(state, { account: account.id, model }, box.now).length > 0;
  });
}

e2e("a limit on one model refuses that family however it is named, and no other", async (box) => {
  box.claude(OPUS_LIMIT);
  await box.call(OPUS);
  box.claude(OK, OPUS_LIMIT);
  for (
    const [args, env, stopped] of [
      [["--model=claude-opus-4-6"], {}, true],
      [["--model", "Opus[1m]"], {}, true],
      [[], { ANTHROPIC_MODEL: "us.anthropic.claude-opus-4-1-v1:0" }, true],
      [["--model", "sonnet"], { ANTHROPIC_MODEL: "opus" }, false],
    ]
  ) assert.equal(await isStopped(box, { args, env }), stopped, JSON.stringify([args, env]));
  assert.deepEqual([(await box.call(OPUS)).code, (await box.call()).code], [75, 0]);

  const { is_open, open_until, circuits: [circuit] } = await box.status();
  assert.deepEqual([is_open, open_until], [false, 0]);
  assert.deepEqual([circuit.model, circuit.open_until], ["opus", WEEKLY_RESET + 60]);
  assert.equal(box.alerts.length, 1);
});

e2e("calls that name no model are refused once such a call has hit the limit", async (box) => {
  await limitOpus(box);
  await limitOpus(box, []);
  assert.deepEqual([(await box.call()).code, box.alerts.length], [75, 1]);
});

e2e("with a fallback model, such calls run on it, and stderr and the alert say so", async (box) => {
  box.env.CLAUDE_GUARD_FALLBACK_MODEL = "sonnet";
  await limitOpus(box, []);
  assertHas(box.alerts[0], "fallback model sonnet");
  for (const args of [[], ["--model=opus", "--fallback-model", "sonnet"]]) {
    const { code, stderr } = await box.call(args);
    assert.equal(code, 0);
    assertHas(stderr, "running on sonnet");
    assert.deepEqual(box.calls.at(-1).args.toSorted(), ["--model", "-p", "hi", "sonnet"]);
  }
  assert.equal(statusOf(box).circuits.length, 1);
});

e2e("a probe that finds a weekly limit to be one model's lets the others go", async (box) => {
  storeOutage(box, WEEKLY_LIMIT, "sonnet");
  const info = { status: "rejected", rateLimitType: "seven_day_sonnet", resetsAt: WEEKLY_RESET };
  const result = { is_error: true, api_error_status: 429, result: WEEKLY_LIMIT.stdout };
  box.claude(OK, streamed(result, { type: "rate_limit_event", rate_limit_info: info }));
  box.now += 900;
  assert.equal((await box.call(OPUS)).code, 0);
  assert.equal((await box.call(["--model", "sonnet"])).code, 75);
});

e2e("each credential has its own circuit, and no secret is stored or told", async (box) => {
  const called = [
    { CLAUDE_CONFIG_DIR: `${box.home}/work` },
    { ANTHROPIC_API_KEY: "hush-one-0001" },
  ];
  const others = [
    { ANTHROPIC_API_KEY: "hush-two-0002" },
    { CLAUDE_CODE_OAUTH_TOKEN: "hush-three-0003" },
    { ANTHROPIC_AUTH_TOKEN: "hush-four-0004" },
    { ANTHROPIC_BASE_URL: "https://me:hush-five@gateway.example/hush-six" },
    { CLAUDE_CODE_USE_BEDROCK: "1", AWS_PROFILE: "a" },
    { CLAUDE_CODE_USE_BEDROCK: "1", AWS_PROFILE: "b" },
  ];
  await recordCall(box, OK);
  box.claude(WEEKLY_LIMIT);
  for (const env of called) {
    assert.equal((await box.call([], { env })).code, 1);
    assert.equal((await box.call([], { env })).code, 75);
  }
  for (const env of others) {
    assert.equal(await isStopped(box, { env }), false);
    await recordCall(box, WEEKLY_LIMIT, { env });
    assert.equal(await isStopped(box, { env }), true);
  }
  box.claude(OK);
  assert.equal((await box.call()).code, 0);

  const { circuits, is_open } = statusOf(box);
  assert.deepEqual([is_open, new Set(circuits.map((c) => c.account_name)).size], [true, 8]);
  assertHas(box.alerts[0], "login in ~/work");
  assert.doesNotMatch(box.everythingIn(`${box.home}/.claude`) + box.alerts, /hush/);
});

e2e("a key in a project's own settings is a credential of its own", async (box) => {
  box.write(".claude/settings.json", '{"env": {"ANTHROPIC_API_KEY": "the-project-key"}}');
  box.claude(WEEKLY_LIMIT);
  await box.call();
  box.claude(OK);
  assert.equal((await box.call()).code, 75);
  assert.equal((await box.call([], { cwd: box.home })).code, 0);
});

e2e("a job is skipped for its own account's circuit only", async (box) => {
  storeOutage(box, WEEKLY_LIMIT);
  assertHas((await box.job("a", "echo ran")).stderr, "JOB_SKIPPED job=a reason=quota-message");
  const other = await box.job("b", "echo ran", [], { env: { ANTHROPIC_API_KEY: "another" } });
  assert.equal(other.stdout, "ran\n");
});

e2e("a job that a model's limit cut short is skipped until it lifts; others run", async (box) => {
  const onOpus = "echo began; claude -p hi --model opus";
  await limitOpus(box);
  assert.equal((await box.job("deep", onOpus)).code, 75);
  assertHas((await box.job("deep", onOpus)).stderr, "JOB_SKIPPED job=deep reason=quota-message");
  assert.equal((await box.job("quick", "claude -p hi --model sonnet")).stdout, "OK\n");

  box.claude(OK);
  box.now += 900;
  assert.equal((await box.job("deep", onOpus)).stdout, "began\nOK\n");
  assert.equal(box.alerts.length, 2);
});

e2e("a model that the settings choose is the call's model, and its probe's", async (box) => {
  box.write(".claude/settings.json", '{"model": "opus"}');
  await limitOpus(box, []);
  box.now += 900;
  assert.equal((await box.call()).code, 75);
  assertHas(box.probes[0].args.join(" "), "--model opus");
  box.write(".claude/settings.json", '{"model": "sonnet"}');
  assert.equal((await box.call()).code, 0);
});

e2e("a limit that an unnamed model hit is probed on the limited one", async (box) => {
  await limitOpus(box, []);
  await box.run(["recover"], { env: { ANTHROPIC_MODEL: "sonnet" } });
  assertHas(box.probes[0].args.join(" "), "--model opus");
});
