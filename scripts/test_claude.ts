// Runs tests/real_claude/: the real Claude Code, behind the built guard, against a stand-in API.
// Arguments, such as a file or --filter, go to test.ts.

import { isolation } from "./isolation.ts";
import { installClaude, installSdk } from "./pinned_claude.ts";
import { mustRun } from "./run.ts";

try {
  const prefix = await isolation();
  await installClaude();
  await installSdk();
  const test = [Deno.execPath(), "run", "-A", "scripts/test.ts", "--claude", ...Deno.args];
  await mustRun([...prefix, ...test], { env: { DENO_NO_UPDATE_CHECK: "1" } });
} catch (error) {
  console.error((error as Error).message);
  Deno.exitCode = 1;
}
