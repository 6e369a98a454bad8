import assert from "node:assert/strict";
import { split, TAKES } from "../../lib/claude/arguments.ts";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { assertHas } from "../support/sandbox.ts";
import { agent, hoursFromNow, limit, onceAfter } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

const TOOLS = "--allowedTools Bash --permission-mode default";

function takenBy(placeholder = "") {
  if (!placeholder) return "nothing";
  return placeholder.includes("...") ? "list" : placeholder[0] === "[" ? "optional" : "value";
}

withClaude("every option in claude's help is read as claude reads it", async (box) => {
  const { stdout } = await box.shell(`${PINNED_CLAUDE} --help`);
  const options = [...stdout.matchAll(/^ {2}(-[\w-]+(?:, -[\w-]+)*)(?: ([<[]\S+))?/gm)];
  assert.ok(options.length > 60);
  for (const [, names, placeholder] of options) {
    const flags = names.split(", ").map((name) => split([name])[0].flag);
    assert.deepEqual([new Set(flags).size, TAKES.get(flags[0])], [1, takenBy(placeholder)], names);
  }
});

withClaude("the options that its help hides take what we think", async (box) => {
  const { stdout: help } = await box.shell(`${PINNED_CLAUDE} --help`);
  for (const [flag, takes] of TAKES) {
    if (new RegExp(`^ {2}(-\\S+, )?${flag}[\\s,]`, "m").test(help)) continue;
    const { stderr } = await box.shell(`${PINNED_CLAUDE} -p ${flag}`);
    assert.doesNotMatch(stderr, /unknown option/, flag);
    assert.equal(takenBy(/option '\S+ ([^']+)' argument missing/.exec(stderr)?.[1]), takes, flag);
  }
});

function catchUp(box, api, script) {
  api.answer = agent(3, onceAfter([2], limit("five_hour", hoursFromNow(2))));
  const env = { CLAUDE_GUARD_PROBE_SECONDS: "1" };
  return box.run(["--job", "j", "--catch-up", "--", "bash", "-c", script], { env });
}

for (const words of ["-p --verbose Go --thinking disabled", "-cp Go"]) {
  withClaude(`claude ${words} is continued`, async (box, api) => {
    await box.call();
    const { code } = await catchUp(box, api, `claude ${words} ${TOOLS}`);
    assert.deepEqual([code, box.read("steps.txt")], [0, "1\n2\n3\n"]);
  });
}

withClaude(
  "a call with an argument that is read once says so, and does not wait",
  async (box, api) => {
    const script = `claude -p Go ${TOOLS} --mcp-config <(echo '{"mcpServers":{}}')`;
    const { code, stderr } = await catchUp(box, api, script);
    assert.deepEqual([code, box.read("steps.txt")], [1, "1\n2\n"]);
    assertHas(stderr, "does not wait", "--mcp-config can be read only once");
    assertHas(box.alerts[0], "cut short after 2 steps", "&& claude --resume");
  },
);
