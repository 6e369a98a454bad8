// Continuing a conversation that uses more of Claude Code than a prompt and a tool.

import assert from "node:assert/strict";
import { assertHas } from "../support/sandbox.ts";
import { agent, hoursFromNow, limit, onceAfter, say, step } from "./support/answers.ts";
import { FORMATS, withClaude } from "./support/real.ts";

const ASKING = ["--permission-mode", "default"];
const TOOLS = ["--allowedTools", "Bash", ...ASKING];
const SKILL = "---\ndescription: Think\nallowed-tools: Bash\nmodel: haiku\n---\nThink.\n";
const fiveHour = () => limit("five_hour", hoursFromNow(2));
const use = (id, name, input) => ({ content: [{ type: "tool_use", id, name, input }] });

function catchUp(box, args) {
  const env = { CLAUDE_GUARD_PROBE_SECONDS: "1" };
  return box.run(["--job", "j", "--catch-up", "--", "claude", "-p", ...args], { env });
}

withClaude("a skill keeps its tools and its model through two limits", async (box, api) => {
  box.write(".claude/skills/deep/SKILL.md", SKILL);
  api.answer = agent(3, onceAfter([1, 2], fiveHour()));
  await catchUp(box, ["/deep", "--allowedTools", "Read", ...ASKING]);
  assert.deepEqual([box.read("steps.txt"), api.requests.at(-1).family], ["1\n2\n3\n", "haiku"]);
});

withClaude("a tool that a skill forbids stays forbidden after a limit", async (box, api) => {
  box.write(".claude/skills/look/SKILL.md", "---\ndisallowed-tools: Bash\n---\nLook.\n");
  api.answer = agent(2, onceAfter([1], fiveHour()));
  const { stdout } = await catchUp(box, ["/look", ...TOOLS]);
  assert.deepEqual([stdout, box.read("steps.txt")], ["All done.\n", undefined]);
});

withClaude("the command for a person cannot do what the call could not", async (box, api) => {
  const rules = ["Bash(rm:*)", ...Array.from({ length: 15 }, (_, n) => `Bash(tool${n}:*)`)];
  const fire = async (label, flags) => {
    api.answer = agent(1, onceAfter([1], fiveHour()));
    await box.run(["--job", label, "--", "claude", "-p", "Go", ...TOOLS, ...flags]);
    const [command] = /cd \S+ && claude .*/.exec(box.alerts.at(-1));
    await box.run(["--reset"]);
    return command;
  };
  const command = await fire("a", ["--disallowedTools", ...rules]);
  api.answer = ({ results }) =>
    results.rm ? say("No.")() : use("rm", "Bash", { command: "rm steps.txt" });
  const { stdout } = await box.shell(`claude() { "$CLAUDE_REAL_BIN" "$@"; }; ${command}`);
  assert.deepEqual([stdout, box.read("steps.txt")], ["No.\n", "1\n"]);
  const settings = JSON.stringify({ permissions: { deny: rules } });
  assert.match(await fire("b", ["--settings", settings]), /&& claude --resume [\w-]+$/);
});

withClaude("a skill of an earlier prompt lends no tool to a fork", async (box, api) => {
  box.write(".claude/skills/deep/SKILL.md", SKILL);
  await box.run(["-p", "/deep", ...ASKING]);
  api.answer = agent(1, onceAfter([0], fiveHour()));
  const { code } = await catchUp(box, ["Go on", "--continue", "--fork-session", ...ASKING]);
  assert.deepEqual([code, box.read("steps.txt")], [0, undefined]);
});

withClaude("a limit in a background subagent leaves one result in the stream", async (box, api) => {
  let stage = "before";
  api.answer = (request) => {
    const { tools, text, results } = request;
    if (tools.length === 0) stage = "after";
    if (stage === "limited") return fiveHour()(request);
    if (tools.length > 0 && !text.includes("Delegate")) {
      if (!("own" in results)) return use("own", ...step(1));
      stage = "limited";
      return fiveHour()(request);
    }
    const task = { description: "Help", prompt: "Help", run_in_background: true };
    return tools.length === 0 || "sub" in results ? say("Done.")() : use("sub", "Agent", task);
  };
  const { code, stdout } = await catchUp(box, ["Delegate", ...TOOLS, ...FORMATS["stream-json"]]);
  const results = stdout.trim().split("\n").map((line) => JSON.parse(line))
    .filter(({ type }) => type === "result");
  assert.deepEqual([code, stage, results.map(({ result }) => result)], [0, "after", ["Done."]]);
});

withClaude("a conversation that its caller owns is named in the alert", async (box, api) => {
  api.answer = agent(3, onceAfter([2], fiveHour()));
  const input = `${JSON.stringify({ type: "user", message: { role: "user", content: "Go" } })}\n`;
  const flags = ["--input-format", "stream-json", ...FORMATS["stream-json"], ...TOOLS];
  await box.run(["--job", "j", "--catch-up", "--", "claude", "-p", ...flags], { input });
  assertHas(box.alerts[0], "job j was cut short after 2 steps");
  assert.match(box.alerts[0], /by hand: cd \S+ && claude --resume [\w-]+$/m);
});

withClaude("a limit around the shim defers the run, even with no transcript", async (box, api) => {
  api.answer = fiveHour();
  await box.job("j", `"$CLAUDE_REAL_BIN" -p hi --no-session-persistence; echo done`);
  const { jobs } = JSON.parse((await box.run(["status", "--json"])).stdout);
  assert.deepEqual([jobs[0].last_result, box.titles.length], ["deferred", 1]);
});
