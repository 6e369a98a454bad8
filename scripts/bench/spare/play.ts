// Takes one setup through the weeks. The guard's side is the product's own pure code. It sees what
// the product would: the cost of each job's calls, and the readings that its own rules obtain.

import { HOUR } from "../../../lib/base/clock.ts";
import { median } from "../../../lib/base/text.ts";
import { newQuota } from "../../../lib/quota/file.ts";
import {
  decideQuota,
  isReadingDue,
  needsReading,
  type QuotaFacts,
  type QuotaPolicy,
  RECENT_SECONDS,
} from "../../../lib/quota/policy.ts";
import { addStatusLine } from "../../../lib/quota/readings.ts";
import { sampleOf, withSample } from "../../../lib/quota/series.ts";
import { BACKLOG, STEP, type Step } from "./demand.ts";
import { Subscription } from "./subscription.ts";

/** The guard is never told this rate. */
const DOLLARS_A_WEEK = 400;
const CLASSIC_COOLDOWN = 6 * HOUR;

export interface Setup {
  /** The backlog's flags; or the classic guard, which has none; or no backlog at all. */
  backlog: Omit<QuotaPolicy, "label"> | "classic" | "absent";
  statusLine?: boolean;
}

export interface Tally {
  lockedHours: number;
  lostRuns: number;
  /** What the backlog's completed runs used, in weeks. */
  backlog: number;
  probes: number;
  /** The probes that started a 5-hour window. */
  idleProbes: number;
}

export function play(steps: Step[], { backlog, statusLine }: Setup): Tally {
  const subscription = new Subscription(steps[0].at);
  const tally = { lockedHours: 0, lostRuns: 0, backlog: 0, probes: 0, idleProbes: 0 };
  const facts: QuotaFacts = { quota: newQuota(), calls: [], now: 0 };
  const { quota } = facts;
  let stoppedUntil = 0;

  function probe(): void {
    tally.probes++;
    if (subscription.isIdle(facts.now)) tally.idleProbes++;
    subscription.request(0, facts.now);
    quota.asked_at = facts.now;
    for (const reading of subscription.readings()) {
      const { window } = reading;
      quota[window] = withSample(quota[window], sampleOf(reading, facts.now));
    }
  }

  function refreshReading(): void {
    if (backlog !== "classic" && facts.now >= stoppedUntil && isReadingDue(facts)) probe();
  }

  function mayRun(label: string): boolean {
    if (facts.now < stoppedUntil) return false;
    if (label !== BACKLOG || backlog === "classic") return true;
    if (backlog === "absent") return false;
    const costs = facts.calls.filter(({ job }) => job === label).map(({ cost }) => cost!);
    const policy = { ...backlog, label, usualCost: median(costs) };
    if (needsReading(policy, facts)) probe();
    return !decideQuota(policy, facts).hold;
  }

  /** Whether the run was completed. Its calls print text, and so bring no reading. */
  function run(label: string, share: number): boolean {
    const served = subscription.request(share, facts.now);
    facts.now += 60;
    facts.calls = facts.calls.filter(({ at }) => at > facts.now - RECENT_SECONDS);
    if (served > 0) facts.calls.push({ at: facts.now, job: label, cost: served * DOLLARS_A_WEEK });
    if (served >= share) return true;
    const resets = subscription.readings().filter(({ utilization }) => utilization >= 1)
      .map(({ resetsAt }) => resetsAt!);
    stoppedUntil = backlog === "classic" ? facts.now + CLASSIC_COOLDOWN : Math.max(...resets);
    return false;
  }

  for (const { at, person, jobs } of steps) {
    facts.now = at;
    for (const { label, share } of jobs) {
      const done = mayRun(label) && run(label, share);
      if (label === BACKLOG && done) {
        tally.backlog += share;
        refreshReading();
      }
      if (label !== BACKLOG && !done) tally.lostRuns++;
    }
    facts.now = at + STEP / 2;
    if (person > 0) {
      const served = subscription.request(person, facts.now);
      tally.lockedHours += (1 - served / person) * STEP / HOUR;
      if (statusLine && addStatusLine(quota, subscription.readings(), facts.now)) {
        quota.used_at = facts.now;
      }
    }
    // The watchdog's tick.
    refreshReading();
  }
  return tally;
}
