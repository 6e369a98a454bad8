import assert from "node:assert/strict";
import { recordCall } from "../circuit/here.ts";
import { statusOf } from "../circuit/stored.ts";
import {
  DAY,
  failure,
  HOUR,
  LOGGED_OUT,
  MAX_TURNS,
  NO_CREDIT,
  NOW,
  OFFLINE,
  OK,
  WEEKLY_LIMIT,
  WEEKLY_RESET,
} from "../support/replies.ts";
import { e2e, PAUSE, repeat, until } from "../support/sandbox.ts";

const NO_PROBES = { env: { CLAUDE_GUARD_PROBE_SECONDS: "0" } };

e2e("a limit opens the circuit until its reset, and the next call is refused", async (box) => {
  box.claude(WEEKLY_LIMIT);
  const hit = await box.call();
  assert.deepEqual([hit.code, hit.stdout, hit.stderr], [1, WEEKLY_LIMIT.stdout, ""]);

  const refused = await box.call();
  const remaining = WEEKLY_RESET + 60 - NOW;
  assert.deepEqual([refused.code, refused.stdout, refused.stderr], [
    75,
    "",
    `CLAUDE_QUOTA_CIRCUIT_OPEN reason=quota-message remaining=${remaining}s\n`,
  ]);
  assert.deepEqual([box.calls.length, box.probes.length], [1, 0]);

  assert.deepEqual(box.titles, ["circuit OPEN (reason=quota-message)"]);
  for (const part of [Deno.hostname(), WEEKLY_LIMIT.stdout.trim(), "Wed Jan 6 05:01", "Next:"]) {
    assert.ok(box.alerts[0].includes(part), part);
  }
});

e2e("the alert gives the end in local time", async (box) => {
  box.claude(WEEKLY_LIMIT);
  await box.call([], { env: { TZ: "Asia/Tokyo" } });
  assert.match(box.alerts[0], /Wed Jan 6 14:01 \(Asia\/Tokyo\)/);
});

for (
  const [what, line, seconds] of [
    ["has just passed means five minutes", "5-hour limit · resets 11:50am (UTC)", 300],
    ["is not stated means the cooldown", "5-hour limit", 21600],
    ["is over 400 days away means the cooldown", "limit · resets Mar 1, 2028, 5am (UTC)", 21600],
  ]
) {
  e2e(`a reset that ${what}`, async (box) => {
    await recordCall(box, failure(`You've hit your ${line}`));
    assert.equal(statusOf(box).remaining_seconds, seconds);
  });
}

/** A whole call, whose exit status must be claude's own. */
async function callThrough(box, reply) {
  assert.equal((await box.call()).code, reply.exit ?? 0);
}

const QUOTA = "quota-message";

for (
  const [what, reply, reason, meet = recordCall] of [
    ["a login error", LOGGED_OUT, "auth", callThrough],
    ["a billing error", NO_CREDIT, "billing"],
    ["a match on the classic patterns", failure("Sorry, quota exceeded today"), QUOTA],
    ["prose that starts like a limit", failure("Daily limit reached on the shop's API"), QUOTA],
    [
      "exit 0 with a limit as its output",
      { stdout: "You've hit your limit\n" },
      QUOTA,
      callThrough,
    ],
    ["exit 0 with a limit on stderr", { stderr: "You've hit your limit\n" }, QUOTA, callThrough],
  ]
) {
  e2e(`${what} opens nothing if a probe is answered`, async (box) => {
    box.claude(reply, OK);
    await meet(box, reply);
    assert.deepEqual([box.probes.length, statusOf(box).is_open, box.alerts], [1, false, []]);
  });

  e2e(`${what} opens as ${reason} if a probe confirms it`, async (box) => {
    box.claude(reply);
    await meet(box, reply);
    const { reason: found, remaining_seconds, last_success } = statusOf(box);
    assert.deepEqual([found, remaining_seconds, last_success], [reason, 21600, 0]);
    assert.deepEqual(box.titles, [`circuit OPEN (reason=${reason})`]);
  });
}

e2e("an answer that quotes a limit opens nothing when its probe meets a blip", async (box) => {
  box.claude({ stdout: WEEKLY_LIMIT.stdout }, OFFLINE);
  await box.call();
  assert.equal(statusOf(box).is_open, false);
});

e2e("with probes off, a failed call is believed and exit 0 is not doubted", async (box) => {
  await recordCall(box, { stdout: WEEKLY_LIMIT.stdout }, NO_PROBES);
  assert.equal(statusOf(box).last_success, NOW);
  box.claude(LOGGED_OUT);
  await box.call([], NO_PROBES);
  assert.deepEqual([statusOf(box).reason, box.probes], ["auth", []]);
});

e2e("a probe is one toolless turn in an empty folder, as the failed call's caller", async (box) => {
  const seen = `${box.work}/seen`;
  box.claude(LOGGED_OUT, `echo "$(ls -A)|$CLAUDE_CODE_MAX_RETRIES|$ANTHROPIC_API_KEY" > ${seen}`);
  await box.call(["--model", "opus", "--bare"], { env: { ANTHROPIC_API_KEY: "key-one" } });
  const [{ args, cwd }] = box.probes;
  assert.equal(box.read(seen), "|0|key-one\n");
  assert.notEqual(cwd, box.work);
  const after = (flag) => args[args.indexOf(flag) + 1];
  assert.deepEqual(["--model", "--max-turns", "--tools"].map(after), ["opus", "1", ""]);
  assert.ok(!args.includes("--bare"));
});

e2e("a version that rejects the probe's flags gets a plainer form", async (box) => {
  const old = `case "$*" in *--tools*) echo "error: unknown option '--tools'" >&2; exit 1; esac`;
  box.claude(LOGGED_OUT, old);
  await box.call();
  assert.equal(box.probes.length, 2);
  assert.match(box.probes[1].args.join(" "), /--max-turns 1 .*--disallowedTools Bash,Write,Edit/);
  assert.equal(statusOf(box).is_open, false);
});

e2e("three failures in the window open the circuit if the probe fails too", async (box) => {
  box.claude(OFFLINE);
  await repeat(2, () => recordCall(box, OFFLINE));
  assert.deepEqual(statusOf(box).consecutive_failures, [NOW, NOW]);
  await box.call();
  const { reason, remaining_seconds, consecutive_failures } = statusOf(box);
  assert.deepEqual([reason, remaining_seconds, consecutive_failures], [
    "repeated-exit-1",
    21600,
    [],
  ]);
});

e2e("three failures open nothing if Claude answers, which is no caller's success", async (box) => {
  box.claude(failure("something odd"), OK);
  await repeat(2, () => recordCall(box, failure("something odd")));
  await box.call();
  const { is_open, consecutive_failures, last_success } = statusOf(box);
  assert.deepEqual([is_open, consecutive_failures, last_success], [false, [], 0]);
  assert.equal(box.probes.length, 1);
});

e2e("a caller's own failures never count towards the threshold", async (box) => {
  const badFlag = { stderr: "error: unknown option '--x'\n", exit: 1 };
  for (const reply of [MAX_TURNS, badFlag, failure("Prompt is too long")]) {
    await recordCall(box, reply);
  }
  box.claude("kill -TERM $$");
  await box.call();
  assert.deepEqual([statusOf(box).consecutive_failures, box.probes], [[], []]);
});

e2e("five failed calls in a row, a day apart, send one alert and open nothing", async (box) => {
  box.claude(OFFLINE);
  await repeat(4, () => (box.now += DAY, recordCall(box, OFFLINE)));
  await repeat(2, () => (box.now += DAY, box.call()));
  assert.deepEqual(box.titles, ["calls are FAILING (5 in a row)"]);
  assert.deepEqual([statusOf(box).is_open, box.probes], [false, []]);
});

for (
  const [verb, ending] of [
    ["closes", "echo OK"],
    ["extends", `echo "You've hit your limit · resets Jan 9, 5am (UTC)"; exit 1`],
  ]
) {
  e2e(`a call that began before the circuit opened never ${verb} it`, async (box) => {
    box.claude(`${PAUSE}; ${ending}`);
    const slow = box.call();
    await until(() => box.read("started") !== undefined);
    await recordCall(box, WEEKLY_LIMIT);
    box.write("go", "");
    await slow;
    assert.deepEqual([statusOf(box).open_until, box.alerts.length], [WEEKLY_RESET + 60, 1]);
  });
}

for (const [what, reply] of [["a limit", WEEKLY_LIMIT], ["a login error", LOGGED_OUT]]) {
  e2e(`six calls that meet ${what} together send one alert`, async (box) => {
    const together = `touch in.$$; until [ $(ls in.* | wc -l) -ge 6 ]; do sleep 0.1; done`;
    box.claude(`${together}; echo "${reply.stdout.trim()}"; exit 1`, reply);
    await Promise.all(Array.from({ length: 6 }, () => box.call()));
    assert.equal(box.alerts.length, 1);
    assert.equal(box.probes.length, reply === LOGGED_OUT ? 1 : 0);
  });
}

e2e("--status writes nothing", async (box) => {
  assert.deepEqual(await box.status(), {
    consecutive_failures: [],
    last_success: 0,
    open_until: 0,
    opened_at: 0,
    reason: null,
    version: 1,
    is_open: false,
    remaining_seconds: 0,
    circuits: [],
  });
  assert.deepEqual([...Deno.readDirSync(box.home)], []);
});

e2e("--open blocks every account, is never probed, and ends by time or --reset", async (box) => {
  await box.run(["--open", "7200", "maintenance"]);
  box.now += HOUR;
  const other = await box.call([], { env: { ANTHROPIC_API_KEY: "another" } });
  assert.equal(other.stderr, "CLAUDE_QUOTA_CIRCUIT_OPEN reason=maintenance remaining=3600s\n");
  const job = await box.job("nightly", "touch ran");
  assert.deepEqual([job.code, job.stderr, box.read("ran"), box.probes], [
    0,
    "CLAUDE_QUOTA_JOB_SKIPPED job=nightly reason=maintenance remaining=3600s\n",
    undefined,
    [],
  ]);
  await box.run(["--reset"]);
  assert.equal((await box.call()).code, 0);
  assert.deepEqual(box.titles, [
    "circuit OPEN (reason=maintenance)",
    "circuit CLOSED (reason=maintenance)",
  ]);
});

e2e("--open with a bad time or no reason is a usage error", async (box) => {
  for (const args of [["soon", "x"], ["60"], []]) {
    assert.equal((await box.run(["--open", ...args])).code, 2);
  }
  assert.equal(statusOf(box).is_open, false);
});

e2e("the classic guard's file opens as it is, and its other keys survive", async (box) => {
  const classic = {
    consecutive_failures: [],
    last_success: 1785280668,
    open_until: 1785470423,
    opened_at: 1785448823,
    reason: "quota-message",
    version: 1,
  };
  box.write(box.stateFile, JSON.stringify({ ...classic, note: { mine: true } }));
  box.now = classic.opened_at + 60;
  const { circuits, ...status } = await box.status();
  assert.deepEqual(status, { ...classic, is_open: true, remaining_seconds: 21540 });
  assert.deepEqual([circuits.length, circuits[0].model], [1, null]);
  assert.equal((await box.call()).code, 75);

  box.now += 900;
  assert.equal((await box.call()).code, 0);
  const file = JSON.parse(box.read(box.stateFile));
  assert.deepEqual([file.note, file.open_until, file.reason], [{ mine: true }, 0, null]);
});

e2e("a doubtful line's reset is not believed when its probe meets a blip", async (box) => {
  box.claude(OFFLINE);
  await recordCall(box, failure("GitHub rate limit exceeded, resets at 2027-03-01 10:00 UTC"));
  assert.equal(statusOf(box).remaining_seconds, 21600);
});

e2e("calls that fail together while a probe runs send only the circuit's alert", async (box) => {
  const allCounted = `until grep -q '"failed_in_a_row":6' ${box.stateFile}; do sleep 0.1; done`;
  box.claude(OFFLINE, `${allCounted}; exit 1`);
  await Promise.all(Array.from({ length: 6 }, () => box.call()));
  assert.deepEqual(box.titles, ["circuit OPEN (reason=repeated-exit-1)"]);
});
