// Takes an invocation off the overflow key once the plan's limit is over: between two steps, and
// never in a tool.

import { sleep } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { QUOTA } from "../circuit/state.ts";
import { endClaude, heldAgents, letGoOn, writeStepPlugin } from "../claude/step_hook.ts";
import { STEP_FILES } from "../config/variables.ts";
import { askGate, type Starter } from "../gate/gate.ts";
import type { Environment } from "../process/inherited.ts";
import type { Call } from "./request.ts";
import type { TranscriptReader } from "./transcript_reader.ts";

const LOOK_SECONDS = 0.2;
/** Claude writes its transcripts with a short delay. */
const TRANSCRIPT_DELAY_SECONDS = 1;

function prefixOf({ settings, id }: Call): string {
  return `${settings.paths.locks}/step-${id}`;
}

/** What makes claude wait for us after each step. A flag is not inherited by a claude below it. */
export function askingAfterSteps(call: Call): { flags: string[]; env: Environment } {
  const plugin = call.settings.paths.stepPlugin;
  attempt(() => writeStepPlugin(plugin));
  return { flags: [`--plugin-dir=${plugin}`], env: { [STEP_FILES]: prefixOf(call) } };
}

async function isLimited({ settings }: Call, starter: Starter): Promise<boolean> {
  const { circuits = [] } = await askGate(settings, starter);
  return circuits.some(({ reason }) => reason === QUOTA);
}

/**
 * Lets each step go on for as long as the limit lasts. Once it is over and every agent is held, ends
 * claude and gives true. Gives false if claude has `ended` before that.
 */
export async function endWhenPlanIsBack(
  call: Call,
  reader: TranscriptReader,
  { starter, ended }: { starter: Starter; ended: AbortSignal },
): Promise<boolean> {
  const prefix = prefixOf(call);
  ended.addEventListener("abort", () => letGoOn(heldAgents(prefix)));
  while (!ended.aborted) {
    const asking = heldAgents(prefix);
    if (asking.length === 0 || await isLimited(call, starter)) {
      letGoOn(asking);
      await sleep(LOOK_SECONDS, ended);
      continue;
    }
    await sleep(TRANSCRIPT_DELAY_SECONDS, ended);
    const held = heldAgents(prefix);
    if (held.length > 0 && held.length >= reader.agentsAtWork() && endClaude(held)) return true;
  }
  return false;
}
