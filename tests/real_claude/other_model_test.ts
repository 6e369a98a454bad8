// A limit on one model, in a script whose other calls work.

import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { jobsOf } from "../support/agent.ts";
import { hoursFromNow, limit, say, useTools } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

/** How the run has ended, and whether --then has run. */
async function fire(box, api, script, { limited, others = say("OK") }) {
  const refusal = limit(`seven_day_${limited}`, hoursFromNow(48));
  api.answer = (request) => (request.family === limited ? refusal : others)(request);
  await box.job("j", script, ["--then", "touch published"]);
  const [{ last_result }] = await jobsOf(box);
  return [last_result, box.read("published") !== undefined];
}

const unseen = (flags) => `${PINNED_CLAUDE} -p hi --no-session-persistence ${flags} > out; true`;

for (
  const [how, script, expected] of [
    ["--model", unseen("--model sonnet"), ["deferred", false]],
    ["a variable", `ANTHROPIC_MODEL=sonnet ${unseen("")}`, ["deferred", false]],
    ["--model, which has no limit", unseen("--model=haiku"), ["ok", true]],
  ]
) {
  withClaude(`an unseen end is probed on the model of ${how}`, async (box, api) => {
    assert.deepEqual(await fire(box, api, script, { limited: "sonnet" }), expected);
  });
}

withClaude("a call that ends well beside a cut one does not make the run ok", async (box, api) => {
  const waitFor = (name) => `until [ -f ${name} ]; do sleep 0.05; done`;
  box.write("pause.sh", `touch begun; ${waitFor("cut")}`);
  const others = useTools({ pause: ["Bash", { command: "sh pause.sh" }] });
  const script = `claude -p slow --model sonnet --allowedTools Bash --permission-mode default &
    ${waitFor("begun")}; claude -p hi --model opus; touch cut; wait`;
  assert.deepEqual(await fire(box, api, script, { limited: "opus", others }), ["deferred", false]);
});
