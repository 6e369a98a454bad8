import assert from "node:assert/strict";
import { assertHas, until } from "../support/sandbox.ts";
import { agent, hoursFromNow, limit, onceAfter, refuse } from "./support/answers.ts";
import { FORMATS, logIn, logOut, withClaude } from "./support/real.ts";

const TOOLS = ["--allowedTools", "Bash", "Read", "--permission-mode", "default"];
const AGENT = ["claude", "-p", "Do the steps", ...TOOLS];
const OPENED = "circuit OPEN (reason=quota-message)";
const CLOSED = "circuit CLOSED (reason=quota-message)";
const upTo = (last) => Array.from({ length: last }, (_, index) => `${index + 1}\n`).join("");
const fiveHour = () => limit("five_hour", hoursFromNow(2));

/** A probe finds that the limit has gone a moment after it was met. */
function catchUp(box, command, options = []) {
  const env = { CLAUDE_GUARD_PROBE_SECONDS: "1" };
  return box.run(["--job", "nightly", "--catch-up", ...options, "--", ...command], { env });
}

async function jobOf(box) {
  return JSON.parse((await box.run(["status", "--json"])).stdout).jobs[0];
}

for (const [format, flags] of Object.entries(FORMATS)) {
  withClaude(`an agent that is cut off at step 8 of 9 goes on, as ${format}`, async (box, api) => {
    api.answer = agent(9, onceAfter([8], fiveHour()));
    const { code, stdout } = await catchUp(box, [...AGENT, ...flags]);
    assert.deepEqual([code, box.read("steps.txt")], [0, upTo(9)]);
    assert.doesNotMatch(stdout, /hit your|"rejected"|"is_error":true/);
    if (format === "text") assert.equal(stdout, "All done.\n");
    else {
      const events = stdout.trim().split("\n").map((line) => JSON.parse(line));
      const ends = events.filter(({ type, subtype }) => type === "result" || subtype === "init");
      assert.equal(ends.length, format === "json" ? 1 : 2);
      assert.equal(events.at(-1).result, "All done.");
      assert.equal((await jobOf(box)).cost_usd, Number(events.at(-1).total_cost_usd.toFixed(9)));
    }
    assert.deepEqual(box.titles, [OPENED, CLOSED]);
    for (const alert of box.alerts) assertHas(alert, "nightly", "8 steps");
    assertHas(api.requests.at(-1).text, "has been paused for", "check the state of things");
    assert.equal((await jobOf(box)).last_result, "ok");
  });
}

withClaude(
  "a script sees one slow call through two limits, with a piped prompt",
  async (box, api) => {
    api.answer = agent(9, onceAfter([0, 5], fiveHour()));
    const script = `echo before; echo "A piped prompt" | claude -p ${
      TOOLS.join(" ")
    } && echo after`;
    const { code, stdout } = await catchUp(box, ["sh", "-c", script]);
    assert.deepEqual([code, stdout], [0, "before\nAll done.\nafter\n"]);
    assert.equal(box.read("steps.txt"), upTo(9));
    assert.equal(api.requests.at(-1).text.split("A piped prompt").length, 2);
  },
);

withClaude("in any job, a model's limit is continued on the fallback model", async (box, api) => {
  const opus = limit("seven_day_opus", hoursFromNow(100));
  api.answer = agent(9, (done, { family }) => done >= 4 && family === "opus" && opus);
  box.env.CLAUDE_GUARD_FALLBACK_MODEL = "sonnet";
  const { code, stdout, stderr } = await box.run(["--job", "j", "--", ...AGENT, "--model", "opus"]);
  assert.deepEqual([code, stdout, box.read("steps.txt")], [0, "All done.\n", upTo(9)]);
  assertHas(stderr, "continuing on sonnet");
  assert.equal(api.requests.at(-1).family, "sonnet");
});

withClaude("--max-turns and --max-budget-usd cover the whole conversation", async (box, api) => {
  for (const cap of [["--max-turns", "6"], ["--max-budget-usd", "0.0028"]]) {
    // The replies are counted, since claude may exit at its budget before the last tool has run.
    let replies = 0;
    const counting = (instead = () => undefined) =>
      agent(9, (done) => {
        if (done !== undefined) replies = done + 1;
        return instead(done);
      });
    api.answer = counting();
    await box.run([...AGENT, ...cap]);
    const uninterrupted = replies;
    box.write("steps.txt", "");
    api.answer = counting(onceAfter([3], fiveHour()));
    assert.equal((await catchUp(box, [...AGENT, ...cap])).code, 1);
    assert.equal(replies, uninterrupted);
    assert.ok(replies > 4 && replies < 9, `${replies} replies`);
    assert.ok([upTo(replies - 1), upTo(replies)].includes(box.read("steps.txt")));
  }
});

withClaude("an overload is continued a few times, and then fails as it did", async (box, api) => {
  const overloaded = refuse(529, "overloaded_error", "Overloaded");
  api.answer = agent(3, onceAfter([1, 2], overloaded));
  assert.equal((await catchUp(box, AGENT, ["--retry-delay", "0"])).stdout, "All done.\n");
  assert.equal(box.read("steps.txt"), upTo(3));

  box.write("steps.txt", "");
  api.answer = agent(3, (done) => done === 1 && overloaded);
  const { code, stdout } = await catchUp(box, AGENT, ["--retry-delay", "0"]);
  assert.deepEqual([code, stdout.match(/API Error/g).length, box.read("steps.txt")], [1, 1, "1\n"]);
});

withClaude(
  "a call that finds itself logged out goes on once the person logs in",
  async (box, api) => {
    api.answer = agent(2);
    logOut(box);
    const job = catchUp(box, AGENT);
    await until(async () => (await jobOf(box))?.state === "waiting");
    logIn(box);
    await box.run(["recover"]);
    assert.deepEqual([(await job).stdout, box.read("steps.txt")], ["All done.\n", upTo(2)]);
  },
);

withClaude("outside a job, wait_seconds continues even a --continue", async (box, api) => {
  await box.call();
  api.answer = agent(3, onceAfter([2], fiveHour()));
  const env = { CLAUDE_GUARD_WAIT_SECONDS: "600", CLAUDE_GUARD_PROBE_SECONDS: "1" };
  const { code, stdout } = await box.run([...AGENT, "--continue"], { env });
  assert.deepEqual([code, stdout, box.read("steps.txt")], [0, "All done.\n", upTo(3)]);
});

withClaude("with no --catch-up, the alert's command continues it by hand", async (box, api) => {
  api.answer = agent(9, onceAfter([8], fiveHour()));
  const { code, stdout } = await box.run(["--job", "nightly", "--", ...AGENT]);
  assert.deepEqual([code, (await jobOf(box)).last_result, box.titles], [1, "deferred", [OPENED]]);
  assertHas(stdout, "hit your 5-hour limit");
  const [command] = /cd \S+ && claude .*/.exec(box.alerts[0]);
  await box.shell(`claude() { "$CLAUDE_REAL_BIN" "$@"; }; ${command}`, { cwd: "/" });
  assert.equal(box.read("steps.txt"), upTo(9));
});

for (
  const [why, options, flags] of [
    ["the time runs out", ["--catch-up", "--give-up-after", "4s"], []],
    ["there is no transcript", ["--catch-up"], ["--no-session-persistence"]],
  ]
) {
  withClaude(`when ${why}, the caller gets the original failure`, async (box, api) => {
    api.answer = agent(9, onceAfter([2], fiveHour()));
    const { code, stdout } = await box.run(["--job", "j", ...options, "--", ...AGENT, ...flags]);
    assert.match(stdout, /^You've hit your 5-hour limit[^\n]*\n$/);
    assert.deepEqual([code, box.read("steps.txt")], [1, upTo(2)]);
    assert.equal((await jobOf(box)).last_result, "deferred");
  });
}

for (const signal of ["SIGTERM", "SIGKILL"]) {
  withClaude(`the next firing continues a paused call that ${signal} ended`, async (box, api) => {
    await box.shell("git init -q .");
    api.answer = agent(9, onceAfter([8], fiveHour()));
    const line = ["--job", "j", "--catch-up", "--repo", ".", "--", ...AGENT];
    const first = box.start(line);
    await until(async () => (await jobOf(box))?.state === "waiting");
    first.kill(signal);
    await first.done;
    await box.run(["--reset"]);
    assert.equal((await box.run(line)).stdout, "All done.\n");
    assert.equal(box.read("steps.txt"), upTo(9));
    assert.deepEqual(box.titles, [OPENED, CLOSED]);
  });
}

withClaude(
  "a run whose work tree was changed during the wait goes on after resume",
  async (box, api) => {
    await box.shell("git init -q .");
    api.answer = agent(9, onceAfter([8], fiveHour()));
    const job = box.start(["--job", "j", "--catch-up", "--", ...AGENT]);
    await until(async () => (await jobOf(box))?.state === "waiting");
    box.write("theirs.txt", "someone else's work");
    await box.run(["--reset"]);
    await until(() => box.titles.includes("job j: its work tree has CHANGED"));
    assertHas(box.alerts.at(-1), "changed: theirs.txt");
    assert.equal(box.read("steps.txt"), upTo(8));
    await box.run(["resume", "j"]);
    assert.deepEqual([(await job.done).stdout, box.read("steps.txt")], ["All done.\n", upTo(9)]);
  },
);
