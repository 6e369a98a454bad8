import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { jobsOf, untilState, viewOf } from "../support/agent.ts";
import { assertHas, PAUSE, until } from "../support/sandbox.ts";
import { say, useTools } from "./support/answers.ts";
import {
  AGENT,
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
import { FAKE_KEY, FAKE_LOGIN, logOut } from "./support/real.ts";

const OVERFLOW = ["--overflow", "3"];
const onlyOnKey = (answer) => (request) => (onKey(request) ? answer : weekly())(request);

for (const hasRun of [true, false]) {
  const which = hasRun ? "that has run before" : "that has never run";
  withKey(`a job ${which} starts on the key with the plan's model`, async (box, api) => {
    logOut(box);
    box.env.CLAUDE_CODE_OAUTH_TOKEN = FAKE_LOGIN;
    if (hasRun) await box.run(job(OVERFLOW));
    api.answer = onlyOnKey(say("OK"));
    await box.call();
    const { model } = api.requests[0];
    assertHas(model, "sonnet");
    assert.equal((await box.run(job(OVERFLOW))).stdout, "OK\n");
    assert.deepEqual(api.requests.filter(onKey).map((request) => request.model), [model]);
    assertHas(box.alerts.at(-1), PAYING, `It runs on ${model}.`);
  });
}

/** Gives a conversation or an agent another model than the plan's default, which is Opus. */
async function chooseModels(box) {
  const cheap = "---\nname: cheap\ndescription: Cheap\nmodel: haiku\n---\nBe brief.\n";
  box.write(".claude/agents/cheap.md", cheap);
  box.write(".claude/commands/cheap.md", cheap);
  await box.job("nightly", "claude -p /cheap; claude -p hi --model sonnet");
}

for (
  const [call, family] of [
    ["-p hi", "opus"],
    ["-p hi --continue", "sonnet"],
    ["-p hi --agent cheap", "haiku"],
    ["-p /cheap", "haiku"],
  ]
) {
  withKey(`claude ${call} keeps the model that it has on the plan`, async (box, api) => {
    await chooseModels(box);
    api.answer = onlyOnKey(say("OK"));
    await box.call(["--no-session-persistence"]);
    await box.job("nightly", `claude ${call}`, OVERFLOW);
    assert.deepEqual(api.requests.filter(onKey).map((request) => request.family), [family]);
  });
}

withKey("a skill that names no model gets the plan's default on the key", async (box, api) => {
  logOut(box);
  box.env.CLAUDE_CODE_OAUTH_TOKEN = FAKE_LOGIN;
  box.write(".claude/commands/think.md", "Think.\n");
  api.answer = onlyOnKey(say("OK"));
  await box.job("nightly", "claude -p /think", OVERFLOW);
  assert.deepEqual(api.requests.filter(onKey).map((request) => request.family), ["sonnet"]);
  assertHas(box.alerts.at(-1), `It runs on ${api.requests[0].model}, unless`);
});

withKey("a fan-out pays for one call at a time, and its cap is one alert", async (box, api) => {
  const price = await priceOfOne(box);
  api.answer = limitedAgent(3, 1).answer;
  const call = `claude -p Go ${TOOLS.join(" ")}`;
  const script = `for n in 1 2 3 4; do (mkdir $n; cd $n; ${call}) & done; wait`;
  await box.run(job(["--overflow", (4.5 * price).toFixed(6)], ["sh", "-c", script]));
  assert.equal(api.requests.filter(onKey).length, 5);
  assert.equal([1, 2, 3, 4].filter((n) => box.read(`${n}/steps.txt`) === upTo(3)).length, 1);
  assert.deepEqual(box.titles, [OPENED, PAYING, SPENT]);
  assertHas(box.alerts.at(-1), "To continue one after", "--resume");
});

withKey("work that uses a connector is not paid for, and that is told once", async (box, api) => {
  const mail = useTools({ mail: ["mcp__claude_ai_Gmail__search_threads", {}] });
  const fire = (label, flags = []) =>
    box.run(["--job", label, ...OVERFLOW, "--", ...AGENT, ...flags]);
  api.answer = mail;
  await fire("earlier");
  api.answer = (request) => {
    const isFirst = request.tools.length > 0 && !request.results.mail;
    return (isFirst || onKey(request) ? mail : weekly())(request);
  };
  await fire("cut");
  await fire("earlier");
  await fire("earlier");
  await fire("named", ["--allowedTools", "mcp__claude_ai_Google_Drive__*"]);
  assert.equal(api.requests.filter(onKey).length, 0);
  assert.deepEqual(
    box.titles.filter((title) => title.includes("PAY")),
    ["cut", "earlier", "named"].map((label) => `job ${label} CANNOT PAY on the overflow key`),
  );
  assertHas(box.alerts.join(), "the Gmail connector", "the Google Drive connector");
});

withKey("a connector counts if an earlier task or conversation has used it", async (box, api) => {
  const mail = useTools({ mail: ["mcp__claude_ai_Gmail__search_threads", {}] });
  api.answer = (request) => (request.text.includes("Walrus") ? onlyOnKey(mail) : mail)(request);
  await box.call();
  await box.job("continued", "claude -c -p Walrus", OVERFLOW);
  await box.run(["--reset"]);
  box.write("TODO.md", "- [ ] Mail\n- [ ] Walrus\n");
  await box.job("list", 'claude -p "$CLAUDE_GUARD_TASK"', [...OVERFLOW, "--tasks", "TODO.md"]);
  assert.equal(api.requests.filter(onKey).length, 0);
  assert.equal(box.read("TODO.md"), "- [x] Mail\n- [ ] Walrus\n");
});

withKey("a job that goes around the shim waits for the plan before it starts", async (box, api) => {
  const script = `echo >> starts; ${PINNED_CLAUDE} -p hi`;
  const fire = () => box.job("nightly", script, [...OVERFLOW, "--catch-up"]);
  await fire();
  api.answer = onlyOnKey(say("OK"));
  await box.call();
  const done = fire();
  await untilState(box, "waiting");
  api.answer = say("OK");
  await box.run(["recover"]);
  assert.deepEqual([(await done).stdout, box.read("starts")], ["OK\n", "\n\n"]);
  assertHas(box.alerts.join(), "CANNOT PAY", "around the guard");
});

withKey("after a power cut, the transcript shows what has been paid at most", async (box, api) => {
  const price = await priceOfOne(box);
  box.write("pause.sh", `echo $CLAUDE_PID > claude.pid; ${PAUSE}`);
  api.answer = onlyOnKey(useTools({ slow: ["Bash", { command: "sh pause.sh" }] }));
  const run = box.start(
    job(["--overflow", "20"], [
      "sh",
      "-c",
      `echo $$ > call.pid; exec ${AGENT.slice(0, 2).join(" ")} Go ${TOOLS.join(" ")}`,
    ]),
  );
  await until(() =>
    box.read("started") && box.everythingIn(`${box.home}/.claude/projects`).includes('"id":"slow"')
  );
  const pids = [Number(box.read("call.pid")), Number(box.read("claude.pid")), run.pid];
  for (const pid of pids) Deno.kill(pid, "SIGSTOP");
  for (const pid of pids) Deno.kill(pid, "SIGKILL");
  box.write("go", "");
  await run.done;
  const [{ paid_usd, paid_at_most }] = (await viewOf(box, "status")).paid;
  assert.ok(paid_at_most && paid_usd >= 2 * price && paid_usd < 0.01, `${paid_usd} was counted`);
  assertHas((await box.run(["status"])).stdout, "this month: up to $");
  api.answer = onlyOnKey(say("OK"));
  assert.equal((await box.run(job(OVERFLOW))).stdout, "OK\n");
});

for (const login of ["a stored login", "a token"]) {
  withKey(`a wrapper that closes descriptors is named, with ${login}`, async (box, api) => {
    if (login === "a token") {
      logOut(box);
      box.env.CLAUDE_CODE_OAUTH_TOKEN = FAKE_LOGIN;
    }
    box.env.CLAUDE_REAL_BIN = box.script("wrapper", `exec ${PINNED_CLAUDE} "$@" 9<&-`);
    api.answer = onlyOnKey(say("OK"));
    await box.run(job(OVERFLOW));
    const alert = box.alerts.find((text) => text.includes("overflow key FAILED"));
    assertHas(alert, `${box.path("wrapper")} does not pass on`, "set real_bin");
    assert.deepEqual([await paidIn(box), (await jobsOf(box))[0].last_result], [0, "deferred"]);
  });
}

withKey("the key's command reaches no agent, on the key or on the plan", async (box, api) => {
  box.env.CLAUDE_GUARD_OVERFLOW_KEY_COMMAND = `echo ${FAKE_KEY}`;
  const look = useTools({ look: ["Bash", { command: "env >> seen" }] });
  api.answer = look;
  await box.run(AGENT.slice(1));
  await box.job("around", `true; ${PINNED_CLAUDE} -p Go ${TOOLS.join(" ")}`);
  await box.job("may-pay", `true; ${PINNED_CLAUDE} -p Go ${TOOLS.join(" ")}`, OVERFLOW);
  api.answer = onlyOnKey(look);
  await box.run(job(OVERFLOW));
  assert.equal(box.read("seen").match(/^CLAUDECODE=/gm).length, 4);
  assert.ok(!box.read("seen").includes(FAKE_KEY));
});
