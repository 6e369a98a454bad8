import assert from "node:assert/strict";
import { MINUTE } from "../../lib/base/clock.ts";
import { newJob } from "../../lib/db/schema.ts";
import { toJobOptions } from "../../lib/job/options.ts";
import { afterExplaining, afterRun, decideByPolicy } from "../../lib/job/policy.ts";
import { NOW } from "../support/replies.ts";

function policyOf(options = {}) {
  const line = { label: "j", command: ["true"], options: { "ask-file": "/ASK.md", ...options } };
  return toJobOptions(line, {});
}

/** The job after these runs, and all that was to be told of them. */
function play(runs, policy, { job = newJob("j"), now = NOW } = {}) {
  const news = [];
  for (const [index, run] of runs.entries()) {
    const after = afterRun(job, run, { policy, now, runs: runs.slice(0, index) });
    job = after.job;
    news.push(...after.news);
  }
  return { job, news };
}

for (
  const [what, costs, options, isHeld] of [
    ["over five times the median holds the job", [0.5, 0.4, 9, 0.6, 0.5, 2.6], {}, true],
    ["of five times the median does not", [0.5, 0.5, 0.5, 0.5, 0.5, 2.5], {}, false],
    ["under a dollar above the median does not", [0.01, 0.01, 0.01, 0.01, 0.01, 0.9], {}, false],
    ["after only four runs does not", [0.5, 0.5, 0.5, 0.5, 50], {}, false],
    ["with --spend-factor 0 does not", [1, 1, 1, 1, 1, 50], { "spend-factor": "0" }, false],
  ]
) {
  Deno.test(`a cost ${what}`, () => {
    const policy = policyOf(options);
    const { job, news } = play(costs.map((cost) => ({ state: "ok", cost })), policy);
    assert.equal(decideByPolicy(job, policy, NOW).action, isHeld ? "skip" : "run");
    assert.deepEqual(news, isHeld ? ["held"] : []);
  });
}

const FAILED = { state: "failed", reason: "exit 1" };

Deno.test("the back-off doubles up to six hours, in silence", () => {
  const policy = policyOf();
  let now = NOW;
  let job = afterExplaining(play([FAILED, FAILED, FAILED], policy).job, policy, now);
  for (const minutes of [15, 30, 60, 120, 240, 360, 360]) {
    const until = now + minutes * MINUTE;
    assert.deepEqual(decideByPolicy(job, policy, now).blocker, { reason: "backoff", until });
    now = until;
    assert.equal(decideByPolicy(job, policy, now).action, "run");
    const after = play([FAILED], policy, { job, now });
    assert.deepEqual(after.news, []);
    job = after.job;
  }
});

Deno.test("--degrade-after 0 keeps a failing job running, and it is told once", () => {
  const policy = policyOf({ "degrade-after": "0" });
  for (let failures = 1; failures <= 5; failures++) {
    const { job, news } = play(Array(failures).fill(FAILED), policy);
    assert.deepEqual([decideByPolicy(job, policy, NOW).action, news], ["run", ["failed"]]);
  }
});
