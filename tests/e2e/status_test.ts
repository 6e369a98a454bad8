import assert from "node:assert/strict";
import {
  DAY,
  HOUR,
  NOW,
  OK,
  STREAM_JSON,
  streamed,
  WEEKLY_LIMIT,
  withUsage,
} from "../support/replies.ts";
import { assertHas, e2e, EXECUTABLE } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

const PRICED = `claude -p "a private prompt" ${STREAM_JSON.join(" ")}`;

/** Three days: a good run, a failure, and a limit that skips a firing for two hours. */
async function threeDays(box) {
  box.now = NOW - 2 * DAY;
  box.claude(streamed({ total_cost_usd: 0.25, result: "a private answer" }));
  await box.job("digest", PRICED);
  box.now += DAY;
  await box.job("digest", `${PRICED}; exit 4`);
  box.now += DAY;
  await box.job("日報と、とても長い名前のついた仕事", "true");
  box.claude(withUsage(0.42));
  await box.call(STREAM_JSON);
  box.claude(WEEKLY_LIMIT);
  await box.call();
  await box.job("digest", PRICED);
  return [box.paths.database, box.stateFile].map((path) => Deno.readFileSync(path));
}

/** The first test lives through those days for all. */
let stored;

async function live(box) {
  const [database, circuits] = stored ??= await threeDays(box);
  box.write(box.paths.database, database, 0o600);
  box.write(box.stateFile, circuits, 0o600);
}

e2e("status shows circuits, gauges and jobs, aligned within 80 columns", async (box) => {
  await live(box);
  const { stdout } = await box.run(["status"]);
  assertHas(stdout, "quota-message", "Wed Jan 6 05:01", "42%", "cost is known only");
  assert.match(stdout, /^digest +skipped: quot.* 0s +1 +\$0\.25 {2}\.{11}ox-$/m);

  const columns = (line) => line.replace(/[\u3000-\u9fff]/g, "xx").length;
  const lines = stdout.split("\n");
  assert.deepEqual(lines.filter((line) => columns(line) > 80), []);
  assert.equal(new Set(lines.filter((line) => /\.{10}.{4}$/.test(line)).map(columns)).size, 1);
});

e2e("colour is only for a terminal, and NO_COLOR turns it off", async (box) => {
  const coloured = ({ stdout }) => stdout.includes("\x1b[");
  assert.equal(coloured(await box.run(["status"])), false);
  assert.equal(coloured(await box.inTerminal([EXECUTABLE, "status"])), true);
  assert.equal(
    coloured(await box.inTerminal([EXECUTABLE, "status"], { env: { NO_COLOR: "1" } })),
    false,
  );
});

e2e("status --json is the status JSON, with the quota and the jobs", async (box) => {
  await live(box);
  const { jobs, quota, needs_you, paid, ...rest } = JSON.parse(
    (await box.run(["status", "--json"])).stdout,
  );
  assert.deepEqual(rest, await box.status());
  assert.deepEqual(paid, []);
  assert.deepEqual(needs_you.map(({ label, kind }) => [label, kind]), [["digest", "failed"]]);
  assert.deepEqual(quota.map(({ utilization }) => utilization), [0.42, 1]);
  const { label, last_result, streak, cost_usd } = jobs[0];
  assert.deepEqual([label, last_result, streak, cost_usd], ["digest", "skipped", 1, 0.25]);
});

e2e("history totals time down, skips and spend, and holds no prompt or answer", async (box) => {
  await live(box);
  box.now += 2 * HOUR;
  box.claude(OK);
  await box.call();
  box.now += HOUR;
  const totals = async (...args) =>
    JSON.parse((await runHere(box, ["history", "--json", ...args])).stdout).totals;
  const { down_seconds, runs_skipped, runs_failed, spend_usd, incidents, calls } = await totals();
  assert.deepEqual([down_seconds, runs_skipped, runs_failed], [2 * HOUR, 1, 1]);
  assert.deepEqual([spend_usd, incidents, calls], [0.5, 1, 5]);
  assert.equal((await totals("--since", "2h")).down_seconds, HOUR);
  assert.equal((await totals("digest")).calls, 2);

  const { stdout } = await box.run(["history"]);
  assertHas(
    stdout,
    "digest failed (exit 4)",
    "closed quota-message after 2h",
    "$0.50",
    "unknown cost",
  );
  assert.doesNotMatch((await runHere(box, ["history", "--json"])).stdout, /private/);
  assert.equal((await runHere(box, ["history", "digets"])).code, 2);
});
