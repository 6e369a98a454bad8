import assert from "node:assert/strict";
import { assertHas } from "../support/sandbox.ts";
import { FORMATS, withClaude } from "./support/real.ts";

const CALL = "claude -p hi --allowedTools mcp__claude_ai_Gmail__search";

/** No real connector can be had here, so a local server gives tools the same names. */
const SERVER = `import json, sys
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request: continue
    result = {"tools": [{"name": "search", "inputSchema": {"type": "object"}}]}
    if request["method"] == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}}, "serverInfo": {"name": "mail", "version": "1"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)`;

const WAYS = {
  "as text": CALL,
  "with its tools in the prompt": `ENABLE_TOOL_SEARCH=false ${CALL}`,
  "with no transcript": `${CALL} --no-session-persistence ${FORMATS["stream-json"].join(" ")}`,
};

for (const [way, call] of Object.entries(WAYS)) {
  withClaude(`a call fails only while a connector that it names is absent, ${way}`, async (box) => {
    await box.job("j", call);
    assertHas(box.alerts[0], "had no Gmail connector");
    const claude_ai_Gmail = { command: "python3", args: ["-c", SERVER] };
    box.write("servers.json", JSON.stringify({ mcpServers: { claude_ai_Gmail } }));
    await box.job("j", `${call} --mcp-config servers.json`);
    assert.deepEqual(box.titles, ["job j FAILED", "job j RECOVERED"]);
  });
}
