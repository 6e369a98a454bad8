// The words of a job's warnings. `warnings.ts` decides which of them hold.

import type { Alert } from "../../alert/alert.ts";
import { localTime } from "../../base/clock.ts";
import { count, dollars } from "../../base/text.ts";
import { commandIn } from "../../claude/continuation.ts";
import type { CallWarning } from "../../claude/undone_work.ts";
import { describeKind } from "../../claude/wordings.ts";
import type { EndedRun } from "../../db/schema.ts";
import { commandFor, keptLines, logsLine } from "../../run/alerts.ts";
import type { Tally } from "../attempts/supervise.ts";

/** For calls that failed in a run whose script went on and ended well. */
export function swallowedAlert(label: string, { swallowed, records }: Tally): Alert {
  const ways = swallowed.map(({ kind, cause }) =>
    kind === "refused" ? "was refused" : cause ?? describeKind(kind)
  );
  const all = swallowed.length + records.filter(({ kind }) => kind === "ok").length;
  return {
    headline: `${label} ended well, but ${swallowed.length} of ${count(all, "call")} failed`,
    // An outage has its own alert, and ends without this job's help.
    needsYou: swallowed.some(({ kind, circuit }) => kind !== "refused" && !circuit),
    listing: { command: commandFor("history", label) },
    title: `job ${label}: ${swallowed.length} of ${count(all, "call")} FAILED`,
    lines: [
      `The run counts as ok, since it ended well. But claude ${[...new Set(ways)].join(", ")}.`,
      logsLine(label),
      `Next: see which with: ${commandFor("history", label)}`,
    ],
  };
}

export function taskUndoneAlert(label: string, cause: string): Alert {
  return {
    headline: `${label} left a task undone: ${cause}`,
    needsYou: true,
    title: `job ${label}: a task was NOT DONE: ${cause}`,
    lines: [
      "The task stays open, and starts anew in the job's next run. This is told once.",
      logsLine(label),
      "Next: mend the cause.",
    ],
  };
}

export function callWarningAlert(label: string, { text, next }: CallWarning): Alert {
  return {
    headline: `In ${label}, Claude ${text}`,
    needsYou: true,
    title: `job ${label}: claude ${text}`,
    lines: ["The call counts as ok. This is told once.", logsLine(label), `Next: ${next}.`],
  };
}

export function overBudgetAlert(label: string, budget: number): Alert {
  return {
    headline: `${label} has passed its budget of ${dollars(budget)}`,
    needsYou: true,
    title: `job ${label} has PASSED its budget of ${dollars(budget)}`,
    lines: [
      "A call that goes around the guard cannot be stopped once it has begun. This is told once.",
      "Next: call claude by name in its script.",
    ],
  };
}

export function budgetSpentAlert(label: string, budget: number): Alert {
  return {
    headline: `${label} has spent its budget of ${dollars(budget)}`,
    title: `job ${label} has spent its budget of ${dollars(budget)}`,
    lines: [
      "The rest of its work is left for its next run.",
      "Next: raise --budget, or nothing.",
    ],
  };
}

export function notDoneAlert(label: string, lastWords: string, kept: string | undefined): Alert {
  return {
    headline: `${label} ended well, but its agent says that the work is not done`,
    needsYou: true,
    title: `job ${label}: its agent says that the work is NOT DONE`,
    lines: [
      "A tool failed, and these were its last words. The run counts as ok. This is told once.",
      ...keptLines({ kept: kept ? [kept] : [] }),
      `Next: see what failed with: ${commandFor("logs", label)}`,
    ],
    quote: lastWords,
  };
}

export function billedToKey(label: string, cost: number | undefined): Alert {
  const price = cost ? `: ${dollars(cost)} a call` : "";
  return {
    headline: `${label} now costs real money, on an API key`,
    needsYou: true,
    listing: { kind: "account", command: commandFor("jobs", label) },
    title: `job ${label} is now billed to an API KEY`,
    lines: [
      `It ran on a login before, and now costs real money${price}.`,
      "Next: if that is a mistake, take ANTHROPIC_API_KEY or apiKeyHelper out of its settings.",
    ],
  };
}

export function loginFails(label: string): Alert {
  return {
    headline: `${label} cannot log in to Claude`,
    needsYou: true,
    title: `job ${label} CANNOT LOG IN`,
    lines: [
      "The same login works for other calls, so nothing else is stopped. On macOS, cron and ssh " +
      "cannot read the Keychain.",
      logsLine(label),
      "Next: run claude setup-token, and give the job that token as CLAUDE_CODE_OAUTH_TOKEN.",
    ],
  };
}

/** If an outage has ended a run in the middle of a conversation: that in words, and how to go on. */
export function cutShort(
  label: string,
  { state, circuit, tasks, conversation, at, kept }: EndedRun,
): { text: string; command: string } | undefined {
  // A task that was cut short is still on its list.
  if (state !== "deferred" || !circuit || tasks || !conversation?.steps) return undefined;
  const steps = count(conversation.steps, "step");
  const text = `${label} was cut short after ${steps}, in its run of ${localTime(at)}`;
  // Work that was set aside is begun anew, and not continued.
  const command = kept
    ? commandFor("run", label)
    : commandIn(conversation, ["--resume", conversation.id]);
  return { text, command };
}

export function untriedAlert(label: string, run: EndedRun): Alert {
  const { text, command } = cutShort(label, run) ?? {
    text: `${label} has been idle since it failed on ${localTime(run.at)}: ${run.reason}`,
    command: `${commandFor("logs", label)} --failed`,
  };
  return {
    headline: text,
    needsYou: true,
    listing: { kind: "unfinished", command },
    title: `job ${label} FAILED`,
    lines: [],
  };
}
