import { mustRun } from "./run.ts";

/** A prefix that runs a command where it can reach loopback and nothing else. */
export async function isolation(): Promise<string[]> {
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
