// Records what a finished call means for the circuits, and puts its doubt to a probe.

import { now } from "../base/clock.ts";
import { blocking, type Circuit, type State } from "../circuit/state.ts";
import { isCallersOwn, type Kind } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import { inquire } from "../probe/inquiry.ts";
import { record } from "../probe/record.ts";
import { type Call, decide, type Doubt, resolve } from "./settle_rules.ts";

export type { Call, CutShort } from "./settle_rules.ts";

export interface Settled {
  /** The verdict's kind, unless a probe has shown that an exit 0 was a limit. */
  kind: Kind;
  /** The open circuit that its failure belongs to. */
  circuit?: Circuit;
  /** The login works for others, and fails only for this call's job. */
  loginIsJobs?: boolean;
}

export async function settle(settings: Settings, call: Call): Promise<Settled> {
  let doubt: Doubt | undefined;
  // Deciding under the state's lock lets calls that fail together count each other.
  let state = await record(settings, (state, now) => {
    const decision = decide(call, { state, now, rules: settings });
    doubt = decision.doubt;
    return decision.events;
  });
  if (doubt) state = await askAbout(settings, call, doubt);

  const { kind } = call.verdict;
  const [circuit] = blocking(state, call.caller, now());
  if (kind === "ok") return doubt && circuit ? { kind: "quota", circuit } : { kind };
  return isCallersOwn(kind) ? { kind } : { kind, circuit };
}

/** Calls that fail together share one probe. */
async function askAbout(settings: Settings, call: Call, doubt: Doubt): Promise<State> {
  const { account, caller } = call;
  const stopped = (state: State): boolean => blocking(state, caller, now()).length > 0;
  const { state, probe } = await inquire(settings, {
    topic: `${caller.account}/doubt/${caller.model ?? ""}`,
    account,
    wait: true,
    models: (state, waited) => waited || stopped(state) ? [] : [caller.model],
    conclude: (found) => resolve(call, doubt, found),
  });
  return probe || stopped(state) ? state : await record(settings, doubt.otherwise);
}
