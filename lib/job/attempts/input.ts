// A job's stdin, for a command that may be started again and must then get the same input.

import { plainCall } from "../../claude/surroundings.ts";
import type { JobOptions } from "../options.ts";

export class RepeatableInput {
  #unread: ReadableStream<Uint8Array> = Deno.stdin.readable;

  fromStart(): ReadableStream<Uint8Array> {
    const [forNow, forLater] = this.#unread.tee();
    this.#unread = forLater;
    return forNow;
  }
}

/** Undefined if the command inherits our stdin. */
export function repeatableInput(
  { command, retry, tasks, worktree }: JobOptions,
  hasParkedRun: boolean,
): RepeatableInput | undefined {
  if (tasks || Deno.stdin.isTerminal()) return undefined;
  // Claude reads all its input. A script may leave some for its caller, which we would take.
  const isRetriedCall = retry && plainCall(command) !== undefined;
  const mayStartAfresh = worktree && hasParkedRun;
  return isRetriedCall || mayStartAfresh ? new RepeatableInput() : undefined;
}
