// How this process ends if our own code fails from here on. Until something is committed, the
// user's command has neither started nor been refused, and can still be run.

import type { Exit } from "./signals.ts";

type Ending = () => Exit | Promise<Exit>;

let ending: Ending | undefined;

export function commitTo(end: Ending): void {
  ending = end;
}

export function committedEnding(): Ending | undefined {
  return ending;
}

/** Runs the user's command by `run`, and is committed to its status from the moment it starts. */
export function committing<Ended extends Exit>(
  run: (onSpawn: (status: Promise<Exit>) => void) => Promise<Ended>,
): Promise<Ended> {
  const running: Promise<Ended> = run((status) => commitTo(() => running.catch(() => status)));
  return running;
}
