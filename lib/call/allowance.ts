// What a job's terms leave for its next call.

import { dollars } from "../base/text.ts";
import type { Claim } from "../quota/reserve.ts";
import type { Obstacle } from "./admit.ts";
import { spentIn } from "./following/sightings.ts";
import { entriesOf, readLedger } from "./ledger.ts";
import type { Terms } from "./terms.ts";

export interface Allowance {
  obstacle?: Obstacle;
  /** What is left of --budget. */
  dollars?: number;
  /** The quota to ask for. The run has just asked on behalf of its first call. */
  claim?: Claim;
}

export function allowanceUnder({ ledger, budget, runaway, claim, repo }: Terms): Allowance {
  if (budget === undefined && !runaway && !claim && !repo) return {};
  const entries = readLedger(ledger);
  const reports = entriesOf(entries, "ended").map(({ report }) => report);
  const hold = reports.find(({ heldBack }) => heldBack?.reason === "held")?.heldBack;
  if (hold) return { obstacle: hold };

  const spent = spentIn(entries);
  if (runaway && spent > runaway.dollars) {
    return { obstacle: { reason: "held", why: `it cost ${dollars(spent)}, ${runaway.over}` } };
  }
  // Sums of cents are not exact.
  if (budget !== undefined && spent >= budget - 1e-9) {
    return { obstacle: { reason: "budget", why: "the run has spent its --budget" } };
  }
  const isFirst = reports.length === 0 && entriesOf(entries, "sighted").length === 0;
  const usualCost = claim?.usualCost && Math.max(0, claim.usualCost - spent);
  return {
    dollars: budget === undefined ? undefined : budget - spent,
    claim: claim && !isFirst ? { ...claim, usualCost } : undefined,
  };
}
