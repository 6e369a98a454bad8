// Calls that exit 0 with their work not done.

import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { assertHas, repeat } from "../support/sandbox.ts";
import { agent, onceAfter, refuse, say, step, useTools } from "./support/answers.ts";
import { FORMATS, userSettings, withClaude } from "./support/real.ts";

const TOOLS = "--allowedTools Bash --permission-mode default";
const PROMPT = "Walrus";
const SCHEMA = `--json-schema '{"type":"object","properties":{"a":{"type":"string"}}}'`;
const BROKEN = refuse(500, "api_error", "Internal server error");
const HANG = ["Bash", { command: "touch hanging; tail -f /dev/null" }];

const WAYS = {
  "as text": "claude",
  "as a stream": `claude ${FORMATS["stream-json"].join(" ")}`,
  "around the shim": PINNED_CLAUDE,
};

const use = (id, name, input) => ({ content: [{ type: "tool_use", id, name, input }] });

function hook(box, event, command) {
  userSettings(box, { hooks: { [event]: [{ hooks: [{ type: "command", command }] }] } });
}

/** A parent that hands its work to a subagent. Requests with no tools are probes. */
function delegating(subagent, { parent = say("Reported."), probe = say("OK"), ...input } = {}) {
  const task = { description: "Help", prompt: "Help", run_in_background: false, ...input };
  return (request) => {
    if (request.tools.length === 0) return probe(request);
    if (!request.text.includes(PROMPT)) return subagent(request);
    return request.results.sub ? parent(request) : use("sub", "Agent", task);
  };
}

const breaksAfterOne = agent(3, (done) => done === 1 && BROKEN);

function brokenServer(box, file) {
  box.write(file, JSON.stringify({ mcpServers: { orders: { command: "/nowhere" } } }));
}

async function runTask(box, script, list = "- [ ] Do it\n") {
  box.write("TODO.md", list);
  await box.job("j", script, ["--tasks", "TODO.md", "--then", "touch then"]);
  return [box.read("TODO.md").includes("[x]"), box.read("then") !== undefined];
}

/** Each sets the scene, and may give the call's other arguments. */
const UNDONE = {
  "a hook blocks the prompt": ["stopped by a hook", (box) => {
    hook(box, "UserPromptSubmit", "sh moved.sh || exit 2");
  }],
  "a hook ends the work half way": ["stopped by a hook", (box, api) => {
    hook(box, "PostToolUse", `echo '{"continue":false}'`);
    api.answer = agent(3);
  }],
  "a hook defers a tool": ["stopped by a hook", (box, api) => {
    const hookSpecificOutput = { hookEventName: "PreToolUse", permissionDecision: "defer" };
    hook(box, "PreToolUse", `echo '${JSON.stringify({ hookSpecificOutput })}'`);
    api.answer = agent(3);
  }],
  "a Stop hook never accepts the work": ["Stop hook", (box) => hook(box, "Stop", "exit 2")],
  "a background subagent meets its ceiling": ["subagent", (box, api) => {
    box.env.CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS = "500";
    api.answer = delegating(useTools({ a: HANG }), { run_in_background: true });
  }],
  "a subagent breaks off": ["server error in a subagent", (_, api) => {
    api.answer = delegating(breaksAfterOne);
  }],
  "a background subagent breaks off, and its parent only looks": ["in a subagent", (_, api) => {
    const parent = ({ results, text }) =>
      text.includes("API Error: 500") && !results.look
        ? use("look", "Bash", { command: "cat steps.txt" })
        : say("Reported.")();
    api.answer = delegating(breaksAfterOne, { parent, run_in_background: true });
  }],
  "a subagent runs out of turns": ["stopped a subagent", (box, api) => {
    box.write(".claude/agents/h.md", "---\nname: h\ndescription: h\nmaxTurns: 1\n---\nHelp\n");
    api.answer = delegating(agent(3), { subagent_type: "h" });
  }],
  "the last turn is empty": ["empty answer", (_, api) => {
    api.answer = agent(3, (done) => done === 1 && (() => ({ content: [] })));
  }],
  "the last turn is paused": ["middle of its turn", (_, api) => {
    api.answer = () => ({ ...say("I will")(), stop: "pause_turn" });
  }],
};

/** These turn on the call's arguments, which only the shim sees. */
const UNDONE_IN_SHIM = {
  "an MCP server in --mcp-config does not start": ["MCP server orders", (box) => {
    brokenServer(box, "mcp.json");
    return `${PROMPT} --mcp-config mcp.json`;
  }],
  "an MCP server in --allowedTools does not start": ["MCP server orders", (box) => {
    brokenServer(box, ".mcp.json");
    return `${PROMPT} --allowedTools mcp__orders__list`;
  }],
  "there is no output for --json-schema": ["--json-schema", () => `${PROMPT} ${SCHEMA}`],
  "a slash command's shell line fails": ["could not run its slash command", (box) => {
    box.write(".claude/commands/go.md", "See !`cat missing`\n");
    // In the other formats, claude itself exits 1.
    return `/go ${FORMATS["stream-json"].join(" ")}`;
  }],
  "a forked skill breaks off": ["server error in a subagent", (box, api) => {
    box.write(".claude/skills/go/SKILL.md", "---\ncontext: fork\n---\nGo\n");
    api.answer = breaksAfterOne;
    return "/go";
  }],
};

const DONE = {
  "the parent does what its subagent could not": (_, api) => {
    const parent = ({ results }) => results.own ? say("Done.")() : use("own", ...step(2));
    api.answer = delegating(breaksAfterOne, { parent });
  },
  "a background subagent ends, and the parent has nothing to add": (_, api) => {
    const parent = ({ text }) => say(text.includes("All done.") ? "" : "Started.")();
    const slow = useTools({ a: ["Bash", { command: "sleep 1" }] }, "All done.");
    api.answer = delegating(slow, { parent, run_in_background: true });
  },
  "the parent stops its own subagent": (_, api) => {
    const wait = ["Bash", { command: "until [ -f hanging ]; do sleep 0.05; done" }];
    const parent = ({ results }) => {
      if (!results.wait) return use("wait", ...wait);
      const task_id = /agentId: (\w+)/.exec(results.sub)[1];
      return results.stop ? say("Done.")() : use("stop", "TaskStop", { task_id });
    };
    api.answer = delegating(useTools({ a: HANG }), { parent, run_in_background: true });
  },
  "a Stop hook sends it back once": (box) => {
    hook(box, "Stop", "[ -f once ] || { touch once; exit 2; }");
  },
  "the output is structured": (_, api) => {
    api.answer = useTools({ a: ["StructuredOutput", { a: "x" }] });
    return `${PROMPT} ${SCHEMA}`;
  },
  "a forked skill does it": (box, api) => {
    box.write(".claude/skills/go/SKILL.md", "---\ncontext: fork\n---\nGo\n");
    api.answer = agent(1);
    return "/go";
  },
};

for (const [way, claude] of Object.entries(WAYS)) {
  const scenes = claude === PINNED_CLAUDE ? UNDONE : { ...UNDONE, ...UNDONE_IN_SHIM };
  for (const [name, [cause, setUp]] of Object.entries(scenes)) {
    withClaude(`a task stays open if ${name}, ${way}`, async (box, api) => {
      const script = `${claude} -p ${setUp(box, api) ?? PROMPT} ${TOOLS}`;
      assert.deepEqual(await runTask(box, script), [false, false]);
      assert.equal(box.alerts.length, 1, box.alerts.join("\n"));
      assertHas(box.titles[0], cause);
    });
  }
  for (const [name, setUp] of Object.entries(DONE)) {
    withClaude(`a task is ticked if ${name}, ${way}`, async (box, api) => {
      const script = `${claude} -p ${setUp(box, api) ?? PROMPT} ${TOOLS}`;
      assert.deepEqual([await runTask(box, script), box.alerts], [[true, true], []]);
    });
  }
}

withClaude("three blocked tasks are one failure, with one alert", async (box, api) => {
  hook(box, "UserPromptSubmit", "exit 2");
  const list = "- [ ] One\n- [ ] Two\n- [ ] Three\n";
  assert.deepEqual(await runTask(box, "claude -p hi", list), [false, false]);
  assert.deepEqual([api.requests.length, box.titles], [0, ["job j FAILED"]]);
  assertHas(box.alerts[0], "stopped by a hook");
});

withClaude("a claude that its script's timeout kills has failed", async (box, api) => {
  const expire = () => use("k", "Bash", { command: "kill -ALRM $(cat timer); tail -f /dev/null" });
  api.answer = agent(3, (done) => done === 2 && expire);
  const script = `timeout 600 ${PINNED_CLAUDE} -p hi ${TOOLS} & echo $! > timer; wait; exit 0`;
  assert.deepEqual(await runTask(box, script), [false, false]);
  assert.deepEqual([box.read("steps.txt"), box.alerts.length], ["1\n2\n", 1]);
  assertHas(box.titles[0], "was killed");
});

withClaude("a task waits for a claude that it left running around the shim", async (box, api) => {
  const slow = () => use("s", "Bash", { command: "touch began; sleep 2" });
  api.answer = agent(3, (done) => done === 0 ? slow : done === 1 && BROKEN);
  const script =
    `${PINNED_CLAUDE} -p hi ${TOOLS} >out 2>&1 & until [ -f began ]; do sleep 0.05; done`;
  assert.deepEqual(await runTask(box, script), [false, false]);
});

withClaude("an outage in a subagent defers the run under a circuit", async (box, api) => {
  api.answer = delegating(breaksAfterOne, { probe: BROKEN });
  assert.deepEqual(await runTask(box, `claude -p ${PROMPT} ${TOOLS}`), [false, false]);
  assert.deepEqual(box.titles, ["circuit OPEN (reason=repeated-exit-1)"]);
});

withClaude("with --catch-up, a call whose subagent broke off is continued", async (box, api) => {
  const parent = ({ text, results }) =>
    !text.includes("Your work was interrupted")
      ? say("Reported.")()
      : results.own
      ? say("Done.")()
      : use("own", ...step(2));
  api.answer = delegating(agent(3, onceAfter([1], BROKEN)), { parent });
  const options = ["--catch-up", "--retry-delay", "1s"];
  const { stdout } = await box.job("j", `claude -p ${PROMPT} ${TOOLS}`, options);
  assert.deepEqual([stdout, box.read("steps.txt"), box.alerts], ["Done.\n", "1\n2\n", []]);
});

withClaude("an MCP server that answers 401 fails a call, also a continued one", async (box) => {
  await using server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response("", { status: 401 }),
  );
  const web = { type: "http", url: `http://127.0.0.1:${server.addr.port}/mcp` };
  box.write("mcp.json", JSON.stringify({ mcpServers: { web } }));
  for (const [label, flags] of [["new", ""], ["old", "--continue"]]) {
    await box.job(label, `claude -p hi ${flags} --mcp-config mcp.json`);
    assertHas(box.alerts.at(-1), `job ${label} FAILED`, "MCP server web");
  }
});

const WARNINGS = {
  "could not connect to the MCP server orders": (box) => brokenServer(box, ".mcp.json"),
  "ended with an empty answer": (_, api) => {
    api.answer = agent(3, (done) => done === 1 && say(""));
  },
  "ignored its --plugin-dir, which is missing or broken": () => "--plugin-dir moved",
  "ignored its --settings, which is missing or broken": (box) =>
    `--settings ${box.write("settings.json", '{"permissions": ')}`,
};

for (const [warning, setUp] of Object.entries(WARNINGS)) {
  withClaude(`a job is ok, and is told once, if claude ${warning}`, async (box, api) => {
    const script = `claude -p hi ${TOOLS} ${setUp(box, api) ?? ""}`;
    await repeat(2, () => box.job("j", script, ["--then", "echo >> then"]));
    assert.deepEqual([box.read("then"), box.titles], ["\n\n", [`job j: claude ${warning}`]]);
  });
}
