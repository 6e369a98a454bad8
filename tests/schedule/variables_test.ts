import assert from "node:assert/strict";
import { sortVariables } from "../../lib/schedule/environment.ts";

const NONE = { carried: {}, credentials: [], proxies: [], others: [] };

Deno.test("a proxy stays behind if it holds a credential in any form", () => {
  for (const url of ["http://me:pw@proxy:3128", "me:pw@proxy:3128", "socks5://token@proxy"]) {
    assert.deepEqual(sortVariables({ all_proxy: url }), { ...NONE, proxies: ["all_proxy"] });
  }
});

Deno.test("a gateway goes across only if no credential stays behind", () => {
  const gateway = { ANTHROPIC_BASE_URL: "https://gateway.example" };
  assert.deepEqual(sortVariables(gateway), { ...NONE, carried: gateway });
  assert.deepEqual(sortVariables({ ...gateway, ANTHROPIC_AUTH_TOKEN: "token" }), {
    ...NONE,
    credentials: ["ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"],
  });
});

Deno.test("a cloud's variables go across only with its switch", () => {
  const cloud = { AWS_PROFILE: "work", AWS_REGION: "eu-west-1" };
  assert.deepEqual(sortVariables(cloud), NONE);
  const bedrock = { ...cloud, CLAUDE_CODE_USE_BEDROCK: "1" };
  assert.deepEqual(sortVariables(bedrock), { ...NONE, carried: bedrock });
});

Deno.test("an unknown variable of Claude's is named, and a running session's is not", () => {
  const variables = { ANTHROPIC_NEW_THING: "x", CLAUDE_CODE_ENTRYPOINT: "cli", TERM: "xterm" };
  assert.deepEqual(sortVariables(variables), { ...NONE, others: ["ANTHROPIC_NEW_THING"] });
});
