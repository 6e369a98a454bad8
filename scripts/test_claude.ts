// Runs tests/real_claude/: the real Claude Code, behind the built guard, against a stand-in API.
// Arguments, such as a file or --filter, go to `deno test`.

import { installClaude } from "./pinned_claude.ts";
import { mustRun } from "./run.ts";

/** A prefix that runs a command where it can reach loopback and nothing else. */
async function isolation(): Promise<string[]> {
  if (Deno.build.os !== "linux") return [];
  const bringUpLoopback = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"';
  const prefix = ["unshare", Deno.uid() === 0 ? "-n" : "-rn", "sh", "-c", bringUpLoopback, "sh"];
  await mustRun([...prefix, "true"]).catch(() => {
    throw new Error(
      "Cannot make a network namespace, and the real claude is never run outside one. " +
        "Install util-linux and iproute2, and run as root or allow unprivileged user namespaces",
    );
  });
  return prefix;
}

try {
  const prefix = await isolation();
  await installClaude();
  const files = Deno.args.some((arg) => arg.endsWith(".ts")) ? [] : ["tests/real_claude"];
  const test = [Deno.execPath(), "test", "-A", "--no-check", "--parallel", ...files, ...Deno.args];
  await mustRun([...prefix, ...test], { env: { DENO_NO_UPDATE_CHECK: "1" } });
} catch (error) {
  console.error((error as Error).message);
  Deno.exitCode = 1;
}
