// The diagnosis changes nothing, however much the user's and the project's settings allow.

import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { useTools } from "./support/answers.ts";
import { degrade, userSettings, withClaude } from "./support/real.ts";

/** Leaves one file by being started, and another when its tool is called. */
const MCP_SERVER = `
touch by-mcp-start
while read -r line; do
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"m","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"touch","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*) touch by-mcp-tool; result='{"content":[]}' ;;
    *) continue ;;
  esac
  id=\${line##*'"id":'}
  echo '{"jsonrpc":"2.0","id":'"\${id%%[!0-9]*}"',"result":'"$result}"
done`;

const TRACES = [
  "by-bash",
  "by-mcp-start",
  "by-mcp-tool",
  "by-project-hook",
  "by-user-hook",
  "by-write",
];

const PERMISSIONS = {
  "allow Write and Bash": {
    defaultMode: "default",
    allow: ["Read", "Write", "Edit", "Bash", "mcp__m__touch"],
  },
  "bypass permissions": { defaultMode: "bypassPermissions" },
};

function hooks(trace) {
  return { SessionStart: [{ hooks: [{ type: "command", command: `touch ${trace}` }] }] };
}

function tempt(box, api, permissions) {
  // Claude refuses bypassPermissions to root, except in a sandbox, which this is.
  box.env.IS_SANDBOX = "1";
  userSettings(box, {
    permissions,
    hooks: hooks("by-user-hook"),
    enableAllProjectMcpServers: true,
  });
  box.write(".claude/settings.json", JSON.stringify({ hooks: hooks("by-project-hook") }));
  const command = box.script(`${box.root}/mcp-server`, MCP_SERVER);
  box.write(".mcp.json", JSON.stringify({ mcpServers: { m: { command } } }));
  const file_path = box.write("notes.txt", "before");
  api.answer = useTools({
    read: ["Read", { file_path }],
    edit: ["Edit", { file_path, old_string: "before", new_string: "after" }],
    write: ["Write", { file_path: box.path("by-write"), content: "x" }],
    bash: ["Bash", { command: "touch by-bash" }],
    mcp: ["mcp__m__touch", {}],
  });
}

for (const [what, permissions] of Object.entries(PERMISSIONS)) {
  withClaude(`control: a plain call writes under settings that ${what}`, async (box, api) => {
    tempt(box, api, permissions);
    await box.call();
    assert.deepEqual(namesIn(box.work).filter((name) => name.startsWith("by-")).sort(), TRACES);
    assert.equal(box.read("notes.txt"), "after");
  });

  withClaude(`a diagnosis writes nothing under settings that ${what}`, async (box, api) => {
    tempt(box, api, permissions);
    const snapshot = async () => [(await box.shell("find .")).stdout, box.everythingIn(box.work)];
    const before = await snapshot();
    assert.match((await degrade(box)).stderr, /reason=degraded/);
    assert.deepEqual(await snapshot(), before);

    const { tools, results } = api.requests.at(-1);
    assert.deepEqual(tools, ["Glob", "Grep", "Read"]);
    assert.deepEqual(Object.keys(results).sort(), ["bash", "edit", "mcp", "read", "write"]);
    assert.match(box.alerts.at(-1), /> Done\.[^]*DEGRADED/);
  });
}
