// What a run may still ask of Claude, as its next attempt or task begins.

import { seekAdmission } from "../../call/admit.ts";
import type { Terms } from "../../call/terms.ts";
import { now } from "../../base/clock.ts";
import { applicantOf, claimOf } from "../firing/admit.ts";
import { isPaused } from "../condition.ts";
import { ourFiles } from "../options.ts";
import { atTerminal } from "../firing/context.ts";
import { runawayCost } from "../ladder/outcome.ts";
import type { RunContext } from "./context.ts";
import { keepsConversation } from "./left_off.ts";

/** A conversation that is taken up from an earlier firing brings its cost with it. */
function budgetLeft({ options: { budget }, before, tally }: RunContext): number | undefined {
  const earlier = before.owed?.resumable && before.owed.progress?.cost || 0;
  return budget && tally.reports.reduce((left, { cost = 0 }) => left - cost, budget - earlier);
}

export function nextTerms(run: RunContext): Terms {
  const { settings, options, before, deadline, tally } = run;
  const resume = tally.attempts++ === 0 && run.resume;
  return {
    deadline,
    retryDelay: options.retryDelay,
    outlives: run.launch.isResumable && !atTerminal(),
    keeps: keepsConversation(run),
    claim: claimOf(run, before),
    budget: budgetLeft(run),
    runaway: runawayCost(before, options),
    repo: options.repo ? { folder: options.repo, ours: ourFiles(settings, options) } : undefined,
    ...resume && { resume },
  };
}

/** Why no further task should start. A circuit is left for its calls to meet, and to wait out. */
export async function taskObstacle(run: RunContext): Promise<{ reason: string } | undefined> {
  const { settings, files, before } = run;
  if (isPaused(files.store.read(), now())) return { reason: "paused" };
  if ((budgetLeft(run) ?? 1) < 1e-9) return { reason: "budget" };
  const claim = claimOf(run, before);
  if (!claim) return undefined;
  const { obstacle } = await seekAdmission(settings, applicantOf(run, before), claim);
  return obstacle?.circuit ? undefined : obstacle;
}
