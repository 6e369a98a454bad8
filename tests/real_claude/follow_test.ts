import assert from "node:assert/strict";
import { which } from "../../lib/process/programs.ts";
import { PINNED_CLAUDE, PINNED_SDK } from "../../scripts/pinned_claude.ts";
import { assertHas, EXECUTABLE, repeat, until } from "../support/sandbox.ts";
import { agent, hoursFromNow, limit, say, useTools } from "./support/answers.ts";
import { FAKE_KEY, FORMATS, withClaude } from "./support/real.ts";

const OPENED = "circuit OPEN (reason=quota-message)";
const TOOLS = "--allowedTools Bash --permission-mode default";
/** What the stand-in API's every answer costs, on the default model. */
const PRICE = 0.0005;

async function jobOf(box) {
  return JSON.parse((await box.run(["status", "--json"])).stdout).jobs[0];
}

function sdkScript(box, options = "") {
  const script = box.write(
    "agent.mjs",
    `import { query } from ${JSON.stringify(PINNED_SDK)};
    try {
      for await (const _ of query({ prompt: "hi", options: { ${options} } }));
    } catch {}`,
  );
  return `${which("node")} ${script}`;
}

const WAYS = {
  "through the shim": () => "claude -p hi",
  "through the shim with hooks off": () => "claude -p hi --safe-mode",
  "by its full path": () => `${PINNED_CLAUDE} -p hi`,
  "after PATH is reset": () => `PATH=/nowhere; ${PINNED_CLAUDE} -p hi`,
  "inside the Agent SDK": (box) => sdkScript(box),
  "by the Agent SDK through the shim": (box) =>
    sdkScript(box, "pathToClaudeCodeExecutable: process.env.CLAUDE_BIN"),
};

for (const [way, script] of Object.entries(WAYS)) {
  withClaude(`a claude that is called ${way} is the run's`, async (box, api) => {
    await box.job("j", `${script(box)}; echo done`);
    const good = await jobOf(box);
    assert.deepEqual([good.last_result, good.cost_usd], ["ok", PRICE]);

    const reset = hoursFromNow(100);
    api.answer = limit("seven_day", reset);
    assert.equal((await box.job("j", `${script(box)}; echo done`)).code, 0);
    assert.deepEqual([(await jobOf(box)).last_result, box.titles], ["deferred", [OPENED]]);
    assert.equal((await box.status()).open_until, reset + 60);
  });
}

withClaude(
  "the model sees nothing of it, and the user's own plugin still runs",
  async (box, api) => {
    const hook = { hooks: [{ type: "command", command: "echo ran >> theirs" }] };
    box.write("plugin/.claude-plugin/plugin.json", '{"name": "theirs"}');
    box.write("plugin/hooks/hooks.json", JSON.stringify({ hooks: { UserPromptSubmit: [hook] } }));
    box.env.CLAUDE_CODE_PLUGIN_DIRS = box.path("plugin");
    const script = `${PINNED_CLAUDE} -p hi`;
    await box.shell(script);
    await box.job("j", `${script}; claude -p hi`);
    const seen = api.requests.map(({ text }) => JSON.parse(text))
      .map(({ system, messages, tools }) => JSON.stringify([system, messages, tools]));
    assert.deepEqual([new Set(seen).size, box.read("theirs")], [1, "ran\nran\nran\n"]);
    assert.equal(box.read(`${box.home}/.claude/settings.json`), undefined);
  },
);

withClaude("the plugin adds no event to the output", async (box) => {
  const script = `${PINNED_CLAUDE} -p hi ${FORMATS["stream-json"].join(" ")}`;
  const seen = ({ stdout, stderr }) => [stdout.trim().split("\n").length, stderr];
  assert.deepEqual(seen(await box.job("j", script)), seen(await box.shell(script)));
});

withClaude("a conversation's cost counts once, however it is taken up", async (box) => {
  await box.call();
  const calls = ["claude", PINNED_CLAUDE].flatMap((claude) => [
    `${claude} -p more --continue`,
    `${claude} -p more --continue --output-format json`,
    `${claude} -p more --continue --fork-session`,
  ]);
  await box.job("j", calls.join("; "));
  assert.equal((await jobOf(box)).cost_usd, 6 * PRICE);
});

withClaude("someone else's conversation in the job's folder is not the job's", async (box, api) => {
  const job = box.job("j", "touch started; until [ -f go ]; do sleep 0.05; done");
  await until(() => box.read("started") !== undefined);
  api.answer = limit("seven_day", hoursFromNow(100));
  await box.shell(`${PINNED_CLAUDE} -p hi; touch go`);
  await job;
  const { last_result, cost_usd } = await jobOf(box);
  assert.deepEqual([last_result, cost_usd, box.alerts], ["ok", null, []]);
});

withClaude("a limit on a script's own login stops that login alone", async (box, api) => {
  await box.shell("cp -r ~/.claude ~/work-login");
  api.answer = limit("seven_day", hoursFromNow(100));
  const script = `CLAUDE_CONFIG_DIR=~/work-login ${PINNED_CLAUDE} -p hi; echo done`;
  await box.job("j", script);
  api.answer = say("OK");
  assertHas((await box.job("j", script)).stderr, "JOB_SKIPPED job=j reason=quota-message");
  assert.equal((await box.call()).stdout, "OK\n");
});

withClaude(
  "a failure names its conversation, and no prompt or answer is kept",
  async (box, api) => {
    api.answer = agent(9);
    for (const [label, claude] of [["shim", "claude"], ["direct", PINNED_CLAUDE]]) {
      box.script(
        `${label}.sh`,
        `${claude} -p "A private prompt" --max-turns 2 ${TOOLS} > out || :`,
      );
      await box.run(["--job", label, "--", `./${label}.sh`]);
      assertHas(
        box.alerts.at(-1),
        `job ${label} FAILED`,
        "max turns",
        "2 steps",
        "Bash",
        "--resume",
      );
      const [id] = /[\da-f-]{36}/.exec(box.alerts.at(-1));
      assertHas((await box.run(["history", label])).stdout, `--resume ${id}`);
    }
    assert.doesNotMatch(box.everythingIn(box.dataDir), /private prompt|steps\.txt/);
  },
);

withClaude(
  "denied tools are told once, and fail only a task that wrote nothing",
  async (box, api) => {
    const write = ["Write", { file_path: box.path("out.txt"), content: "x" }];
    api.answer = useTools({ a: ["Bash", { command: "ls" }], b: write });
    const script = "claude -p hi --permission-mode default";
    await repeat(2, () => box.job("j", script));
    assert.deepEqual(box.titles, ["job j was DENIED 1 tool: Write"]);
    assertHas(box.alerts[0], "--allowedTools 'Edit(//");
    assert.equal((await jobOf(box)).last_result, "ok");

    box.write("TODO.md", "- [ ] Write it\n");
    await box.job("j", script, ["--tasks", "TODO.md"]);
    assert.equal(box.read("TODO.md"), "- [ ] Write it\n");
    api.answer = useTools({ a: ["Bash", { command: "echo x > other.txt" }], b: write });
    await box.job("j", `claude -p hi ${TOOLS}`, ["--tasks", "TODO.md"]);
    assert.equal(box.read("TODO.md"), "- [x] Write it\n");
  },
);

withClaude("an empty answer with no tool used fails the run", async (box, api) => {
  api.answer = say("");
  for (const [index, claude] of ["claude", PINNED_CLAUDE].entries()) {
    assert.equal((await box.job(`j${index}`, `${claude} -p hi`)).code, 0);
    assert.equal(box.titles.at(-1), `job j${index} FAILED`);
  }
});

withClaude("a long-lived process is judged turn by turn", async (box, api) => {
  box.now = undefined;
  const flags = ["-p", "--input-format", "stream-json", ...FORMATS["stream-json"]];
  const claude = box.spawn([EXECUTABLE, ...flags], { stdin: "piped", stdout: "null" });
  const input = claude.stdin.getWriter();
  const turn = JSON.stringify({ type: "user", message: { role: "user", content: "hi" } });
  const ask = () => input.write(new TextEncoder().encode(`${turn}\n`));

  api.answer = limit("seven_day", hoursFromNow(100));
  await ask();
  await until(() => box.alerts.length === 1);
  const { is_open, opened_at } = await box.status();
  assert.ok(is_open);
  await until(() => Date.now() / 1000 > opened_at + 1);
  api.answer = say("OK");
  await ask();
  await until(() => box.alerts.length === 2);
  claude.kill("SIGTERM");
  await claude.status;
  const { totals } = JSON.parse((await box.run(["history", "--json"])).stdout);
  assert.deepEqual([totals.calls, totals.calls_failed, totals.spend_usd], [2, 1, PRICE]);
  assert.deepEqual(box.titles, [OPENED, "circuit CLOSED (reason=quota-message)"]);
});

withClaude("--budget caps a run, in the shim and around it", async (box, api) => {
  api.answer = agent(50);
  await box.job("one", `claude -p hi ${TOOLS}`, ["--budget", "0.002"]);
  assert.ok(api.requests.length <= 5);
  assertHas(box.alerts[0], "job one FAILED", "max budget");

  api.answer = say("OK");
  api.requests.length = 0;
  await box.job("loop", `for i in 1 2 3 4; do ${PINNED_CLAUDE} -p hi; done`, ["--budget", "0.001"]);
  assert.equal(api.requests.length, 2);
  assertHas(box.alerts[1], "job loop FAILED", "--budget");
});

withClaude("a job that moves from a login to an API key is told once", async (box) => {
  await box.job("j", "claude -p hi");
  await repeat(2, () => box.job("j", "claude -p hi", [], { env: { ANTHROPIC_API_KEY: FAKE_KEY } }));
  assert.deepEqual(box.titles, ["job j is now billed to an API KEY"]);
});
