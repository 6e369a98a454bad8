import assert from "node:assert/strict";
import { assertHas } from "../support/sandbox.ts";
import { hoursFromNow, limit, onlyFor, refuse, say } from "./support/answers.ts";
import { FAKE_KEY, FORMATS, logOut, withClaude } from "./support/real.ts";

function useKey(box) {
  logOut(box);
  box.env.ANTHROPIC_API_KEY = FAKE_KEY;
}

for (
  const [status, message, reason, format, byKey] of [
    [
      429,
      "Too many tokens per day, please wait before trying again.",
      "quota-message",
      "text",
      true,
    ],
    [429, "Usage limit reached for 5 hour. Try later.", "quota-message", "json", true],
    [
      400,
      "Budget has been exceeded! Current cost: 26.075, Max budget: 0.25",
      "billing",
      "text",
      true,
    ],
    [429, "今日额度已用完", "api-error", "text", true],
    [429, "今日额度已用完", "api-error", "stream-json", false],
    [400, "Le solde de votre équipe est épuisé", "api-error", "text", true],
    [400, "Le solde de votre équipe est épuisé", "api-error", "json", false],
    [503, "今日额度已用完", "api-error", "text", true],
    [503, "今日额度已用完", "api-error", "json", false],
    [529, "Overloaded", "repeated-exit-1", "text", false],
  ]
) {
  withClaude(`"${status} ${message}" as ${format} is one incident`, async (box, api) => {
    if (byKey) useKey(box);
    const fire = () => box.job("j", `claude -p hi ${FORMATS[format].join(" ")}`);
    api.answer = refuse(status, "error", message);
    await fire();
    assertHas((await fire()).stderr, `JOB_SKIPPED job=j reason=${reason}`);
    api.answer = say("OK");
    box.now += 900;
    assert.equal((await fire()).code, 0);
    assert.deepEqual(
      box.titles,
      ["OPEN", "CLOSED"].map((is) => `circuit ${is} (reason=${reason})`),
    );
    assertHas(box.alerts[0], message);
  });
}

withClaude("a refusal of one request opens nothing", async (box, api) => {
  const refusal = refuse(400, "invalid_request_error", "Anfrage nicht erlaubt");
  api.answer = (request) => (request.text.includes("walrus") ? refusal : say("OK"))(request);
  assert.equal((await box.run(["-p", "walrus"])).code, 1);
  assert.deepEqual([(await box.call()).code, box.alerts], [0, []]);
});

withClaude("a skill that meets the Opus limit does not stop Sonnet", async (box, api) => {
  box.write(".claude/skills/deep/SKILL.md", "---\ndescription: Think\nmodel: opus\n---\nThink.\n");
  api.answer = onlyFor("opus", limit("seven_day_opus", hoursFromNow(100)));
  assert.equal((await box.run(["-p", "/deep", "--model", "sonnet"])).code, 1);
  assert.equal((await box.call(["--model", "sonnet"])).stdout, "OK\n");
  box.now += 900;
  assert.equal((await box.call(["--model", "opus"])).code, 75);
  assert.deepEqual(api.requests.map(({ family }) => family), ["opus", "sonnet", "opus"]);
  assert.deepEqual(box.titles, ["circuit OPEN (reason=quota-message) for opus"]);
});

for (const format of ["text", "json"]) {
  const flags = FORMATS[format].join(" ");
  withClaude(`an unknown slash command as ${format} fails its job`, async (box) => {
    const { stdout } = await box.job("j", `claude -p "/nope now" ${flags}; echo "exit $?"`);
    assertHas(stdout, "exit 0");
    assertHas(box.alerts[0], "job j FAILED", "does not know that slash command");
  });

  withClaude(`an empty answer as ${format} fails its job`, async (box, api) => {
    api.answer = say("");
    await box.job("j", `claude -p hi ${flags}`);
    assertHas(box.alerts[0], "job j FAILED", "empty answer");
  });
}
