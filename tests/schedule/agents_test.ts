import assert from "node:assert/strict";
import { build } from "plist";
import { basename } from "../../lib/base/files.ts";
import { lintAgents } from "../../lib/schedule/agents.ts";
import { inProcess } from "../support/in_process.ts";
import { e2e } from "../support/sandbox.ts";
import { fakeLaunchctl } from "./fakes.ts";
import { callInside } from "./inside.ts";
import { needs, python } from "./tools.ts";

const lint = (box) => inProcess(box, lintAgents);
const agentPath = (box, name) => `${box.home}/Library/LaunchAgents/${name}.plist`;

function writeAgent(box, name, ProgramArguments, more = {}) {
  const agent = { Label: name, ProgramArguments, StartInterval: 3600, ...more };
  return box.write(agentPath(box, name), build(agent));
}

async function installed(box) {
  fakeLaunchctl(box);
  await box.run(["install", "--yes", "--scheduler", "launchd"]);
  return {
    guard: `${box.home}/.local/bin/claude-quota-guard`,
    shim: `${box.home}/.local/share/claude-quota-guard/bin/claude`,
    script: box.script(`${box.home}/job.sh`, "true"),
  };
}

e2e("each known mistake in a user's agent is named once, with a fix", async (box) => {
  const { guard, shim, script } = await installed(box);
  const job = [guard, "--job", "x", "--"];
  const env = (EnvironmentVariables) => ({ EnvironmentVariables });
  const cases = {
    "no-dashes": [/^RED a label, "--" and a command/, [guard, "--job", "x", script]],
    "no-dashes-in-shell": [/^RED a label, "--"/, ["/bin/sh", "-c", `${guard} --job x ${script}`]],
    "tilde-program": [/^RED its program has ~/, ["~/.local/bin/claude-quota-guard", "tick"]],
    "tilde-script": [/^RED an argument has ~\/job.sh/, [...job, "/bin/sh", "~/job.sh"]],
    "tilde-variable": [
      /^RED CLAUDE has \$HOME/,
      [script],
      env({ CLAUDE: `$HOME${shim.slice(box.home.length)}` }),
    ],
    "tilde-log": [/^RED StandardOutPath/, [...job, script], { StandardOutPath: "~/x.log" }],
    "no-program": [/^RED \/gone\/claude-quota-guard does not exist/, ["/gone/claude-quota-guard"]],
    "no-command": [/^RED \/gone.sh does not exist/, [...job, "/gone.sh"]],
    "not-on-path": [/^RED uvx9 does not exist on its PATH/, [...job, "uvx9"]],
    "not-executable": [/^RED .* is not executable/, [...job, box.write("plain", "")]],
    "kept": [/^WARN KeepAlive/, [...job, script], { KeepAlive: { SuccessfulExit: true } }],
    "around": [/^WARN .* around the guard/, [box.realClaude, "-p", "hi"]],
    "around-by-env": [/around/, ["/usr/bin/env", "A=1", box.realClaude, "-p", "hi"]],
    "around-in-shell": [/around/, [...job, "/bin/sh", "-c", `cd /; ${box.realClaude} -p hi`]],
    "around-on-path": [
      /around/,
      ["/bin/sh", "-c", "claude -p hi"],
      env({ PATH: `${box.root}/real` }),
    ],
    "around-by-variable": [/around/, [script], env({ CLAUDE: box.realClaude })],
  };
  for (const [name, [, args, more]] of Object.entries(cases)) writeAgent(box, name, args, more);
  const findings = await callInside(box, "agents", "lintAgents");
  for (const [name, [expected]] of Object.entries(cases)) {
    const own = findings.filter(({ file }) => file === agentPath(box, name));
    assert.equal(own.length, 1, `${name}: ${JSON.stringify(own)}`);
    assert.match(`${own[0].severity} ${own[0].problem}`, expected);
    assert.ok(own[0].fix);
  }
});

e2e("sound agents, ours and other programs' raise nothing", async (box) => {
  const { guard, shim, script } = await installed(box);
  const job = [guard, "--job", "x", "--tasks", "~/todo.md", "--then", "~/push.sh", "--"];
  await box.run([
    "schedule",
    "ours",
    "--every",
    "1h",
    "--yes",
    "--scheduler=launchd",
    "--",
    "ls",
    "~/",
  ]);
  writeAgent(box, "expanded-by-guard", [...job, "~/job.sh"], {
    EnvironmentVariables: { CLAUDE_REAL_BIN: "~/bin/claude", CLAUDE_GUARD_STATE_DIR: "$HOME/s" },
    KeepAlive: false,
  });
  writeAgent(box, "job-of-claude", [...job, box.realClaude, "-p", "~/notes is a mess"]);
  writeAgent(box, "bare-in-job", [...job, "/bin/sh", "-c", "~/job.sh && claude -p hi"]);
  writeAgent(box, "shim-in-shell", ["/bin/sh", "-c", `~${shim.slice(box.home.length)} -p hi`]);
  writeAgent(box, "profile", ["/bin/bash", "-lc", "claude -p hi"]);
  writeAgent(box, "shim", [shim, "-p", "hi"], { EnvironmentVariables: { CLAUDE: shim } });
  writeAgent(box, "relative", [...job, `./${basename(script)}`], { WorkingDirectory: box.home });
  writeAgent(box, "updater", [box.realClaude, "update"]);
  writeAgent(box, "server", [shim, "mcp", "serve"], { StartInterval: 0, KeepAlive: true });
  writeAgent(box, "desktop", ["/Applications/Claude.app/Contents/ShipIt"], { KeepAlive: true });
  writeAgent(box, "unrelated", ["~/gone"], { KeepAlive: true });
  assert.deepEqual(await lint(box), []);
});

e2e("a binary plist is read as well", async (box) => {
  const file = writeAgent(box, "binary", [box.realClaude, "-p", "日本語"]);
  python(
    "p = sys.argv[1]; d = plistlib.load(open(p, 'rb'))\n" +
      "open(p, 'wb').write(plistlib.dumps(d, fmt=plistlib.FMT_BINARY))",
    file,
  );
  assert.match((await lint(box))[0].problem, /around the guard/);
}, needs("python3"));

e2e("a plist that cannot be parsed is a warning that quotes none of it", async (box) => {
  const file = box.write(agentPath(box, "cut"), "<plist><dict><key>claude-hunter2</key>");
  const findings = await lint(box);
  assert.deepEqual(findings.map((f) => [f.file, f.severity]), [[file, "WARN"]]);
  assert.ok(!JSON.stringify(findings).includes("hunter2"));
});
