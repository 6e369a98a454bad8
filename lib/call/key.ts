// The overflow key itself: fetching it, and handing it to claude unseen. It never leaves this file
// in any other way.

import { shortPath } from "../base/files.ts";
import { keepSecret } from "../base/redact.ts";
import { unseal } from "../base/sealed.ts";
import { locateClaude } from "../claude/locate.ts";
import type { Settings } from "../config/settings.ts";
import { KEY_DESCRIPTOR } from "../config/variables.ts";
import { noteKeyFailed } from "../gate/key_state.ts";
import type { KeyFault } from "../gate/paying_alerts.ts";
import { type ChildOptions, describeExit, runHelper } from "../process/child.ts";
import type { Environment } from "../process/inherited.ts";
import { which } from "../process/programs.ts";

const KEY_COMMAND_SECONDS = 30;
/** Only an API key is accepted: all our processes redact that shape, and no other secret is sent. */
const API_KEY = /^sk-ant-(?!o[ar]t)[\w-]+$/;
const DESCRIPTOR = "9";

export const MEND_THE_KEY = "mend the key or overflow_key_command";

let fetched: string | undefined;

/** Runs the key's command, once in this process. Says whether that gave a key. */
export async function fetchKey(settings: Settings): Promise<boolean> {
  const command = settings.overflowKeyCommand && unseal(settings.overflowKeyCommand);
  if (fetched !== undefined || command === undefined) return fetched !== undefined;
  const ran = await runHelper(["/bin/sh", "-c", command], { timeoutSeconds: KEY_COMMAND_SECONDS });
  // A password store keeps its notes on the later lines.
  const key = ran.stdout.trim().split("\n")[0].trim();
  keepSecret(key);
  const hasRun = ran.code === 0 && !ran.endedBy;
  if (hasRun && API_KEY.test(key)) {
    fetched = key;
    return true;
  }
  const why = hasRun ? "printed no API key on its first line" : `failed (${describeExit(ran)})`;
  noteKeyFailed(settings, { cause: `overflow_key_command ${why}`, fix: MEND_THE_KEY });
  return false;
}

/**
 * Moves the first line of stdin into a pipe of its own, which claude empties before any tool runs.
 * Deno can pass on no other descriptor, and `sh` would need a file. With -p, bash takes no code
 * and no options from the environment.
 */
const HAND_OVER = "unset CLAUDE_GUARD_KEY; IFS= read -r CLAUDE_GUARD_KEY && " +
  `exec ${DESCRIPTOR}< <(printf %s "$CLAUDE_GUARD_KEY") && exec "$@"`;

/** How to start claude so that it has the key, which is in no variable, argument or file. */
export function onKey(
  input: ChildOptions["input"],
): { prefix: string[]; env: Environment; input: ChildOptions["input"] } {
  const line = `${fetched}\n`;
  const keyFirst = new TransformStream<Uint8Array, Uint8Array>({
    start: (stream) => stream.enqueue(new TextEncoder().encode(line)),
  });
  return {
    prefix: [which("bash") ?? "/bin/bash", "-p", "-c", HAND_OVER, "bash"],
    env: { [KEY_DESCRIPTOR]: DESCRIPTOR },
    input: typeof input === "object" ? input.pipeThrough(keyFirst) : line + (input ?? ""),
  };
}

/** Claude has started without the key, so something between us and it has dropped that. */
export function keyNotDelivered({ realBin }: Settings): KeyFault {
  const { path = "claude" } = locateClaude(realBin);
  return {
    cause: `the key did not reach claude, since ${shortPath(path)} does not pass on ` +
      `file descriptor ${DESCRIPTOR} and ${KEY_DESCRIPTOR}`,
    fix: "set real_bin to claude itself, or have that wrapper end in exec",
  };
}

/** A key that has failed is fetched anew, since the person may have replaced it. */
export function forgetKey(): void {
  fetched = undefined;
}
