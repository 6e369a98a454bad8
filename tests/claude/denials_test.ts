import assert from "node:assert/strict";
import { remedyFor } from "../../lib/claude/denials.ts";

Deno.test("a denied command gets the narrowest rules that allow it, and never the shell", () => {
  const cases = [
    ["python3 gen.py --all", "python3 gen.py"],
    ["python3 -m pytest tests/", "python3 -m pytest"],
    ["cd app && npm run build 2>&1 | tail -5", "npm run build"],
    ['git add . && git commit -m "One; two > three"', "git add .", "git commit"],
    ["deploy --token [redacted]", "deploy --token"],
    ["python3 -c 'print(1)'"],
    ["bash -lc make"],
    ["sh 'my script'"],
    ['python3 "my script.py"'],
    ["bash -x ~/deploy.sh"],
    ["for name in a b; do make; done"],
    ["DEBUG=1 make"],
    ['node "$(cat name)"'],
    ["make > out.txt"],
    ["python3 - <<END\nprint(1)\nEND"],
  ];
  for (const [subject, ...prefixes] of cases) {
    const { rules = [] } = remedyFor({ tool: "Bash", subject });
    assert.deepEqual(rules, prefixes.map((prefix) => `Bash(${prefix}:*)`), subject);
  }
});

Deno.test("another tool gets a rule for its file or host, where it has one", () => {
  const cases = [
    ["Write", "/app/a.md", "Edit(//app/a.md)"],
    ["Edit", "/app/[id].ts", "Edit"],
    ["WebFetch", "https://example.com/a?b=c", "WebFetch(domain:example.com)"],
    ["mcp__orders__list", undefined, "mcp__orders__list"],
  ];
  for (const [tool, subject, rule] of cases) {
    assert.deepEqual(remedyFor({ tool, subject }), { rules: [rule] });
  }
});
