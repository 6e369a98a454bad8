// What the person is told of the overflow key.

import type { Alert } from "../alert/alert.ts";
import { zonedTime } from "../base/clock.ts";
import { count, dollars, shellWord } from "../base/text.ts";
import { connectorName } from "../claude/connectors.ts";
import type { Checkpoint } from "../db/schema.ts";

const MOST_COMMANDS = 3;

export interface PaidModel {
  /** Undefined if nothing shows which one Claude will choose. */
  model: string | undefined;
  isOnlyDefault: boolean;
}

interface PayingFacts extends PaidModel {
  job: string;
  runsCap: number;
  monthsCap: number;
  paidThisMonth: number;
  planIsBackAt: number;
}

export function payingAlert(facts: PayingFacts): Alert {
  const { job, model = "Claude's default model for a key", runsCap, monthsCap } = facts;
  const unless = facts.isOnlyDefault ? ", unless its agent or skill names another" : "";
  return {
    headline: `${job} goes on with your API key, for up to ${dollars(runsCap)} a run`,
    title: `job ${job} is PAYING on the overflow key`,
    lines: [
      `It runs on ${model}${unless}.`,
      `This costs real money until the plan is back, ${zonedTime(facts.planIsBackAt)}.`,
      `Paid so far this month: ${dollars(facts.paidThisMonth)} of ${dollars(monthsCap)}.`,
      `Next: nothing. To end the run: claude-quota-guard stop ${shellWord(job)}`,
    ],
  };
}

/** How a person goes on with the conversations that a run has left. */
export function byHandLines(left: Checkpoint[]): string[] {
  const furthest = left.toSorted((a, b) => b.conversation.steps - a.conversation.steps);
  const lines = furthest.slice(0, MOST_COMMANDS).map(({ conversation, by_hand }) =>
    `To continue one after ${count(conversation.steps, "step")}: ${by_hand}`
  );
  const more = left.length - lines.length;
  return more > 0 ? [...lines, `For ${more} more, see: claude-quota-guard history`] : lines;
}

/** `left` are the run's conversations that will not go on by themselves. */
export function runsCapAlert(
  job: string,
  { cap, mayWait, left }: { cap: number; mayWait: boolean; left: Checkpoint[] },
): Alert {
  return {
    headline: `${job} has spent its ${dollars(cap)} on your API key`,
    title: `job ${job} has SPENT its --overflow`,
    needsYou: left.length > 0,
    lines: [
      mayWait
        ? "The run waits for the plan, and then goes on where it stopped."
        : "The run may not wait for the plan, so it is deferred.",
      left.length > 0
        ? `Next: continue its ${count(left.length, "conversation")} by hand once the plan is back.`
        : "Next: nothing, or raise its --overflow.",
      ...byHandLines(left),
    ],
  };
}

export function monthsCapAlert(cap: number): Alert {
  return {
    headline: `This month's ${dollars(cap)} for your API key is spent`,
    title: "overflow has reached its MONTHLY CAP",
    lines: [
      "Until next month, jobs with --overflow go without the key, like any other job.",
      "Next: nothing, or raise overflow_monthly_usd.",
    ],
  };
}

export function connectorAlert(job: string, connector: string): Alert {
  const name = connectorName(connector);
  return {
    headline: `${job} does not use your API key, since it needs the ${name} connector`,
    title: `job ${job} CANNOT PAY on the overflow key`,
    lines: [
      "A key has no claude.ai connectors, so the work would be paid for and not done.",
      "At a limit it goes without the key, like any other job. This is told once.",
      "Next: nothing, or give it an MCP server of its own in place of the connector.",
    ],
  };
}

export function aroundShimAlert(job: string): Alert {
  return {
    headline: `${job} does not use your API key, since it calls claude around the guard`,
    title: `job ${job} CANNOT PAY on the overflow key`,
    lines: [
      "At a limit it does not start until the plan is back, like any other job. This is told once.",
      'Next: so that it can pay, call claude as "$CLAUDE_BIN".',
    ],
  };
}

/** Why the key cannot be used, and what mends that. Neither holds what its command has printed. */
export interface KeyFault {
  cause: string;
  fix: string;
}

export function keyFailedAlert({ cause, fix }: KeyFault): Alert {
  return {
    headline: "The overflow key cannot be used",
    title: "overflow key FAILED",
    needsYou: true,
    lines: [
      `Cause: ${cause}.`,
      "Jobs with --overflow go without it, like any other job. It is tried again every hour, " +
      "and this is told once.",
      `Next: ${fix}, and run: claude-quota-guard recover`,
    ],
  };
}

export const KEY_WORKS_ALERT: Alert = {
  headline: "The overflow key works again",
  title: "overflow key RECOVERED",
  good: true,
  lines: ["Jobs with --overflow pay on it while the plan is at its limit."],
};
