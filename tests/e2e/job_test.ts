import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { useClock } from "../support/limit.ts";
import { DAY, HOUR, MAX_TURNS, OK, OVERLOADED, WEEKLY_LIMIT } from "../support/replies.ts";
import {
  assertHas,
  e2e,
  EXECUTABLE,
  hasCommand,
  isAlive,
  PAUSE,
  repeat,
  until,
} from "../support/sandbox.ts";
import { jobsHere } from "../support/subcommands.ts";

const firstLog = (box) => `${box.paths.logs}/j/${namesIn(`${box.paths.logs}/j`).sort()[0]}`;
const startJob = (box, code, options = []) =>
  box.start(["--job", "j", ...options, "--", "sh", "-c", code]);

/** As if the job had run that often on the day before. */
function addOldLogs(box, count) {
  for (let run = 0; run < count; run++) {
    box.write(`${box.paths.logs}/j/20261231T1200${10 + run}Z-run${run}.log`, "");
  }
}

e2e("a good job passes its streams through, and every way to claude is guarded", async (box) => {
  const code = `cat; echo $CLAUDE_AUTOMATION_GUARD >&2; cd /
    for claude in claude "$CLAUDE" "$CLAUDE_BIN"; do "$claude" -p hi; done
    claude-quota-guard --version >/dev/null`;
  box.claude('echo "depth $CLAUDE_GUARD_DEPTH"');
  const env = { PATH: `${box.root}/real:${box.env.PATH}` };
  const { code: exit, stdout, stderr } = await box.job("j", code, [], { input: "in\n", env });
  assert.deepEqual([exit, stdout, stderr], [0, `in\n${"depth 1\n".repeat(3)}`, "1\n"]);
  assert.deepEqual(box.alerts, []);
});

e2e("a command that is the real claude runs through the guard", async (box) => {
  box.claude(WEEKLY_LIMIT);
  await box.run(["--job", "j", "--", box.realClaude, "-p", "hi"]);
  assert.deepEqual(box.titles, ["circuit OPEN (reason=quota-message)"]);
});

e2e(
  "a streak that ends before it is explained is told at its start and on recovery",
  async (box) => {
    const options = ["--degrade-after", "4"];
    assert.equal((await box.job("j", "echo out; echo err >&2; exit 4", options)).code, 4);
    assertHas(box.alerts[0], "job j FAILED", "exit 4", "1 failure", "> out", "> err");
    assertHas(box.alerts[0], "Log: claude-quota-guard logs j --failed");
    const log = firstLog(box);
    assert.deepEqual(box.read(log).split("\n").sort(), ["", "err", "out"]);
    assert.equal(Deno.statSync(log).mode & 0o777, 0o600);

    await repeat(3, () => box.job("j", "exit 4", options));
    await repeat(2, () => box.job("j", "true", ["--degrade-after", "0"]));
    assert.deepEqual(box.titles, [
      "job j FAILED",
      "job j RECOVERED",
    ]);
  },
);

e2e("a run fails if its last claude call did, though the script swallowed it", async (box) => {
  box.claude({ stdout: MAX_TURNS.stdout, exit: 0 });
  assert.equal((await box.job("j", "claude -p hi || true")).code, 0);
  assertHas(box.alerts[0], "job j FAILED", "max turns");

  box.claude(`[ "$2" = good ] || exit 1`);
  await box.job("j", "claude -p bad; claude -p good");
  assert.equal(box.titles.at(-1), "job j RECOVERED");
});

e2e("a run cut short by a limit adds to no streak, and sends no alert of its own", async (box) => {
  box.claude(WEEKLY_LIMIT);
  const fire = () => box.job("j", "claude -p hi; exit 9", ["--degrade-after", "1"]);
  assert.equal((await fire()).code, 9);
  await box.run(["--reset"]);
  assert.equal((await fire()).code, 9);
  assert.deepEqual(box.titles.filter((title) => title.startsWith("job")), []);
});

e2e("logs are capped in size, keeping the end, and in count and age", async (box) => {
  await box.job("j", "seq 400000; exit 1");
  const log = box.read(firstLog(box));
  assert.ok(log.length <= 1024 * 1024 && log.length > 1_000_000);
  assert.match(log, /^\[earlier output was dropped\]\n25\d{4}\n[^]*\n400000\n$/);

  addOldLogs(box, 20);
  await repeat(2, () => (box.now++, box.job("j", "true")));
  assert.equal(namesIn(`${box.dataDir}/logs/j`).length, 20);
  box.now += 31 * DAY;
  await box.run(["tick"]);
  assert.deepEqual(namesIn(`${box.dataDir}/logs/j`), []);
});

e2e("a run whose guard is killed has still kept its job's logs to the cap", async (box) => {
  addOldLogs(box, 20);
  const run = startJob(box, PAUSE);
  await until(() => hasCommand(box));
  run.kill("SIGKILL");
  await run.done;
  assert.equal(namesIn(`${box.dataDir}/logs/j`).length, 20);
});

e2e(
  "an overlapping firing is skipped, and a run far older than usual is told once",
  async (box) => {
    const first = startJob(box, PAUSE);
    await until(() => box.read("started"));
    const { code, stderr } = await box.job("j", "echo twice");
    assert.deepEqual([code, box.alerts], [0, []]);
    assertHas(stderr, "CLAUDE_QUOTA_JOB_SKIPPED job=j reason=already-running");

    box.now += HOUR + 1;
    await repeat(2, () => box.job("j", "echo twice"));
    assert.deepEqual(box.titles, ["job j has probably HUNG"]);
    assertHas(box.alerts[0], "claude-quota-guard stop j");
    box.write("go", "");
    await first.done;
  },
);

/** A child, one in a session of its own, and one whose parent has gone. */
const TREE = `sleep 600 & echo $! >> pids
  python3 -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)' >> pids &
  (sleep 600 & echo $! >> pids); echo $$ >> pids; wait`;

async function treeOf(box) {
  await until(() => box.read("pids")?.trim().split("\n").length === 4);
  return box.read("pids").trim().split("\n");
}

e2e("a timeout ends the whole tree and exits 124, even past an ignored SIGTERM", async (box) => {
  const clock = useClock(box);
  const job = startJob(box, `trap '' TERM; ${TREE}`, ["--timeout", "10m"]);
  const pids = await treeOf(box);
  await until(() => hasCommand(box));
  clock.advance(601);
  assert.equal((await job.done).code, 124);
  await until(() => !pids.some(isAlive));
  assertHas(box.alerts[0], "timed out after 10m");
});

e2e("a timeout follows the real clock too", async (box) => {
  assert.equal((await box.job("j", "exec sleep 600", ["--timeout", "1s"])).code, 124);
  assertHas(box.alerts[0], "timed out after 1s");
});

for (const signal of ["SIGTERM", "SIGINT"]) {
  e2e(`${signal} ends the whole tree, and is told`, async (box) => {
    const job = startJob(box, TREE);
    const pids = await treeOf(box);
    job.kill(signal);
    assert.equal((await job.done).signal, signal);
    assert.deepEqual(pids.filter(isAlive), []);
    assertHas(box.alerts[0], `killed by ${signal}`);
  });
}

e2e("a stop that cuts off output still waiting for its reader is no success", async (box) => {
  const code = "head -c 900000 /dev/zero; echo $$ > started";
  const job = box.spawn([EXECUTABLE, "--job", "j", "--", "sh", "-c", code]);
  await until(() => box.read("started") && !isAlive(box.read("started")));
  job.kill("SIGTERM");
  assert.equal((await job.status).signal, "SIGTERM");
  assertHas(box.alerts[0], "killed by SIGTERM");
});

e2e("after kill -9 the job ends too, and the next firing reports that and runs", async (box) => {
  const job = startJob(box, TREE);
  const pids = await treeOf(box);
  // On a Mac, a kill in the command's first instant comes before the reaper knows of it.
  await until(() => hasCommand(box));
  job.kill("SIGKILL");
  await until(() => !pids.some(isAlive));
  await repeat(2, async () => assert.equal((await box.job("j", "echo ran")).stdout, "ran\n"));
  assert.deepEqual(box.titles, ["job j VANISHED"]);
});

e2e("--retry runs once more after a passing fault, and after nothing else", async (box) => {
  const runs = async (label, reply, options = ["--retry", "--retry-delay", "0"]) => {
    box.claude(reply, OK);
    return (await box.job(label, "echo began; claude -p hi", options)).stdout.match(/began/g)
      .length;
  };
  assert.equal(await runs("overloaded", OVERLOADED), 2);
  assert.equal(await runs("own-fault", MAX_TURNS), 1);
  assert.equal(await runs("script", "exit 3"), 1);
  assert.equal(await runs("undeclared", OVERLOADED, []), 1);

  const alerts = box.alerts.length;
  const onlyAtFirst = "[ -f seen ] && exit 0; touch seen; echo 'API Error: 500 Oops'; exit 1";
  assert.deepEqual([await runs("mended", onlyAtFirst), box.alerts.length], [2, alerts]);
});

e2e("--max-starts brakes a scheduler that fires too fast, and says so once", async (box) => {
  const fire = () => box.job("j", "echo ran", ["--max-starts", "2/10m"]);
  await repeat(2, fire);
  await repeat(
    2,
    async () => assertHas((await fire()).stderr, "reason=start-limit remaining=600s"),
  );
  box.now += 600;
  assert.deepEqual([(await fire()).stdout, box.alerts.length], ["ran\n", 1]);
});

e2e("--then runs only after a clean run, and its failure is told", async (box) => {
  const then = ["--then", "echo then >> trace"];
  await box.job("good", "true", then);
  await box.job("bad", "false", then);
  box.claude(MAX_TURNS);
  await box.job("swallowed", "claude -p hi; true", then);
  assert.equal((await box.job("later", "true", ["--then", "echo oops; exit 5"])).code, 0);
  assertHas(box.alerts.at(-1), "--then", "exit 5", "oops");
  await box.run(["--open", "60", "pause"]);
  await box.job("good", "true", then);
  assert.equal(box.read("trace"), "then\n");
});

for (
  const [args, code, message] of [
    [["j", "./run.sh"], 2, '"--" is missing'],
    [["--", "true"], 2, "label is missing"],
    [["j", "--repo", "/", "--", "true"], 2, "git repository"],
    [["j", "--tasks", "nope.md", "--", "true"], 2, "nope.md"],
    [["j", "--", "no-such-program"], 127, "Command not found: no-such-program"],
  ]
) {
  e2e(`a job that cannot start says "${message}", and alerts once`, async (box) => {
    await repeat(2, async () => {
      const result = await box.run(["--job", ...args]);
      assert.equal(result.code, code);
      assertHas(result.stderr, message);
    });
    assert.equal(box.alerts.length, 1);
    assertHas(box.alerts[0], "CANNOT START", message);
  });
}

e2e("a mistake at a terminal is not alerted", async (box) => {
  assert.equal((await box.inTerminal([EXECUTABLE, "--job", "j", "true"])).code, 2);
  assert.deepEqual(box.alerts, []);
});

e2e("no label reaches outside the state folder, and no two share a file", async (box) => {
  const labels = ["../../../../escape", "日報", "__proto__"];
  for (const label of labels) await box.job(label, "exit 1");
  assert.equal(box.alerts.length, labels.length);
  assert.deepEqual(namesIn(`${box.home}/.claude/state`), ["claude-quota-guard"]);
  assert.equal(namesIn(`${box.dataDir}/logs`).length, labels.length);
});

e2e(
  "after kill -9, the next firing does not overlap a command that is slow to die",
  async (box) => {
    const job = startJob(box, `trap '' TERM; ${PAUSE}`);
    await until(() => box.read("started") && hasCommand(box));
    job.kill("SIGKILL");
    await job.done;
    const { stdout } = await box.job("j", "ps -o stat= -p $(cat started); echo ran");
    assert.match(stdout, /^(Z.*\n)?ran\n$/);
  },
);

e2e("a private key that comes in two parts reaches neither log nor alert", async (box) => {
  box.write("first", "-----BEGIN PRIVATE KEY-----\nhushAAAA\n");
  await box.job(
    "j",
    "cat first; sleep 0.6; printf 'hushBBBB\\n-----END PRIVATE KEY-----\\n'; exit 1",
  );
  assert.doesNotMatch(box.alerts[0] + box.read(firstLog(box)), /hush/);
});

e2e("a script saved with CRLF is told with that cause", async (box) => {
  await box.run(["--job", "j", "--", box.script("run.sh", "#!/bin/sh\r\ntrue\r\n")]);
  assertHas(box.alerts[0], "CRLF");
});

e2e("a job that is unscheduled while it runs stays forgotten", async (box) => {
  const job = startJob(box, `${PAUSE}; exit 1`);
  await until(() => box.read("started") && hasCommand(box));
  await box.run(["unschedule", "j", "--yes"]);
  box.write("go", "");
  await job.done;
  assert.deepEqual([await jobsHere(box), box.alerts], [[], []]);
});

e2e("a clock that goes back does not hide that the last call failed", async (box) => {
  box.claude(`[ "$2" = bad ] && { echo "Error: Reached max turns (9)"; exit 1; }; echo OK`);
  await box.job("j", `claude -p good; CLAUDE_GUARD_NOW=${box.now - 3600} claude -p bad; true`);
  assert.deepEqual(box.titles, ["job j FAILED"]);
});
