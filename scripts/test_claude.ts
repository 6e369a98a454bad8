// Runs tests/real_claude/: the real Claude Code, behind the built guard, against a stand-in API.
// Arguments, such as a file or --filter, go to `deno test`.

import { isolation } from "./isolation.ts";
import { installClaude, installSdk } from "./pinned_claude.ts";
import { mustRun } from "./run.ts";

try {
  const prefix = await isolation();
  await installClaude();
  await installSdk();
  const files = Deno.args.some((arg) => arg.endsWith(".ts")) ? [] : ["tests/real_claude"];
  const test = [Deno.execPath(), "test", "-A", "--no-check", "--parallel", ...files, ...Deno.args];
  await mustRun([...prefix, ...test], { env: { DENO_NO_UPDATE_CHECK: "1" } });
} catch (error) {
  console.error((error as Error).message);
  Deno.exitCode = 1;
}
