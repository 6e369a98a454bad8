import { statOf } from "../base/files.ts";

const SETSID = "/usr/bin/setsid";

/**
 * How to spawn a shell in a group and session of its own. For `detached`, Deno copies this whole
 * process, which costs 2 ms more than the program that Linux has for it.
 */
export function inOwnSession(command: string[]): { command: string[]; detached: boolean } {
  const cheap = command[0] === "/bin/sh" && statOf(SETSID) !== undefined;
  return { command: cheap ? [SETSID, ...command] : command, detached: !cheap };
}
