import { attempt } from "../base/errors.ts";

/** Whether a process of ours still exists. */
export function isAlive(pid: number): boolean {
  return attempt(() => (Deno.kill(pid, 0), true)) ?? false;
}
