import assert from "node:assert/strict";
import { hoursFromNow, limit, onlyFor, say, withUsage } from "./support/answers.ts";
import { FORMATS, withClaude } from "./support/real.ts";

const OPENED = "circuit OPEN (reason=quota-message)";

for (const [format, flags] of Object.entries(FORMATS)) {
  withClaude(`a weekly limit as ${format} stops calls until its reset`, async (box, api) => {
    const reset = hoursFromNow(100);
    api.answer = limit("seven_day", reset);
    const hit = await box.call(flags, { env: { TZ: "Asia/Kathmandu" } });
    assert.deepEqual([hit.code, hit.stdout.includes("weekly limit")], [1, true]);
    assert.equal((await box.status()).open_until, reset + 60);

    const refused = await box.call(flags);
    assert.deepEqual([refused.code, refused.stdout], [75, ""]);
    assert.match(refused.stderr, /^CLAUDE_QUOTA_CIRCUIT_OPEN reason=quota-message /);
    assert.equal(api.requests.length, 1);
    assert.deepEqual(box.titles, [OPENED]);
  });
}

withClaude("an early reset is noticed by the next probe", async (box, api) => {
  api.answer = limit("seven_day", hoursFromNow(100));
  await box.call();
  box.now += 900;
  assert.equal((await box.call()).code, 75);
  assert.equal(api.requests.length, 2);

  api.answer = say("Back again");
  box.now += 900;
  assert.equal((await box.call()).stdout, "Back again\n");
  assert.deepEqual(box.titles, [OPENED, "circuit CLOSED (reason=quota-message)"]);
});

withClaude("Sonnet runs under an Opus limit, and does not end it", async (box, api) => {
  api.answer = onlyFor("opus", limit("seven_day_opus", hoursFromNow(100)));
  assert.equal((await box.call(["--model", "opus"])).code, 1);
  assert.equal((await box.call(["--model", "sonnet"])).stdout, "OK\n");
  assert.equal((await box.call(["--model", "opus"])).code, 75);
  box.now += 900;
  assert.equal((await box.call(["--model", "opus"])).code, 75);
  assert.deepEqual(api.requests.map(({ family }) => family), ["opus", "sonnet", "opus"]);
  assert.deepEqual(box.titles, [`${OPENED} for opus`]);
});

for (const [what, flags] of [["Opus", ["--model", "opus"]], ["no model", []]]) {
  withClaude(`a call that names ${what} moves to the fallback model`, async (box, api) => {
    box.env.CLAUDE_GUARD_FALLBACK_MODEL = "sonnet";
    api.answer = onlyFor("opus", limit("seven_day_opus", hoursFromNow(100)));
    await box.call(flags);
    const { code, stdout, stderr } = await box.call([...flags, "--fallback-model", "sonnet"]);
    assert.deepEqual([code, stdout], [0, "OK\n"]);
    assert.match(stderr, /running on sonnet instead/);
    assert.deepEqual(api.requests.map(({ family }) => family), ["opus", "sonnet"]);
  });
}

withClaude("a window that is nearly full is told once", async (box, api) => {
  api.answer = withUsage(0.92, hoursFromNow(3));
  for (let i = 0; i < 2; i++) assert.equal((await box.call(FORMATS["stream-json"])).code, 0);
  assert.deepEqual(box.titles, ["quota WARNING: 5-hour limit 92% used"]);
});

withClaude("--yield-at takes a reading, and skips only at or above its mark", async (box, api) => {
  api.answer = withUsage(0.85, hoursFromNow(3));
  const low = await box.job("low", "echo ran", ["--yield-at", "80%"]);
  assert.deepEqual([low.code, low.stdout], [0, ""]);
  assert.match(low.stderr, /^CLAUDE_QUOTA_JOB_SKIPPED job=low reason=yield /);
  assert.equal((await box.job("high", "echo ran", ["--yield-at", "90%"])).stdout, "ran\n");
  assert.deepEqual(api.requests.map(({ family }) => family), ["haiku"]);
});
