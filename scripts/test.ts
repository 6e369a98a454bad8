// Runs the tests that need no real claude. With --mac first, they run against a stand-in for the
// compiled form on a Mac. Other arguments, such as files or --filter, go to `deno test`.

import { buildStandIn } from "./mac/build.ts";
import { AS_MAC, mustRun } from "./run.ts";

/** Most tests wait for their processes, so with one file to a core the machine would be half idle. */
const FILES_TO_A_CORE = 3;

async function main(): Promise<void> {
  const isMac = Deno.args[0] === "--mac";
  const args = Deno.args.slice(isMac ? 1 : 0);
  if (isMac) await buildStandIn();
  const flags = ["-A", "--no-check", "--parallel", ...isMac ? [AS_MAC] : []];
  const hasFiles = args.some((arg) => arg.startsWith("tests/") || arg.endsWith(".ts"));
  const files = hasFiles ? [] : ["--ignore=tests/real_claude", "tests"];
  const jobs = Deno.env.get("DENO_JOBS") ?? String(navigator.hardwareConcurrency * FILES_TO_A_CORE);
  await mustRun([Deno.execPath(), "test", ...flags, ...files, ...args], {
    env: { DENO_JOBS: jobs },
  });
}

try {
  await main();
} catch (error) {
  console.error((error as Error).message);
  Deno.exitCode = 1;
}
