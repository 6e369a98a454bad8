// Runs the tests that need no real claude. Arguments, such as files or --filter, go to `deno test`.

import { mustRun } from "./run.ts";

/** Most tests wait for their processes, so with one file to a core the machine would be half idle. */
const FILES_TO_A_CORE = 3;

const hasFiles = Deno.args.some((arg) => arg.startsWith("tests/") || arg.endsWith(".ts"));
const files = hasFiles ? [] : ["--ignore=tests/real_claude", "tests"];
const jobs = Deno.env.get("DENO_JOBS") ?? String(navigator.hardwareConcurrency * FILES_TO_A_CORE);
try {
  await mustRun(
    [Deno.execPath(), "test", "-A", "--no-check", "--parallel", ...files, ...Deno.args],
    { env: { DENO_JOBS: jobs } },
  );
} catch (error) {
  console.error((error as Error).message);
  Deno.exitCode = 1;
}
