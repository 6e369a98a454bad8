import assert from "node:assert/strict";
import { LOGIN_EXPIRED, say } from "./support/answers.ts";
import { degrade, FAKE_KEY, FAKE_LOGIN, logOut, userSettings, withClaude } from "./support/real.ts";

withClaude("an expired login opens as auth, and free commands prove nothing", async (box, api) => {
  api.answer = LOGIN_EXPIRED;
  assert.equal((await box.call()).code, 1);
  assert.deepEqual(api.requests.at(-1).tools, [], "a probe confirmed it");

  const asked = api.requests.length;
  for (const args of [["auth", "status"], ["--version"], ["-p", "/usage"]]) {
    const { code, stdout } = await box.run(["claude", ...args]);
    assert.deepEqual([code, stdout !== ""], [0, true], args.join(" "));
  }
  const { is_open, reason, last_success } = await box.status();
  assert.deepEqual([is_open, reason, Boolean(last_success)], [true, "auth", false]);
  assert.equal((await box.call()).code, 75);
  assert.equal(api.requests.length, asked);

  api.answer = say("OK");
  box.now += 60;
  assert.equal((await box.call()).code, 0);
  assert.deepEqual(box.titles, ["circuit OPEN (reason=auth)", "circuit CLOSED (reason=auth)"]);
});

withClaude("no login at all opens as auth", async (box, api) => {
  logOut(box);
  assert.equal((await box.call()).code, 1);
  assert.deepEqual([box.titles, api.requests], [["circuit OPEN (reason=auth)"], []]);
});

/** Has the guard make a probe, by way of a job that wants a reading. */
function causeProbe(box) {
  return box.job("gauge", "true", ["--yield-at", "80%"]);
}

withClaude("a probe is one tiny request, with no tools, memory or hooks", async (box, api) => {
  const hook = { hooks: [{ type: "command", command: `touch ${box.path("hooked")}` }] };
  userSettings(box, { hooks: { SessionStart: [hook] } });
  box.write(`${box.home}/.claude/CLAUDE.md`, "Remember the walrus.");
  await causeProbe(box);
  const [probe, ...others] = api.requests;
  assert.deepEqual([probe.tools, probe.credential, others], [[], FAKE_LOGIN, []]);
  assert.ok(probe.text.length < 4000, `${probe.text.length} bytes`);
  assert.deepEqual([probe.text.includes("walrus"), box.read("hooked")], [false, undefined]);

  await box.call();
  assert.deepEqual([api.requests[1].text.includes("walrus"), box.read("hooked")], [true, ""]);
});

for (
  const [what, settings] of [
    ["an apiKeyHelper", { apiKeyHelper: `echo ${FAKE_KEY}` }],
    ["an API key under env", { env: { ANTHROPIC_API_KEY: FAKE_KEY } }],
    ["an auth token under env", { env: { ANTHROPIC_AUTH_TOKEN: FAKE_KEY } }],
  ]
) {
  withClaude(`a probe and a diagnosis use ${what} in the user's settings`, async (box, api) => {
    logOut(box);
    userSettings(box, settings);
    api.answer = say("The input is missing.");
    await causeProbe(box);
    await degrade(box);
    assert.deepEqual(api.requests.map(({ credential }) => credential), [FAKE_KEY, FAKE_KEY]);
    assert.match(box.alerts.at(-1), /The input is missing/);
  });
}

withClaude("a diagnosis goes through the proxy in the user's settings", async (box, api) => {
  userSettings(box, { env: { HTTP_PROXY: api.origin } });
  box.env.ANTHROPIC_BASE_URL = "http://stand-in.invalid";
  api.answer = say("The input is missing.");
  await degrade(box);
  assert.match(box.alerts.at(-1), /The input is missing/);
});
