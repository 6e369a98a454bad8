// What a run's calls teach about its job, and what of that is told once though nothing failed. Pure.

import type { Alert } from "../../alert/alert.ts";
import { count, dollars, shellWord } from "../../base/text.ts";
import type { Report } from "../../call/ledger.ts";
import { describeKind } from "../../claude/wordings.ts";
import { logLine } from "../alerts.ts";
import { commandFor } from "../condition_words.ts";
import type { JobOptions } from "../options.ts";
import type { Job } from "../state.ts";

const MOST_TOLD = 30;
const DENIED = "denied ";

export interface Lessons {
  options: JobOptions;
  /** The id of the account that the job itself has. */
  account: string;
  reports: Report[];
  /** The calls that failed in attempts that ended well. */
  swallowed: Report[];
  /** Why tasks were left open, where no failure's alert says so. */
  undone: string[];
  isOk: boolean;
  /** Whether --budget ended it before its work was done, with no failure to tell of. */
  outOfBudget: boolean;
  log?: string;
  now: number;
}

/** Each remark that holds of this run, by a key under which it is told once. */
function remarksOn(
  { options, reports, swallowed, undone, outOfBudget, log }: Lessons,
): Map<string, Alert> {
  const name = `job ${options.label}`;
  const remarks = new Map<string, Alert>();
  const tools = [...new Set(reports.flatMap(({ denied = [] }) => denied))].sort();
  if (tools.length > 0) {
    remarks.set(DENIED + tools, {
      title: `${name} was DENIED ${count(tools.length, "tool")}: ${tools.join(", ")}`,
      lines: [
        "Nobody is there to approve a tool, so Claude went on without. This is told once.",
        logLine(log),
        `Next: if it should use them, give claude: --allowedTools ${shellWord(tools.join(","))}`,
      ],
    });
  }
  if (swallowed.length > 0) {
    const ways = swallowed.map(({ kind, cause }) =>
      kind === "refused" ? "was refused" : cause ?? describeKind(kind)
    );
    const all = swallowed.length + reports.filter(({ kind }) => kind === "ok").length;
    remarks.set("swallowed", {
      title: `${name}: ${swallowed.length} of ${count(all, "call")} FAILED`,
      lines: [
        `The run counts as ok, since it ended well. But claude ${[...new Set(ways)].join(", ")}.`,
        logLine(log),
        `Next: see which with: ${commandFor("history", options.label)}`,
      ],
    });
  }
  for (const cause of undone) {
    const lines = [
      "The task stays open. This is told once.",
      logLine(log),
      "Next: mend the cause.",
    ];
    remarks.set(cause, { title: `${name}: a task was NOT DONE: ${cause}`, lines });
  }
  for (const { text, next, failsTask } of reports.flatMap(({ warnings = [] }) => warnings)) {
    const lines = ["The call counts as ok. This is told once.", logLine(log), `Next: ${next}.`];
    if (!failsTask || !options.tasks) {
      remarks.set(text, { title: `${name}: claude ${text}`, lines });
    }
  }
  if (outOfBudget) {
    remarks.set("budget", {
      title: `${name} has spent its budget of ${dollars(options.budget ?? 0)}`,
      lines: [
        "The rest of its work is left for its next firing.",
        "Next: raise --budget, or nothing.",
      ],
    });
  }
  return remarks;
}

function billedToKey(label: string, cost: number | undefined): Alert {
  return {
    title: `job ${label} is now billed to an API KEY`,
    lines: [
      `It ran on a login before, and now costs real money${
        cost ? `: ${dollars(cost)} a call` : ""
      }.`,
      "Next: if that is a mistake, take ANTHROPIC_API_KEY or apiKeyHelper out of its settings.",
    ],
  };
}

function loginFails(label: string, log: string | undefined): Alert {
  return {
    title: `job ${label} CANNOT LOG IN`,
    lines: [
      "The same login works for other calls, so nothing else is stopped. On macOS, cron and ssh " +
      "cannot read the Keychain.",
      logLine(log),
      "Next: run claude setup-token, and give the job that token as CLAUDE_CODE_OAUTH_TOKEN.",
    ],
  };
}

export function learnFrom(before: Job, lessons: Lessons): { job: Job; alerts: Alert[] } {
  const { options: { label }, account, reports, isOk, log, now } = lessons;
  const remarks = remarksOn(lessons);
  const alerts = [...remarks].filter(([key]) => !before.told.includes(key)).map(([, alert]) =>
    alert
  );
  // A set of tools is never told again. The others are, after a good run that is free of them.
  const kept = before.told.filter((key) => key.startsWith(DENIED) || !isOk);
  const job = { ...before, told: [...new Set([...kept, ...remarks.keys()])].slice(-MOST_TOLD) };

  const good = reports.filter(({ kind }) => kind === "ok");
  // A script that falls back from one account to another needs only the one that answered.
  const ids = [...new Set((isOk ? good : reports).map(({ account }) => account))];
  if (ids.length > 0) job.accounts = { under: account, ids };

  const billed = reports.filter(({ billedTo, kind, cost }) => billedTo && (kind === "ok" || cost));
  const onKey = billed.find(({ billedTo }) => billedTo === "key");
  if (onKey && before.billed_to === "login") alerts.push(billedToKey(label, onKey.cost));
  job.billed_to = (onKey ?? billed[0])?.billedTo ?? before.billed_to;

  if (reports.at(-1)?.loginIsJobs) {
    if (!before.login_fails) alerts.push(loginFails(label, log));
    job.login_fails ??= now;
  } else if (good.length > 0) job.login_fails = undefined;
  return { job, alerts };
}
