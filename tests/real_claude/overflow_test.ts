import assert from "node:assert/strict";
import { jobsOf, untilState } from "../support/agent.ts";
import { assertHas, until } from "../support/sandbox.ts";
import { refuse, say, useTools } from "./support/answers.ts";
import {
  AGENT,
  CLOSED,
  job,
  limitedAgent,
  onKey,
  OPENED,
  paidIn,
  PAYING,
  priceOfOne,
  SPENT,
  TOOLS,
  upTo,
  weekly,
  withKey,
} from "./support/key.ts";
import { FAKE_KEY, FAKE_LOGIN, FORMATS, logOut } from "./support/real.ts";

for (const [format, flags] of Object.entries(FORMATS)) {
  withKey(
    `a conversation that the plan cuts finishes on the key, as ${format}`,
    async (box, api) => {
      const price = await priceOfOne(box);
      api.answer = limitedAgent(6, 4).answer;
      const { code, stdout } = await box.run(job(["--overflow", "3"], [...AGENT, ...flags]));
      assert.deepEqual([code, box.read("steps.txt")], [0, upTo(6)]);
      assert.doesNotMatch(stdout, /hit your|"rejected"|"is_error":true/);
      if (format === "text") assert.equal(stdout, "All done.\n");
      else {
        const events = stdout.trim().split("\n").map((line) => JSON.parse(line));
        const ends = events.filter(({ type, subtype }) => type === "result" || subtype === "init");
        assert.deepEqual([ends.length, events.at(-1).result], [
          format === "json" ? 1 : 2,
          "All done.",
        ]);
      }
      assert.equal(api.requests.filter(onKey).length, 3);
      assert.equal((await paidIn(box)).toFixed(8), (3 * price).toFixed(8));
      assert.deepEqual(box.titles, [OPENED, PAYING]);
      assert.equal((await box.call()).code, 75);
      assert.ok(!box.everythingIn(box.root).includes(FAKE_KEY));
    },
  );

  withKey(
    `at its cap a run waits for the plan and repeats nothing, as ${format}`,
    async (box, api) => {
      const price = await priceOfOne(box);
      const plan = limitedAgent(9, 2);
      api.answer = plan.answer;
      const options = ["--catch-up", "--overflow", (2.5 * price).toFixed(6)];
      const run = box.start(job(options, [...AGENT, ...flags]));
      await until(() => box.titles.includes(SPENT));
      plan.isBack = true;
      await box.run(["recover"]);
      const { code, stdout } = await run.done;
      assert.deepEqual([code, box.read("steps.txt")], [0, upTo(9)]);
      assert.doesNotMatch(stdout, /hit your|Exceeded|max_budget|"is_error":true/);
      assert.equal(api.requests.filter(onKey).length, 3);
      assert.equal(api.requests.at(-1).credential, FAKE_LOGIN);
      assert.deepEqual(box.titles, [OPENED, PAYING, SPENT, CLOSED]);
      assertHas(box.alerts.at(-1), "Paid on your API key");
    },
  );
}

withKey(
  "the agent finds the key in no variable, argument, descriptor or file",
  async (box, api) => {
    const family = `pid=$$; while [ "$pid" -gt 1 ] && [ "$pid" != ${Deno.pid} ]; do echo "$pid"
    pid=$(ps -o ppid= -p "$pid" | tr -d ' '); done`;
    const script = box.script(
      "look.sh",
      `env; for pid in $(${family}); do ps -ww -o args= -p "$pid"
      [ -d /proc ] && { cat /proc/$pid/environ /proc/$pid/cmdline; timeout 2 cat /proc/$pid/fd/9; }
    done; grep -r not-a-real-key ${box.root} | grep -v "^${box.work}/"; echo looked`,
    );
    const look = useTools({ look: ["Bash", { command: `${script} > seen 2>&1` }] });
    api.answer = (request) => (onKey(request) ? look : weekly())(request);
    assert.equal((await box.run(job(["--overflow", "3"]))).stdout, "Done.\n");
    assertHas(box.read("seen"), "--resume", "CLAUDE_GUARD_JOB=nightly", "looked");
    assert.ok(!box.everythingIn(box.root).includes(FAKE_KEY));
  },
);

withKey(
  "a call that is blocked starts on the key, with its input and settings",
  async (box, api) => {
    api.answer = (request) => (onKey(request) ? say("OK") : weekly())(request);
    logOut(box);
    box.env.CLAUDE_CODE_OAUTH_TOKEN = FAKE_LOGIN;
    await box.call();
    box.write("own.json", JSON.stringify({ model: "haiku" }));
    const script = "printf 'first line\\nsecond line' | claude -p --settings own.json";
    assert.equal((await box.job("nightly", script, ["--overflow", "3"])).stdout, "OK\n");
    const { text, family } = api.requests.at(-1);
    assertHas(text, "first line\\nsecond line");
    assert.deepEqual([family, text.includes(FAKE_KEY)], ["haiku", false]);
  },
);

withKey("a claude that the agent starts does not get the key", async (box, api) => {
  const command = `claude -p inner; echo "guarded $?" > seen; "$CLAUDE_REAL_BIN" -p inner >> seen`;
  const nest = useTools({ nest: ["Bash", { command }] });
  api.answer = (request) => (onKey(request) ? nest : weekly())(request);
  await box.run(job(["--overflow", "3"]));
  assertHas(box.read("seen"), "guarded 75", "weekly limit");
  assert.equal(api.requests.filter(onKey).length, 2);
});

withKey("a task list shares one cap, and what is left of it stays open", async (box, api) => {
  const price = await priceOfOne(box);
  api.answer = limitedAgent(1, 0).answer;
  box.write("tasks.md", "- [ ] one\n- [ ] two\n- [ ] three\n- [ ] four\n");
  const options = ["--tasks", "tasks.md", "--overflow", (4.5 * price).toFixed(6)];
  await box.run(job(options, ["claude", "-p", "{task}", ...TOOLS]));
  assert.deepEqual(box.read("tasks.md").match(/\[.\]/g), ["[x]", "[x]", "[ ]", "[ ]"]);
  assert.equal(api.requests.filter(onKey).length, 5);
  assert.equal((await jobsOf(box))[0].last_result, "deferred");
});

withKey("calls side by side share the cap, and all finish", async (box, api) => {
  const price = await priceOfOne(box);
  const plan = limitedAgent(5, 1);
  api.answer = plan.answer;
  const script = `for n in 1 2 3; do (mkdir $n; cd $n; claude -p Go ${
    TOOLS.join(" ")
  }) & done; wait`;
  const options = ["--catch-up", "--overflow", (6 * price).toFixed(6)];
  const run = box.start(job(options, ["sh", "-c", script]));
  await until(() => box.titles.includes(SPENT));
  await untilState(box, "waiting");
  const requests = api.requests.filter(onKey).length;
  assert.ok(requests === 6 || requests === 7, `${requests} requests were paid for`);
  plan.isBack = true;
  await box.run(["recover"]);
  assert.equal((await run.done).stdout, "All done.\n".repeat(3));
  for (const n of [1, 2, 3]) assert.equal(box.read(`${n}/steps.txt`), upTo(5));
  assert.equal(api.requests.filter(onKey).length, requests);
});

withKey(
  "a run that is restarted keeps what it has paid, and its conversation",
  async (box, api) => {
    const price = await priceOfOne(box);
    const plan = limitedAgent(9, 2);
    api.answer = plan.answer;
    const line = job(["--catch-up", "--overflow", (2.5 * price).toFixed(6)]);
    const first = box.start(line);
    await until(() => box.titles.includes(SPENT));
    await untilState(box, "waiting");
    first.kill("SIGKILL");
    await first.done;
    await untilState(box, "parked");

    const second = box.start(line);
    await untilState(box, "waiting");
    plan.isBack = true;
    await box.run(["recover"]);
    assert.deepEqual([(await second.done).stdout, box.read("steps.txt")], ["All done.\n", upTo(9)]);
    assert.equal(api.requests.filter(onKey).length, 3);
  },
);

withKey(
  "a key with no credit is told once, and the work goes on with the plan",
  async (box, api) => {
    const plan = limitedAgent(4, 2);
    const broke = refuse(
      400,
      "invalid_request_error",
      "Your credit balance is too low to access the Anthropic API.",
    );
    api.answer = (request) => (onKey(request) ? broke : plan.answer)(request);
    const run = box.start(job(["--catch-up", "--overflow", "3"]));
    await untilState(box, "waiting");
    plan.isBack = true;
    await box.run(["recover"]);
    assert.deepEqual([(await run.done).stdout, box.read("steps.txt")], ["All done.\n", upTo(4)]);
    assert.deepEqual(box.titles, [OPENED, PAYING, "overflow key FAILED", CLOSED]);
    assert.equal(await paidIn(box), 0);
  },
);

withKey(
  "a run that is ended while it is on the key goes on with what is left",
  async (box, api) => {
    const price = await priceOfOne(box);
    const [plan, ended] = [limitedAgent(9, 2), Promise.withResolvers()];
    api.answer = async (request) => {
      if (onKey(request) && api.requests.filter(onKey).length === 3) await ended.promise;
      return plan.answer(request);
    };
    const line = job(["--catch-up", "--overflow", (4.5 * price).toFixed(6)]);
    const first = box.start(line);
    await until(() => api.requests.filter(onKey).length === 3);
    first.kill("SIGTERM");
    await first.done;
    ended.resolve();

    const second = box.start(line);
    await until(() => box.titles.includes(SPENT));
    assert.equal((await paidIn(box)).toFixed(8), (5 * price).toFixed(8));
    plan.isBack = true;
    await box.run(["recover"]);
    assert.deepEqual([(await second.done).stdout, box.read("steps.txt")], ["All done.\n", upTo(9)]);
  },
);
