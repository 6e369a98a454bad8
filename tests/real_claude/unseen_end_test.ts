// A claude that goes around the shim, keeps no transcript and prints into a file.

import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { jobsOf } from "../support/agent.ts";
import { assertHas } from "../support/sandbox.ts";
import { allowance, grantAllowance } from "./support/allowance.ts";
import { agent, hoursFromNow, limit, refuse, say } from "./support/answers.ts";
import { FAKE_LOGIN, logOut, withClaude } from "./support/real.ts";

const UNSEEN = `${PINNED_CLAUDE} -p hi --no-session-persistence > out.md; echo finished`;

/** How the run has ended, and whether --then has run. */
async function fire(box, script) {
  await box.job("j", script, ["--then", "touch published"]);
  const [{ last_result }] = await jobsOf(box);
  return [last_result, box.read("published") !== undefined];
}

withClaude(
  "an unseen end during a limit defers the run, after a good call too",
  async (box, api) => {
    const limited = limit("five_hour", hoursFromNow(2));
    api.answer = (request) => (request.text.includes("Walrus") ? say("OK") : limited)(request);
    assert.deepEqual(await fire(box, `claude -p Walrus; ${UNSEEN}`), ["deferred", false]);
    assertHas(box.read("out.md"), "hit your");
    assert.deepEqual(box.titles, ["circuit OPEN (reason=quota-message)"]);
    assertHas(box.alerts[0], "The job j was cut short");
  },
);

withClaude("an unseen end within the wrap-up allowance defers the run", async (box, api) => {
  grantAllowance(box);
  api.answer = (request) => ({ ...agent(1)(request), headers: allowance() });
  assert.deepEqual(await fire(box, UNSEEN), ["deferred", false]);
});

withClaude("an unseen end fails the run if the probe meets a fault", async (box, api) => {
  api.answer = refuse(500, "api_error", "Internal server error");
  assert.deepEqual(await fire(box, UNSEEN), ["failed", false]);
  assertHas(box.alerts[0], "ended unseen, and then a probe met a server error");
});

withClaude("unseen ends are ok once one probe is answered", async (box, api) => {
  assert.deepEqual(await fire(box, `${UNSEEN}; ${UNSEEN}`), ["ok", true]);
  const probes = api.requests.filter(({ tools }) => tools.length === 0);
  assert.deepEqual([probes.length, box.alerts], [1, []]);
});

withClaude("an unseen end is ok if only its script has a login to probe with", async (box) => {
  logOut(box);
  const script = `CLAUDE_CODE_OAUTH_TOKEN=${FAKE_LOGIN} ${UNSEEN}`;
  assert.deepEqual([await fire(box, script), box.alerts], [["ok", true], []]);
});
