// Ends the outage of a login or key that has been replaced, since no call will ever show it to work.

import { DAY, now } from "../base/clock.ts";
import { record } from "../circuit/record.ts";
import { type Circuit, isOpen, keyOf, lastsUntilMended, type State } from "../circuit/state.ts";
import type { Settings } from "../config/settings.ts";
import { haveCallersMovedOn } from "../db/history.ts";
import { allJobs } from "../db/jobs.ts";

function isReplaced(settings: Settings, circuit: Circuit): boolean {
  const { account, opened_at } = circuit;
  if (!lastsUntilMended(circuit) || isOpen(circuit, now())) return false;
  // A job that the circuit has only skipped has made no call that would show this.
  if (allJobs(settings).some(({ accounts }) => accounts?.ids.includes(account))) return false;
  // The call that opened the circuit began before that.
  return haveCallersMovedOn(settings, account, opened_at - DAY);
}

export async function closeReplaced(settings: Settings, { circuits }: State): Promise<void> {
  for (const circuit of circuits.filter((circuit) => isReplaced(settings, circuit))) {
    await record(settings, [{ type: "replaced", key: keyOf(circuit) }]);
  }
}
