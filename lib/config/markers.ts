// The variables by which one invocation of the guard speaks to those below it.

import { attempt } from "../base/errors.ts";

/** How many guards lie above this one. */
const DEPTH = "CLAUDE_GUARD_DEPTH";
/** Set under a call of our own, which a wrapper may lead back through the guard. */
export const OWN_CALL = "CLAUDE_GUARD_OWN_CALL";
export const JOB = "CLAUDE_GUARD_JOB";
export const RUN = "CLAUDE_GUARD_RUN";
/** What a job asks of its calls, as JSON. */
export const TERMS = "CLAUDE_GUARD_TERMS";
/** The id of the followed call that this process is below. */
export const CALL = "CLAUDE_GUARD_CALL";
/** How a job tells `ask` where its ASK.md is. */
export const ASK_FILE = "CLAUDE_GUARD_ASK_FILE";
/** Set by `run`, whose firing says nothing of the schedule. */
export const BY_HAND = "CLAUDE_GUARD_BY_HAND";

/** The terms that we were started under. `call/terms.ts` says what they hold. */
export function readTerms(): { pid?: number } | undefined {
  const text = Deno.env.get(TERMS);
  return text ? attempt(() => JSON.parse(text)) : undefined;
}

export function depth(): number {
  return Number(Deno.env.get(DEPTH)) || 0;
}

export function oneLevelDown(): Record<string, string> {
  return { [DEPTH]: String(depth() + 1) };
}
