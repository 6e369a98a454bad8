// What `jobs LABEL` prints.

import { formatDuration, localTime } from "../../base/clock.ts";
import { shortPath } from "../../base/files.ts";
import { redact } from "../../base/redact.ts";
import { dollars, oneLine, printable } from "../../base/text.ts";
import { describeScope } from "../../circuit/file.ts";
import { openCircuits, type State } from "../../circuit/state.ts";
import type { Run } from "../../db/schema.ts";
import type { Asleep } from "../../job/cadence.ts";
import { conditionsOf, type Wording, wordingOf } from "../../job/condition.ts";
import { commandFor } from "../../run/alerts.ts";
import { typed } from "../../schedule/compose.ts";
import type { KnownJob } from "../known_jobs.ts";
import { stateColour } from "./jobs_view.ts";
import { paint } from "./layout.ts";
import type { ScheduledJob } from "./timetable_view.ts";

const RUNS_SHOWN = 10;

/** The reasons that do not explain themselves. */
const SKIPS = new Map(Object.entries({
  "yield": "a quota window was fuller than its --yield-at",
  "no-spare": "it has --spare, and no quota was spare",
  "budget": "it had spent its --budget",
  "start-limit": "it had started as often as --max-starts allows",
  "already-running": "the run before it had not ended",
}));

interface AroundJob {
  now: number;
  asleep: Asleep;
  circuits: State;
  /** The command that loads its entry again, if that is not loaded. */
  reload?: string;
  /** The last word of the quota on it. */
  decision?: string;
}

/** All that keeps it from running, or from running well. */
function hindrances(
  known: KnownJob,
  { now, asleep, circuits, reload, decision }: AroundJob,
): Wording[] {
  const { job: { label, backoff_until }, skipped, entry } = known;
  const found = conditionsOf(known, now, asleep).map((one) => wordingOf(one, label, now));
  if (known.current && decision?.startsWith("waits")) found.push({ what: decision });
  if (reload) {
    const how = !entry || entry.notInCrontab ? "is commented out or gone" : "is not loaded";
    found.push({
      what: `does not fire, because its ${entry?.scheduler ?? "cron"} entry ${how}`,
      fix: `to bring it back, run: ${reload}`,
    });
  }
  if (backoff_until > now) found.push({ what: `is backing off until ${localTime(backoff_until)}` });
  for (const circuit of openCircuits(circuits, now)) {
    const cause = `${circuit.reason} (${describeScope(circuits, circuit)})`;
    const certain = skipped?.reason === circuit.reason;
    found.push({
      what: `${certain ? "is" : "may be"} stopped by ${cause} until ${
        localTime(circuit.open_until)
      }`,
      fix: "see: claude-quota-guard status",
    });
  }
  if (skipped) {
    const { at, reason = "", why = SKIPS.get(reason) } = skipped;
    found.push({ what: `was skipped at ${localTime(at)} (${reason})${why ? `: ${why}` : ""}` });
  }
  return found;
}

function runLine({ at, state: result, reason: cause, seconds = 0, cost }: Run): string {
  const spent = `${formatDuration(seconds).padStart(7)}  ${
    (cost ? dollars(cost) : "").padStart(6)
  }`;
  return `  ${localTime(at).padEnd(16)}  ${spent}  ${result}${cause ? `: ${oneLine(cause)}` : ""}`;
}

export function detailLines(known: KnownJob, job: ScheduledJob, around: AroundJob): string[] {
  const { entry, runs } = known;
  const { label, state, schedule, next_at, command, options, folder } = job;
  const facts = {
    Schedule: schedule ?? "not known",
    Entry: entry ? `${entry.scheduler} (${entry.where})` : "none found",
    Next: next_at && `${localTime(next_at)}, in ${formatDuration(next_at - around.now)}`,
    Command: command ? typed(command) : "not known",
    Folder: folder ? shortPath(folder) : "not known",
    Options: options && (typed(options) || "none"),
  };
  const sentences = hindrances(known, around)
    .flatMap(({ what, fix }) => [`It ${what}.`, ...fix ? [`  Next: ${fix}`] : []]);
  const recent = runs.length === 0 ? ["No run yet."] : [
    "Recent runs:",
    ...runs.slice(-RUNS_SHOWN).map(runLine),
    `For the last one's output, run: ${commandFor("logs", label)}`,
  ];
  const body = [
    ...Object.entries(facts).filter(([, value]) => value)
      .map(([name, value]) => `  ${name.padEnd(8)}  ${value}`),
    ...sentences.length > 0 ? ["", ...sentences] : [],
    "",
    ...recent,
  ];
  const title = `${paint(label, "bold")}: ${paint(state, stateColour(state))}`;
  return [title, ...body.map((line) => redact(printable(line)))];
}
