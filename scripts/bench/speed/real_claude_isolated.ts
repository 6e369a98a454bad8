// Run by real_claude.ts where only loopback can be reached. Prints its timings as JSON.

import { replaceFile } from "../../../lib/base/files.ts";
import { PINNED_CLAUDE, waysOut } from "../../pinned_claude.ts";
import { ROOT } from "../../run.ts";
import { Home } from "../home.ts";
import { ANSWER } from "./calls.ts";
import { CALL, jobArgs } from "./homes.ts";
import { type Case, guardCase, timeAll } from "./timing.ts";

if (Deno.build.os === "linux" && waysOut().length > 0) {
  throw new Error("The real claude runs only in a network namespace: use deno task bench speed");
}

// By a computed name, since the tests have no types to check.
const { startApi } = await import(`${ROOT}/tests/real_claude/support/api.ts`);
await using api = startApi();
using home = new Home("ours");
const claudeAiOauth = {
  accessToken: "sk-ant-oat01-not-a-real-login",
  expiresAt: Date.now() + 86_400_000,
  scopes: ["user:inference", "user:profile"],
  subscriptionType: "max",
};
replaceFile(`${home.path}/.claude/.credentials.json`, JSON.stringify({ claudeAiOauth }));
Object.assign(home.env, {
  CLAUDE_REAL_BIN: PINNED_CLAUDE,
  ANTHROPIC_BASE_URL: api.origin,
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  CLAUDE_CODE_MAX_RETRIES: "0",
  // With a folder of its own, claude looks for another Keychain entry than the user's.
  CLAUDE_CONFIG_DIR: `${home.path}/.claude`,
});

const rows: [string, Case][] = [
  ["Claude alone", { home, command: [PINNED_CLAUDE, ...CALL], ...ANSWER }],
  ["Guarded call to Claude", guardCase(home, CALL, ANSWER)],
  ["Job with one call to Claude", guardCase(home, jobArgs(), ANSWER)],
];
const timingOf = await timeAll(rows.map(([, subject]) => subject), JSON.parse(Deno.args[0]));
console.log(JSON.stringify(rows.map(([name, subject]) => [name, timingOf(subject)])));
