// Counting the failures that state no cause, towards the threshold and the alert for a streak.

import type { Event } from "./events.ts";
import {
  type AccountState,
  type Caller,
  covers,
  EVERY_ACCOUNT,
  isOpen,
  type State,
} from "./state.ts";
import { accountIn, type Rules, type Turn } from "./turn.ts";

const FAILURES_WORTH_TELLING = 5;

export function thresholdReached(state: State, account: string, rules: Rules): boolean {
  return sharing(state, account).flatMap(({ failures }) => failures).length >=
    rules.failureThreshold;
}

/** The account's own record, and that of the failures that the classic guard counted. */
function sharing(state: State, account: string): AccountState[] {
  return [state.accounts[account], state.accounts[EVERY_ACCOUNT]].filter(Boolean);
}

export function clearFailures({ state }: Turn, caller: Caller): void {
  for (const account of sharing(state, caller.account)) account.failures = [];
}

export function countFailure(turn: Turn, event: Event & { type: "failed" }): void {
  const { state, now, rules } = turn;
  if (state.circuits.some((circuit) => isOpen(circuit, now) && covers(circuit, event.caller))) {
    return;
  }
  const own = accountIn(turn, event.caller.account);
  for (const account of sharing(state, event.caller.account)) {
    account.failures = account.failures
      .filter((at) => at <= now && now - at <= rules.failureWindowSeconds);
  }
  if (event.counts) own.failures = [...own.failures, now].slice(-rules.failureThreshold);
  if (!event.inJob) own.failed_in_a_row++;
  // At the threshold a circuit may be about to open, and its alert would say it all.
  if (!event.counts || !thresholdReached(state, event.caller.account, rules)) {
    tellIfFailing(turn, event);
  }
}

export function tellIfFailing(
  turn: Turn,
  { caller, detail }: { caller: Caller; detail: string },
): void {
  const own = accountIn(turn, caller.account);
  if (own.failed_in_a_row < FAILURES_WORTH_TELLING || own.told_failing) return;
  own.told_failing = true;
  turn.notices.push({
    type: "failing",
    account: caller.account,
    calls: own.failed_in_a_row,
    detail,
  });
}

export function endStreak(account: AccountState): void {
  Object.assign(account, { failed_in_a_row: 0, told_failing: false });
}
