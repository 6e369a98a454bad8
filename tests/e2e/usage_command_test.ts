import assert from "node:assert/strict";
import { DAY, HOUR, NOW, STREAM_JSON, withUsage } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

/** Writes a history of calls, each as `[days ago, job, dollars]`. A job's call is also a run. */
function lived(box, calls) {
  const records = calls.flatMap(([days, job, cost]) => {
    const at = NOW - days * DAY;
    return [
      { type: "call", at, kind: "ok", account: "default", job, cost, tokens: cost && cost * 1e5 },
      { type: "call", at, kind: "refused", account: "default", job },
      ...job ? [{ type: "run", at, job, result: "ok", cost }] : [],
      ...job ? [{ type: "run", at, job, result: "skipped" }] : [],
    ];
  });
  const lines = records.map((record) => `${JSON.stringify({ v: 1, ...record })}\n`);
  box.write(`${box.dataDir}/history/000001.jsonl`, lines.join(""));
}

const WEEKS = [[9, "digest", 2], [3, "digest", 3], [2, "review", 5], [1, "review", 1], [
  1,
  undefined,
  1,
], [1, "plain"]];

e2e("usage --json ranks the jobs, with the calls outside jobs as one row", async (box) => {
  lived(box, WEEKS);
  const usage = async (...args) => JSON.parse((await box.run(["usage", "--json", ...args])).stdout);
  const { since, jobs, windows } = await usage();
  assert.deepEqual([since, windows], [NOW - 7 * DAY, []]);
  assert.deepEqual(jobs.map((job) => [job.label, job.runs, job.calls, job.cost_usd, job.tokens]), [
    ["review", 2, 2, 6, 6e5],
    ["digest", 1, 1, 3, 3e5],
    [null, 0, 1, 1, 1e5],
    ["plain", 1, 1, 0, 0],
  ]);
  assert.equal((await usage("--since", "30d")).jobs[1].cost_usd, 5);
  assert.equal((await box.run(["usage", "--since", "soon"])).code, 2);
});

e2e("usage shows share and change, charts the week, and says what it cannot know", async (box) => {
  box.claude(withUsage(0.2, 0.5));
  await box.call(STREAM_JSON);
  lived(box, WEEKS);
  const { stdout } = await box.run(["usage"]);
  assert.match(stdout, /^review +2 +2 +600k +\$6\.00 +60% +new$/m);
  assert.match(stdout, /^digest +1 +1 +300k +\$3\.00 +30% +\+50%$/m);
  assert.match(stdout, /^\(outside jobs\) +2 +100k +\$1\.00 +10%/m);
  assert.match(stdout, /^plain +1 +1 +\? +\?$/m);
  assert.match(stdout, /^ {2}100% \|.*\*X.*·\| reset$/m);
  assertHas(
    stdout.replaceAll("\n", " "),
    "estimate at API prices",
    "does not see",
    "2 calls is not",
  );
  assert.deepEqual(stdout.split("\n").filter((line) => line.length > 80), []);
});

e2e("a long history is summed exactly, and many jobs fit one screen", async (box) => {
  lived(box, Array.from({ length: 720 }, (_, n) => [(719 - n) * HOUR / DAY, `job-${n % 40}`, 1]));
  const { stdout } = await box.run(["usage"]);
  assert.match(stdout, /^\(28 more jobs\)/m);
  assert.match(stdout, /^Total +169 +169 .* \$169\.00 +100% +\+1%$/m);
});
