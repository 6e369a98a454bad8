// Which line of a job's command leads around the shim.

import { safeLine } from "../base/redact.ts";
import { executablePath } from "../config/executable.ts";
import { runHelper } from "../process/child.ts";

/** The flag with which a job has another guard process find that line. People do not use it. */
export const AROUND_FLAG = "--calls-around";

const ADVICE_LENGTH = 480;
const IN_GENERAL = 'So that it can, call claude as "$CLAUDE_BIN".';

/** Another process reads the scripts, since a job may load no more code once it has begun. */
export async function adviceOnCommand(command: string[]): Promise<string> {
  const asking = runHelper([executablePath(), AROUND_FLAG, ...command], { timeoutSeconds: 5 });
  const answer = await asking.catch(() => undefined);
  const advice = answer?.code === 0 ? answer.stdout.trim() : "";
  return safeLine(advice, ADVICE_LENGTH) || IN_GENERAL;
}
