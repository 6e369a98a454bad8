import assert from "node:assert/strict";
import * as reply from "../support/replies.ts";
import { sleep } from "../../lib/base/clock.ts";
import { shellWord } from "../../lib/base/text.ts";
import { recordCall } from "../circuit/here.ts";
import { statusOf, storeOutage } from "../circuit/stored.ts";
import { fakeCrontab } from "../schedule/fakes.ts";
import { alreadyScheduled } from "../schedule/here.ts";
import { schedule } from "../schedule/scheduling.ts";
import { AGENT, untilState, viewOf } from "../support/agent.ts";
import { fireLine, meetLimit, useFastClock } from "../support/limit.ts";
import { assertHas, e2e, PAUSE, until } from "../support/sandbox.ts";
import { jobsHere } from "../support/subcommands.ts";

const { DAY, HOUR, NOW, SESSION_RESET, WEEKLY_LIMIT } = reply;
const KEY = "sk-ant-api03-not-a-real-key";
const PAYING = "job j is PAYING on the overflow key";
const MONTH = "overflow has reached its MONTHLY CAP";
const FAILED = "overflow key FAILED";

/** Fails on the plan. On the key it notes its budget in `paid`, runs $ON_KEY, and spends $COST. */
function claudeWith({ stdout }) {
  return `
[ "$CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR" ] || { printf %s ${shellWord(stdout)}; exit 1; }
for word; do case $before in --session-id) id=$word ;; --max-budget-usd) most=$word ;; esac; before=$word; done
[ "$(cat <&9)" ] && echo "$most" >> paid
eval "$ON_KEY"
mkdir -p "$HOME/.claude/projects/work"
printf '%s\\n' '{"type":"user","message":{"content":"hi"}}' \\
  '{"type":"assistant","message":{"content":[{"type":"text","text":"Done"}]}}' \\
  '{"type":"cost-state","totalCostUSD":'"\${COST:-1}}" > "$HOME/.claude/projects/work/$id.jsonl"
echo Done`;
}

/** A test in which the plan has just met `limit`. */
function atLimit(name, body, limit = WEEKLY_LIMIT) {
  e2e(name, async (box) => {
    box.claude(claudeWith(limit));
    box.script("key", `echo >> ${box.work}/fetched; echo ${KEY}; echo "user: me"`);
    box.env.CLAUDE_GUARD_OVERFLOW_KEY_COMMAND = box.path("key");
    box.env.CLAUDE_GUARD_OVERFLOW_MONTHLY_USD = "5";
    storeOutage(box, limit);
    await body(box);
  });
}

function start(box, { label = "j", options = [], env } = {}) {
  const line = ["--job", label, "--overflow", "3", ...options, "--", "claude", "-p", "hi"];
  return box.start(line, { env });
}

const fire = (box, how) => start(box, how).done;
const budgets = (box) => box.read("paid")?.trim().split("\n").map(Number) ?? [];

atLimit("only a job with --overflow pays, and the circuit stays open for the rest", async (box) => {
  assertHas((await box.job("other", "claude -p hi")).stderr, "JOB_SKIPPED");
  assert.equal(box.read("fetched"), undefined);
  assert.equal((await fire(box)).stdout, "Done\n");
  box.now += HOUR;
  await fire(box);
  // One probe is for the limit. This claude names no model, so each run also asks for that.
  assert.deepEqual([budgets(box), box.probes.length], [[3, 3], 1 + 2]);
  assert.equal((await box.call()).code, 75);
  assert.deepEqual(box.titles, [PAYING]);
  assertHas(box.alerts[0], "$3.00", "$5.00");
  assertHas((await box.run(["report"])).stdout, "Work on the plan has been stopped");

  box.claude(reply.OK);
  box.now += 60;
  assert.deepEqual([(await fire(box)).stdout, budgets(box).length], ["OK\n", 2]);
  assertHas(box.alerts.at(-1), "CLOSED", "Paid on your API key: $2.00");
  assert.ok(!(box.everythingIn(box.home) + box.alerts).includes(KEY));
});

atLimit("without both settings a job runs as usual, and it and health say why", async (box) => {
  box.env.CLAUDE_GUARD_OVERFLOW_MONTHLY_USD = undefined;
  assertHas((await fire(box)).stderr, "set overflow_monthly_usd", "JOB_SKIPPED");
  box.claude(reply.OK);
  box.now += HOUR;
  assert.equal((await fire(box)).stdout, "OK\n");
  assert.match((await box.run(["health"])).stdout, /WARN.*overflow_monthly_usd/);
  assert.equal(box.read("fetched"), undefined);
});

atLimit(
  "a job does not pay if an agent has started it, or its call cannot be continued",
  async (box) => {
    box.write(box.configFile, `overflow_key_command = "${box.path("key")}"\n`, 0o600);
    const inner = `claude-quota-guard --job inner --overflow 3 -- claude -p hi 2> inner`;
    await fire(box, { env: { ON_KEY: `ON_KEY= ${inner}` } });
    assertHas(box.read("inner"), "an agent has started it", "JOB_SKIPPED");
    const call = ["claude", "-p", "hi", "--no-session-persistence"];
    assertHas(
      (await box.run(["--job", "j", "--overflow", "3", "--", ...call])).stderr,
      "JOB_SKIPPED",
    );
    assertHas(
      (await box.job("j", `true; ${call.join(" ")}`, ["--overflow", "3"])).stderr,
      "CIRCUIT_OPEN",
    );
    assert.deepEqual(budgets(box), [3]);
  },
);

atLimit("a job does not pay if an agent fires it with run", async (box) => {
  fakeCrontab(box);
  const config = `overflow_key_command = "${box.path("key")}"\noverflow_monthly_usd = 20\n`;
  box.write(box.configFile, config, 0o600);
  const flags = ["--every", "1d", "--overflow", "3", "--catch-up=0"];
  await alreadyScheduled(box, "cron", { label: "inner", flags, command: ["claude", "-p", "hi"] });
  await fire(box, { env: { ON_KEY: "claude-quota-guard run inner 2> inner" } });
  assert.deepEqual(budgets(box), [3]);
  assertHas(box.read("inner"), "an agent has started it");
});

e2e("--overflow is refused with --spare and --yield-at", async (box) => {
  for (const options of [["--spare"], ["--yield-at", "80%"]]) {
    const { code, stderr } = await fire(box, { options });
    assert.notEqual(code, 0);
    assertHas(stderr, "--overflow", options[0]);
  }
  assert.equal(box.calls.length, 0);
});

e2e("schedule and apply write no entry with both, and name a missing setting", async (box) => {
  const crontab = fakeCrontab(box);
  const { stderr } = await schedule(box, "cron", { flags: ["--every", "1h", "--overflow", "3"] });
  assertHas(stderr, "overflow_key_command and overflow_monthly_usd");
  const before = crontab.text();
  const keys = 'every = "1h"\ncommand = ["true"]\nspare = true';
  box.write("jobs.toml", `[defaults]\noverflow = 3\n[jobs.other]\n${keys}\n`);
  for (const args of [["schedule", "job", "--spare"], ["apply", "jobs.toml"]]) {
    assertHas((await box.run([...args, "--yes"])).stderr, "drop one");
  }
  assert.equal(crontab.text(), before);
});

atLimit("a script that tick starts anew does not get its --overflow again", async (box) => {
  const crontab = fakeCrontab(box);
  const config = `overflow_key_command = "${box.path("key")}"\noverflow_monthly_usd = 20\n`;
  box.write(box.configFile, config, 0o600);
  const flags = ["--every", "1d", "--overflow", "1", "--retry"];
  const command = ["sh", "-c", "echo >> starts; claude -p one; claude -p two"];
  await alreadyScheduled(box, "cron", { label: "j", flags, command });
  const onPlan = `[ "$CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR" ] || { ${AGENT} }`;
  meetLimit(box, onPlan + claudeWith(WEEKLY_LIMIT));
  const job = fireLine(box, crontab.text());
  await untilState(box, "waiting");
  await box.run(["--reset"]);
  await until(() => box.read("steps"));
  await untilState(box, "waiting");
  job.kill("SIGKILL");
  await untilState(box, "parked");
  await box.run(["--reset"]);
  await box.run(["tick"]);
  await until(() => box.read("starts") === "\n\n");
  await untilState(box, "waiting");
  await box.run(["stop", "j"]);
  assert.deepEqual(budgets(box), [1]);
});

atLimit("nothing is paid while the database is locked", async (box) => {
  using _clock = useFastClock(box);
  const locked = `import sqlite3, subprocess, sys
db = sqlite3.connect(sys.argv[1]); db.execute("BEGIN IMMEDIATE")
subprocess.run(["claude", "-p", "hi"])`;
  const command = ["python3", "-c", locked, box.paths.database];
  const { stderr } = await box.run(["--job", "j", "--overflow", "3", "--", ...command]);
  assertHas(stderr, "overflow key is not used", "CIRCUIT_OPEN");
  assert.deepEqual([budgets(box), box.titles.includes(PAYING)], [[], false]);
});

atLimit("a login fault is not paid for", async (box) => {
  assertHas((await fire(box)).stderr, "JOB_SKIPPED");
  assert.equal(box.read("fetched"), undefined);
}, reply.LOGGED_OUT);

atLimit("nothing is paid during --open or a pause, or for a key's own limit", async (box) => {
  const env = { ANTHROPIC_API_KEY: "sk-ant-api03-another-key" };
  await fire(box, { label: "keyed", env });
  await box.run(["pause", "keyed"]);
  await fire(box, { label: "keyed" });
  assert.equal((await box.run(["--open", "600", "pause"])).code, 0);
  assertHas((await fire(box)).stderr, "JOB_SKIPPED");
  assert.equal(box.read("fetched"), undefined);
});

atLimit("a model's limit is paid for only where no fallback model serves", async (box) => {
  await fire(box);
  assert.deepEqual(budgets(box), [3]);
  box.claude(reply.OK);
  await fire(box, { env: { CLAUDE_GUARD_FALLBACK_MODEL: "sonnet" } });
  assert.ok(box.calls.at(-1).args.includes("sonnet"));
  assert.equal(box.read("fetched"), "\n");
}, reply.OPUS_LIMIT);

atLimit("a near reset is waited for, unless the run may not wait", async (box) => {
  box.now = SESSION_RESET - 600;
  start(box, { label: "patient", options: ["--catch-up"] });
  await untilState(box, "waiting");
  assert.deepEqual(budgets(box), []);
  assert.equal((await fire(box)).stdout, "Done\n");
}, reply.SESSION_LIMIT);

atLimit("the month's cap holds for all jobs, is alerted once, and ends with it", async (box) => {
  box.now = NOW + 29 * DAY;
  const limit = reply.failure("You've hit your weekly limit · resets Feb 3, 5am (UTC)");
  box.claude(claudeWith(limit));
  await recordCall(box, limit);
  for (const label of ["a", "b", "c", "d"]) await fire(box, { label, env: { COST: "2" } });
  assert.deepEqual(budgets(box), [3, 3, 1]);
  assert.equal(box.titles.filter((title) => title === MONTH).length, 1);
  box.now += 2 * DAY;
  await fire(box);
  assert.deepEqual(budgets(box), [3, 3, 1, 3]);
});

atLimit("--budget covers what is paid too", async (box) => {
  const options = ["--overflow", "3", "--budget", "1.5"];
  await box.job("j", "for n in 1 2 3; do claude -p hi; done", options);
  assert.deepEqual(budgets(box), [1.5, 0.5]);
});

atLimit("runs side by side cannot each take what is left of the month", async (box) => {
  const runs = [];
  for (const label of ["a", "b"]) {
    runs.push(start(box, { label, env: { ON_KEY: PAUSE } }));
    await until(() => budgets(box).length === runs.length);
  }
  runs.push(start(box, { label: "c" }));
  await untilState(box, "running", "c");
  assert.deepEqual(budgets(box), [3, 2]);
  box.write("go", "");
  for (const { done } of runs) assert.equal((await done).stdout, "Done\n");
  assert.ok(budgets(box)[2] <= 3);
});

atLimit("what a call had reserved when it was killed counts as spent", async (box) => {
  await fire(box, { env: { ON_KEY: "kill -9 $PPID $$" } });
  await fire(box);
  assert.deepEqual(budgets(box), [3, 2]);
});

atLimit("nothing is paid in a month whose payments were lost", async (box) => {
  await fire(box);
  box.write(box.paths.database, "This is no database. ".repeat(100));
  box.now = undefined;
  const resets = new Date(Date.now() + 3 * DAY * 1000).toDateString().slice(4, 10);
  box.claude(
    claudeWith(reply.failure(`You've hit your weekly limit · resets ${resets}, 5am (UTC)`)),
  );
  await box.run(["--reset"]);
  await box.call();
  assertHas((await fire(box)).stderr, "overflow key is not used");
  assert.deepEqual(budgets(box), [3]);
});

atLimit(
  "a failing key command is alerted once, without its output, and tried again",
  async (box) => {
    const good = box.read("key");
    for (
      const code of ["echo hunter2-output; echo hunter2-error >&2; exit 3", "echo hunter2-wrong"]
    ) {
      box.script("key", code);
      const { stderr } = await fire(box);
      assert.equal((await jobsHere(box))[0].last_result, "deferred");
      assert.doesNotMatch(stderr + box.alerts + box.everythingIn(box.home), /hunter2/);
      box.now += HOUR;
    }
    assert.deepEqual([box.titles, budgets(box)], [[FAILED], []]);
    assertHas(box.alerts[0], "overflow_key_command", "exit 3");
    assertHas((await box.run(["status"])).stdout, "Needs you", "overflow key failed");
    box.script("key", good);
    await fire(box);
    assert.deepEqual(box.titles, [FAILED, PAYING, "overflow key RECOVERED"]);
  },
);

atLimit("a fault of the key opens no circuit, and blames no job", async (box) => {
  const env = { ON_KEY: `echo "Invalid API key · Fix external API key ${KEY}"; exit 1` };
  await fire(box, { env });
  assertHas((await fire(box, { env })).stderr, "JOB_SKIPPED");
  assert.deepEqual(box.titles, [PAYING, FAILED]);
  assert.equal(statusOf(box).reason, "quota-message");
  assert.equal((await viewOf(box, "history")).totals.runs_failed, 0);
  assert.ok(!(box.everythingIn(box.home) + box.alerts).includes(KEY));
});

atLimit("status, usage and report show real money apart from the plan's estimates", async (box) => {
  await fire(box, { env: { COST: "1.25" } });
  const paid = [{ label: "j", paid_usd: 1.25 }];
  const [usage, report] = [await viewOf(box, "usage"), await viewOf(box, "report")];
  assert.deepEqual([(await viewOf(box, "status")).paid, usage.paid], [paid, paid]);
  assert.deepEqual([report.jobs[0].paid_usd, report.jobs[0].cost_usd], [1.25, 0]);
  assert.ok(usage.jobs.every(({ cost_usd }) => cost_usd === 0));
  assertHas((await box.run(["status"])).stdout, "API key this month: $1.25 of $5.00");
  assertHas((await box.run(["usage"])).stdout, "Paid on your API key", "j $1.25");
  assertHas((await box.run(["report"])).stdout, "j: 1 ok, $1.25 paid on the key");
  await box.run(["report", "--html", "page.html"]);
  assertHas(box.read("page.html"), "Paid on the key");
});

atLimit("no call pays while the probe of another finds that the plan is back", async (box) => {
  const onPlan = '[ "$CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR" ] && echo 1 >> paid; echo OK';
  box.claude(onPlan, "sleep 1; echo OK");
  box.now += 30;
  const code = `export CLAUDE_GUARD_NOW=${box.now + 120}; claude -p a & claude -p b & wait`;
  const { stdout } = await box.job("j", code, ["--overflow", "3"]);
  assert.deepEqual([stdout, budgets(box)], ["OK\nOK\n", []]);
});

atLimit("a call that has waited for its turn on the key asks for the plan again", async (box) => {
  const code = "claude -p a & until [ -f paid ]; do sleep 0.05; done; claude -p b; wait";
  const line = ["--job", "j", "--overflow", "3", "--budget", "2", "--", "sh", "-c", code];
  const { done } = box.start(line, { env: { ON_KEY: PAUSE } });
  await until(() => box.read("started"));
  await sleep(1);
  await box.run(["--reset"]);
  box.write("go", "");
  await done;
  assert.deepEqual(budgets(box), [2]);
});

atLimit("a call that waits follows the config as it is now", async (box) => {
  const env = {
    CLAUDE_GUARD_CONFIG: box.path("config.toml"),
    CLAUDE_GUARD_OVERFLOW_KEY_COMMAND: undefined,
    CLAUDE_GUARD_OVERFLOW_MONTHLY_USD: undefined,
  };
  const configure = (command, cap) =>
    box.write("config.toml", `overflow_key_command = "${command}"\noverflow_monthly_usd = ${cap}`);
  box.script("mended", `echo ${KEY}`);
  box.script("key", `[ -f failed ] && echo ${KEY}; touch failed`);
  configure(box.path("key"), 5);
  const { done } = start(box, { options: ["--catch-up"], env });
  await untilState(box, "waiting");
  configure("", 5);
  await box.run(["recover"]);
  await sleep(3);
  assert.deepEqual(budgets(box), []);
  box.script("key", "exit 1");
  configure(box.path("mended"), 2);
  assert.equal((await done).stdout, "Done\n");
  assert.deepEqual(budgets(box), [2]);
});
