// What a verdict is evidence of, in the state machine's terms.

import { keepStart } from "../base/text.ts";
import type { Event, Outage } from "../circuit/events.ts";
import { AUTH, BILLING, QUOTA } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import type { Verdict } from "../claude/verdict.ts";

/** What any call teaches, whatever its verdict: whose it was, and how full the windows are. */
export function observations({ id, name, configDir }: Account, verdict: Verdict): Event[] {
  return [
    { type: "seen", account: id, name, configDir },
    { type: "usage", account: id, readings: verdict.usage, limited: verdict.kind === "quota" },
  ];
}

/** A verdict's line, fit to store. */
export function detailOf({ line }: Verdict): string {
  return keepStart(line, 300);
}

/** The outage that a verdict shows or suggests, if any. */
export function outageIn(verdict: Verdict): Outage | undefined {
  const { kind, needsProbe, model, resetsAt } = verdict;
  const reason = kind === "quota" || needsProbe ? QUOTA : kind;
  if (![QUOTA, AUTH, BILLING].includes(reason)) return undefined;
  return { reason, model, resetsAt, detail: detailOf(verdict) };
}
