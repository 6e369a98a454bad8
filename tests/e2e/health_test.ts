import assert from "node:assert/strict";
import { presentable } from "../../lib/cli/commands/health.ts";
import { runChecks, worstOf } from "../../lib/health/checks.ts";
import { gatherFacts } from "../../lib/health/facts.ts";
import { inProcess } from "../support/in_process.ts";
import { HOUR, LOGGED_OUT, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

function checksIn(box) {
  return inProcess(
    box,
    async (settings) => runChecks(await gatherFacts(settings)).map(presentable),
  );
}

/** Asserts that this is among the results, with a fix, and that none is worse. */
function assertFound(results, level, check, message) {
  const found = results.find((result) => result.check === check && result.level === level);
  assertHas(found?.message, message);
  assert.ok(found.fix);
  assert.equal(worstOf(results), level);
}

e2e("when all is well, every line is OK", async (box) => {
  box.now = undefined;
  await box.job("j", "claude -p hi");
  await box.run(["tick"]);
  const { code, stdout } = await box.run(["health"]);
  assert.equal(code, 0);
  assert.deepEqual(stdout.trimEnd().split("\n").filter((line) => !line.startsWith("OK ")), []);
  await box.run(["health", "--notify"]);
  assert.deepEqual(box.alerts, []);
});

const meet = (reply) => (box) => (box.claude(reply), box.call());

const PLIST = `<plist version="1.0"><dict><key>ProgramArguments</key><array>
<string>~/bin/claude-quota-guard</string><string>--job</string><string>a</string>
</array></dict></plist>`;

for (
  const [level, check, message, arrange] of [
    ["RED", "alerts", "no alert channel", (box) => delete box.env.CLAUDE_GUARD_WEBHOOK_URL],
    ["RED", "outbox", "1 alert stuck", (box) => {
      box.webhook.answer = () => new Response("", { status: 500 });
      return runHere(box, ["ask", "Why?"]);
    }],
    [
      "RED",
      "config",
      'Did you mean "webhook_url"?',
      (box) => box.write(box.configFile, "webhok_url = 1", 0o600),
    ],
    ["RED", "circuits", "auth", meet(LOGGED_OUT)],
    ["RED", "jobs", "job j is failing", (box) => box.job("j", "false")],
    [
      "RED",
      "jobs",
      "job j is held",
      (box) => box.job("j", "false", ["--degrade-after=1", "--on-streak=hold"]),
    ],
    ["RED", "jobs", "job j cannot start", (box) => box.run(["--job", "j", "true"])],
    ["RED", "jobs", "job j is overdue", async (box) => {
      await box.job("j", "true", ["--expect-every", "1h"]);
      box.now += 2 * HOUR;
    }],
    [
      "RED",
      "launch-agents",
      "~/Library/LaunchAgents/mine.plist",
      (box) => box.write(`${box.home}/Library/LaunchAgents/mine.plist`, PLIST),
    ],
    ["WARN", "circuits", "open until Wed Jan 6 05:01", meet(WEEKLY_LIMIT)],
    ["WARN", "last-success", "for 30 hours", async (box) => {
      await box.call();
      box.now += 30 * HOUR;
    }],
    [
      "WARN",
      "path",
      "the classic guard",
      (box) =>
        box.script(
          `${box.root}/bin/claude`,
          "# CLAUDE_QUOTA_JOB_SKIPPED claude-quota-circuit.json",
        ),
    ],
    ["WARN", "clock", "CLAUDE_GUARD_NOW", () => {}],
    ["WARN", "path", "bypasses the guard", (box) => box.env.PATH += `:${box.root}/real`],
    ["WARN", "tick", "not running", () => {}],
    ["WARN", "questions", "1 open question", (box) => runHere(box, ["ask", "Why?"])],
    ["WARN", "config", "others can read", (box) => box.write(box.configFile, "", 0o644)],
  ]
) {
  e2e(`${check} is ${level} for "${message}", with a fix`, async (box) => {
    await arrange(box);
    assertFound(await checksIn(box), level, check, message);
  });
}

for (
  const [level, check, message, arrange] of [
    ["RED", "state", "not writable", (box) => box.write(`${box.home}/.claude/state`, "a file")],
    [
      "RED",
      "state",
      "the database cannot be used",
      (box) => box.shell(`rm -f ${box.paths.database}; mkdir -p ${box.paths.database}`),
    ],
    ["WARN", "circuits", "could not be checked", (box) => box.write(box.stateFile, "{")],
  ]
) {
  e2e(`health --json is ${level} for "${message}", and exits 1 only for RED`, async (box) => {
    await arrange(box);
    const { code, stdout } = await box.run(["health", "--json"]);
    const report = JSON.parse(stdout);
    assertFound(report.checks, level, check, message);
    assert.deepEqual([report.level, code], [level, level === "RED" ? 1 : 0]);
  });
}

e2e("an entry of ours is RED if it failed or is not loaded, and WARN if unknown", async (box) => {
  const launchctl = (list) =>
    box.script(`${box.root}/bin/launchctl`, `case $1 in list) ${list};; print) exit 113;; esac`);
  const listing = (exit) =>
    launchctl(`printf 'PID\\tStatus\\tLabel\\n-\\t${exit}\\tclaude-quota-guard.j\\n'`);
  const entry = async () => (await checksIn(box)).find(({ check }) => check === "scheduler");
  listing(0);
  await box.run([
    "schedule",
    "j",
    "--every",
    "1h",
    "--scheduler",
    "launchd",
    "--yes",
    "--",
    "true",
  ]);
  assert.equal((await entry()).message, "1 definition loaded");

  listing(1);
  assertHas(Object.values(await entry()).join(), "RED", "last exited with 1");
  box.claude(WEEKLY_LIMIT);
  await box.job("j", "claude -p hi");
  assert.equal((await entry()).level, "OK");

  launchctl("printf 'PID\\tStatus\\tLabel\\n'");
  assertHas(Object.values(await entry()).join(), "RED", "not loaded", "launchctl bootstrap");
  launchctl("exit 1");
  assertHas(Object.values(await entry()).join(), "WARN", "could not be checked");
});

e2e("--notify sends the problems each time that it is asked", async (box) => {
  box.write(box.configFile, "cooldown_seconds = 'long'", 0o600);
  await repeat(2, () => box.run(["health", "--notify"]));
  assert.equal(box.alerts.length, 2);
  assertHas(box.alerts[0], "health RED", "cooldown_seconds", "Next:");
});
