// A plugin that holds claude between two steps, until we let it go on or end it there. Each agent
// that is held, whether the main one or a subagent, shows as an empty file.

import { HOUR } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { basename, dirname, discard, namesIn } from "../base/files.ts";
import { STEP_FILES } from "../config/variables.ts";
import { writeHooks } from "./plugin.ts";

/**
 * It looks ten times a second, for as long as another agent's tool may run, and prints nothing that
 * the model could see. The signal comes from here since a wrapper may lie between us and claude. A
 * hook's own way to stop would not do: a subagent that it stops passes for one that has finished.
 */
const HOLD = `exec 2> /dev/null; cat > /dev/null
held="$${STEP_FILES}.$$"; touch "$held"; looks=0
while [ -e "$held" ] && [ $((looks += 1)) -lt 12000 ] && kill -0 "$PPID"; do
  if [ -s "$held" ]; then : > "$held"; kill -TERM "$PPID"; fi
  sleep 0.1
done
rm -f "$held"; exit 0`;

/** PostToolBatch comes once all the tools of a reply have ended, and before the next request. */
export function writeStepPlugin(folder: string): void {
  const hook = { type: "command", command: HOLD, timeout: HOUR };
  writeHooks(folder, "claude-quota-guard-steps", { PostToolBatch: [{ hooks: [hook] }] });
}

/** One file for each agent that is held, of the claude whose `STEP_FILES` is `prefix`. */
export function heldAgents(prefix: string): string[] {
  return namesIn(dirname(prefix))
    .filter((name) => name.startsWith(`${basename(prefix)}.`))
    .map((name) => `${dirname(prefix)}/${name}`);
}

export function letGoOn(held: string[]): void {
  for (const path of held) discard(path);
}

/** Says whether claude was told to end. A file can be made longer even on a full disk. */
export function endClaude([path]: string[]): boolean {
  return attempt(() => {
    using file = Deno.openSync(path, { write: true });
    file.truncateSync(1);
    return true;
  }) ?? false;
}
