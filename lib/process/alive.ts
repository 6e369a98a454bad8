import { attempt } from "../base/errors.ts";

/** Whether a process of ours still exists. A negative id is a group. */
export function isAlive(pid: number): boolean {
  return attempt(() => (Deno.kill(pid, 0), true)) ?? false;
}
