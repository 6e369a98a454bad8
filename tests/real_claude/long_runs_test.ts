// Whole runs through limits, retries and restarts, with the options that `schedule` gives.

import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { sleep } from "../../lib/base/clock.ts";
import { callsIn, jobsOf, untilState, waitingCount } from "../support/agent.ts";
import { jobTitles, linesOf, useClock, useFastClock } from "../support/limit.ts";
import { DAY } from "../support/replies.ts";
import { assertHas, isAlive, PAUSE, repeat, until } from "../support/sandbox.ts";
import { agent, hoursFromNow, limit, onceAfter, say, useTools } from "./support/answers.ts";
import { FORMATS, userSettings, withClaude } from "./support/real.ts";

const DAILY = ["--job", "j", "--catch-up=23h59m", "--expect-every", "1d"];
const TOOLS = "--allowedTools Bash Read --permission-mode default";
const AGENT = `claude -p Work ${TOOLS}`;

const fiveHour = () => limit("five_hour", hoursFromNow(2));
const use = (id, name, input) => () => ({ content: [{ type: "tool_use", id, name, input }] });
const steps = (box) => linesOf(box, "steps.txt").join(" ");
const lastResult = async (box) => (await jobsOf(box))[0].last_result;

function fire(box, code, options = []) {
  return box.start([...DAILY, ...options, "--", "sh", "-c", code]);
}

/** Ends the limit once something waits for it. */
async function reset(box) {
  await until(async () => await waitingCount(box) > 0);
  await box.run(["--reset"]);
}

withClaude("a daily script waits out a limit of three days, and finishes", async (box, api) => {
  const clock = useClock(box);
  let weekly = limit("seven_day", hoursFromNow(72));
  api.answer = agent(3, (done) => (done ?? 2) === 2 && weekly);
  const script = `echo plan >> steps.txt; echo $$ > pid; ${AGENT} && echo commit >> steps.txt`;
  const job = fire(box, script);
  await untilState(box, "waiting");
  await repeat(2, async () => {
    clock.advance(DAY);
    assertHas((await fire(box, script).done).stderr, "already-running");
    await box.run(["tick"]);
  });
  weekly = undefined;
  clock.advance(DAY + 120);
  assert.equal((await clock.during(job.done)).code, 0);
  assert.deepEqual([steps(box), await lastResult(box)], ["plan 1 2 3 commit", "ok"]);
  assert.deepEqual(jobTitles(box), []);
  assertHas(box.alerts.at(-1), "CLOSED", "2 ");
});

withClaude("until timeout claude takes each step once", async (box, api) => {
  api.answer = agent(3, onceAfter([2], fiveHour()));
  const job = fire(box, `until sh -c 'echo $$ > timer; exec timeout 1h ${AGENT}'; do :; done`);
  async function endTimer() {
    const timer = box.read("timer");
    // This is how timeout learns that its time is up.
    Deno.kill(Number(timer), "SIGALRM");
    await until(() => box.read("timer") !== timer);
  }
  await until(async () => await waitingCount(box) > 0).then(endTimer);
  // The time may also be up while the conversation is being continued.
  api.answer = async (request) => {
    api.answer = agent(3);
    await endTimer();
    return api.answer(request);
  };
  await reset(box);
  assert.deepEqual([(await job.done).stdout, steps(box)], ["All done.\n", "1 2 3"]);
  assert.deepEqual([await lastResult(box), jobTitles(box)], ["ok", []]);
});

const TASK = `claude -p "$CLAUDE_GUARD_TASK" ${TOOLS}`;

withClaude("a task in a repository is continued after a restart", async (box, api) => {
  await box.shell("git init -q .");
  box.write("TODO.md", "- [ ] one\n");
  api.answer = agent(3, onceAfter([2], fiveHour()));
  const options = ["--tasks", "TODO.md", "--repo", "."];
  const first = fire(box, TASK, options);
  await untilState(box, "waiting");
  first.kill("SIGKILL");
  await first.done;
  await box.run(["--reset"]);
  await fire(box, TASK, options).done;
  assert.deepEqual([steps(box), box.read("TODO.md"), jobTitles(box)], ["1 2 3", "- [x] one\n", []]);
});

withClaude("a task that was denied Write before a wait is not ticked", async (box, api) => {
  box.write("TODO.md", "- [ ] one\n");
  const write = use("write", "Write", { file_path: box.path("out"), content: "x" });
  const answers = [write, fiveHour(), say("I could not.")];
  api.answer = (request) => answers.shift()(request);
  const job = fire(box, TASK, ["--tasks", "TODO.md"]);
  await reset(box);
  assert.equal((await job.done).stdout, "I could not.\n");
  assert.deepEqual([box.read("TODO.md"), await lastResult(box)], ["- [ ] one\n", "failed"]);
  assert.deepEqual(jobTitles(box), ["job j was DENIED 1 tool: Write"]);
});

for (const [what, line] of [["firing", [...DAILY, "--", "claude"]], ["call", []]]) {
  withClaude(`a waiting ${what} with -c keeps to its own conversation`, async (box, api) => {
    await box.run(["-p", "Our apples"]);
    await box.run(["--open", "3600", "pause"]);
    const env = { CLAUDE_GUARD_WAIT_SECONDS: "1h" };
    const waiter = box.start([...line, "-p", "Go on", "-c"], { env });
    await until(async () => await waitingCount(box) > 0);
    await box.shell('"$CLAUDE_REAL_BIN" -p "Their pears"');
    await box.run(["--reset"]);
    await waiter.done;
    assertHas(api.requests.at(-1).text, "Our apples", "Go on");
    assert.doesNotMatch(api.requests.at(-1).text, /Their pears/);
  });
}

withClaude("calls side by side share one budget", async (box, api) => {
  api.answer = agent(50);
  const [calls, budget] = [8, 0.02];
  const fanOut = `for i in $(seq ${calls}); do ${AGENT} & done; wait`;
  await fire(box, fanOut, ["--budget", `${budget}`]).done;
  const [{ cost_usd }] = await jobsOf(box);
  const oneRequest = cost_usd / api.requests.length;
  assert.ok(cost_usd >= budget && cost_usd <= budget + calls * oneRequest * 1.001, `${cost_usd}`);
});

/** An agent that starts a server, takes a step, meets a limit and has one step left. */
function withDevServer() {
  const command = "echo $$ > server; exec sleep 900";
  const server = use("server", "Bash", { command, run_in_background: true });
  const limited = onceAfter([2], fiveHour());
  return agent(3, (done) => done === 0 ? server : limited(done));
}

withClaude("stop ends an agent with its dev server, and says how to go on", async (box, api) => {
  const [answer, stopped] = [withDevServer(), Promise.withResolvers()];
  api.answer = (request) =>
    request.results.step_2 === undefined ? answer(request) : stopped.promise.then(say("Late."));
  const job = fire(box, AGENT);
  await until(() => api.requests.length === 3);
  const { stdout } = await box.run(["stop", "j"]).finally(stopped.resolve);
  assertHas(stdout, "2 steps", "claude --resume");
  await job.done;
  assert.deepEqual([isAlive(box.read("server")), await lastResult(box), box.alerts], [
    false,
    "stopped",
    [],
  ]);
});

/** The answers and starts in a call's output. */
function shapeOf(format, stdout) {
  if (format === "text") return stdout.trim().split("\n");
  return stdout.trim().split("\n").map((line) => JSON.parse(line))
    .flatMap(({ type, subtype, result, earlier_results = [] }) =>
      type === "result" ? [...earlier_results, result] : subtype === "init" ? "init" : []
    );
}

for (const [format, flags] of Object.entries(FORMATS)) {
  const [line, start] = [`${AGENT} ${flags.join(" ")}`, format === "stream-json" ? ["init"] : []];

  withClaude(`a limit behind a dev server is waited for, as ${format}`, async (box, api) => {
    api.answer = withDevServer();
    const job = fire(box, line);
    await reset(box);
    assert.deepEqual(shapeOf(format, (await job.done).stdout), [...start, "All done."]);
    assertHas(api.requests.at(-1).text, "background tasks", "first folder");
    assert.deepEqual([steps(box), isAlive(box.read("server"))], ["2 3", false]);
    assert.deepEqual([await lastResult(box), jobTitles(box)], ["ok", []]);
  });

  withClaude(`a job that cannot wait gets that limit once, as ${format}`, async (box, api) => {
    api.answer = withDevServer();
    const { code, stdout } = await box.job("j", line, ["--timeout", "4m"]);
    assert.match(shapeOf(format, stdout).slice(start.length).join("\n"), /^You've hit your .*$/);
    assert.deepEqual([code, await lastResult(box), jobTitles(box)], [1, "deferred", []]);
  });
}

for (
  const [source, claude] of [["environment", "claude"], ["settings", "claude"], [
    "settings",
    "$CLAUDE_REAL_BIN",
  ]]
) {
  withClaude(
    `${claude} reports a limit with the retry watchdog in the ${source}`,
    async (box, api) => {
      const env = { CLAUDE_CODE_RETRY_WATCHDOG: "1" };
      if (source === "settings") userSettings(box, { env });
      else Object.assign(box.env, env);
      delete box.env.CLAUDE_CODE_MAX_RETRIES;
      // The watchdog waits only where the server allows a retry.
      const { headers: { "x-should-retry": _, ...headers }, ...refusal } = fiveHour()();
      api.answer = agent(2, (done) => done !== 0 && (() => ({ ...refusal, headers })));
      await box.job("j", `${claude} -p Work ${TOOLS}`);
      assert.equal(await lastResult(box), "deferred");
      assert.deepEqual(box.titles, ["circuit OPEN (reason=quota-message)"]);
    },
  );
}

withClaude(
  "a script that turns the watchdog on, around the guard, has its limit reported",
  async (box, api) => {
    delete box.env.CLAUDE_CODE_MAX_RETRIES;
    const { headers: { "x-should-retry": _, ...headers }, ...refusal } = fiveHour()();
    api.answer = () => ({ ...refusal, headers });
    await box.job("j", 'CLAUDE_CODE_RETRY_WATCHDOG=1 "$CLAUDE_REAL_BIN" -p Work');
    assert.equal(await lastResult(box), "deferred");
  },
);

withClaude("a loop around the guard is told of its limit, and ended", async (box, api) => {
  // So slow that a call is under way when the loop is ended.
  api.answer = () => sleep(0.4).then(fiveHour());
  const { code } = await fire(box, 'while :; do "$CLAUDE_REAL_BIN" -p Work; done').done;
  assert.deepEqual([code, await lastResult(box)], [124, "deferred"]);
  assert.deepEqual(box.titles, [
    "circuit OPEN (reason=quota-message)",
    "job j was CUT OFF after 20 refusals in a row",
  ]);
});

withClaude("calls around the guard that keep failing are told during the run", async (box, api) => {
  api.answer = agent(3);
  const fail = `"$CLAUDE_REAL_BIN" -p Work --max-turns 1 ${TOOLS}`;
  const job = fire(box, `for i in 1 2 3 4 5; do ${fail}; done; ${PAUSE}`);
  await until(() => box.titles.length > 0);
  assert.deepEqual(box.titles, ["job j: calls are FAILING (5 in a row)"]);
  box.write("go", "");
  await job.done;
  assert.equal((await callsIn(box)).length, 5);
});

withClaude(
  "a killed call around the guard is not judged by the next in its conversation",
  async (box, api) => {
    const first = [use("work", "Bash", { command: "touch began; sleep 3" })];
    api.answer = () => (first.shift() ?? say("Done."))();
    const real = (flags) => `"$CLAUDE_REAL_BIN" -p Work ${flags} ${TOOLS} < /dev/null`;
    const killed = `${
      real("")
    } & until [ -f began ]; do sleep 0.1; done; sleep 0.5; kill -9 $!; wait`;
    await box.job("j", `${killed}; sleep 1.5; ${real("--continue")}; sleep 2`);
    assert.deepEqual((await callsIn(box)).map(({ kind }) => kind).sort(), ["killed", "ok"]);
  },
);

withClaude(
  "a task that was denied its write stays open, though that could not be noted",
  async (box, api) => {
    box.write("TODO.md", "- [ ] one\n");
    api.answer = useTools({ write: ["Write", { file_path: box.path("x.txt"), content: "x" }] });
    using _clock = useFastClock(box);
    const code = `${PAUSE}; claude -p Work --permission-mode default; touch called`;
    const job = fire(box, code, ["--tasks", "TODO.md"]);
    await until(() => box.read("started"));
    {
      using db = new DatabaseSync(box.paths.database, { timeout: 60_000 });
      db.exec("BEGIN IMMEDIATE");
      box.write("go", "");
      await until(() => box.read("called") !== undefined);
    }
    await job.done;
    assert.deepEqual([box.read("TODO.md"), await lastResult(box)], ["- [ ] one\n", "deferred"]);
  },
);

withClaude("a call around the guard that passes the budget is told", async (box, api) => {
  api.answer = agent(6);
  await fire(box, `"$CLAUDE_REAL_BIN" -p Work ${TOOLS}`, ["--budget", "0.001"]).done;
  assert.match(box.titles.join(), /^job j has PASSED its budget/);
});

withClaude("continued json output keeps the answers from before the limit", async (box, api) => {
  const task = { description: "Help", prompt: "Help me", run_in_background: true };
  const main = [use("sub", "Agent", task), say("First."), fiveHour(), say("Last.")];
  api.answer = async (request) => {
    if (request.text.includes("The main prompt")) return main.shift()(request);
    await until(() => main.length <= 2);
    return say("Helped.")();
  };
  const job = fire(box, `claude -p "The main prompt" --output-format json ${TOOLS}`);
  await reset(box);
  const { earlier_results, result } = JSON.parse((await job.done).stdout);
  assert.deepEqual([earlier_results, result], [["First."], "Last."]);
});

withClaude("when probes are answered and calls stay limited, both back off", async (box, api) => {
  const clock = useClock(box);
  const weekly = limit("seven_day", hoursFromNow(72));
  api.answer = agent(3, (done) => done === 1 && weekly);
  const job = fire(box, `echo $$ > call; exec ${AGENT}`);
  await untilState(box, "waiting");
  await repeat(19, () => clock.pass(5 * 60, () => box.read("call").trim()));
  const tries = api.requests.filter(({ results }) => results.step_1 !== undefined).length;
  assert.deepEqual([tries, box.titles.length], [3, 3], box.titles.join("\n"));
  api.answer = agent(3);
  clock.advance(3 * DAY);
  await clock.during(job.done);
  assert.deepEqual([steps(box), box.titles.length], ["1 2 3", 4]);
});
