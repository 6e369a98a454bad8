import { formatDuration, localTime, localZone, MINUTE, now } from "../../base/clock.ts";
import { count, oneLine } from "../../base/text.ts";
import { nextStep } from "../../circuit/alerts.ts";
import { describeScope } from "../../circuit/file.ts";
import { type Circuit, nextProbe, openCircuits, type State } from "../../circuit/state.ts";
import { conditionsOf, describeBlocker, wordingOf } from "../../job/condition.ts";
import type { StoredJob } from "../../job/state.ts";
import type { Quota } from "../../quota/file.ts";
import { deadlineOf, isForQuota } from "../../run/machine.ts";
import { awaited, type Waiter } from "../../run/wait.ts";
import { paint, wrap } from "./layout.ts";

function headline(state: State, now: number): string {
  const open = openCircuits(state, now);
  const verdict = open.length === 0
    ? paint("Calls go through: no circuit is open.", "green")
    : paint(`${open.length} ${open.length > 1 ? "circuits are" : "circuit is"} OPEN.`, "red");
  const last = state.last_success ? `${formatDuration(now - state.last_success)} ago` : "none yet";
  return `${verdict} Last successful call: ${last}.`;
}

function circuitLines(state: State, circuit: Circuit, now: number, probeSeconds: number): string[] {
  const probe = nextProbe(circuit, now, probeSeconds);
  const probing = probe >= circuit.open_until
    ? ""
    : probe <= now
    ? "; a probe is due"
    : `; next probe in ${formatDuration(probe - now)}`;
  const left = formatDuration(circuit.open_until - now);
  return [
    "",
    ...wrap(oneLine(`${circuit.reason}: ${describeScope(state, circuit)}`), "")
      .map((line) => paint(line, "bold")),
    ...wrap(`Until ${localTime(circuit.open_until)} (${localZone()}), in ${left}${probing}`, "  "),
    ...wrap(oneLine(circuit.detail), "  > "),
    ...wrap(nextStep(circuit), "  "),
  ];
}

/** Why a job with --spare or --yield-at was last held back or let through. */
export function decisionOn(
  { job: { label }, skipped, current, runs }: StoredJob,
  quotas: Quota[],
): string | undefined {
  const last = quotas.flatMap(({ decided }) => Object.hasOwn(decided, label) ? decided[label] : [])
    .sort((a, b) => a.at - b.at).at(-1);
  const blocker = current?.live?.blocker;
  if (blocker && isForQuota(blocker)) return `waits: ${blocker.why}`;
  if (skipped && !current) return skipped.why && `waits: ${skipped.why}`;
  // A decision that is older than the last run is from when the job had the flag.
  const began = (current ?? runs.at(-1))?.at ?? Infinity;
  if (last && last.at >= began - MINUTE) return `${last.held ? "stopped" : "ran"}: ${last.why}`;
}

export function decisionLines(jobs: StoredJob[], quotas: Quota[]): string[] {
  const lines = jobs.flatMap((job) => {
    const decision = decisionOn(job, quotas);
    return decision ? wrap(oneLine(`${job.job.label} ${decision}`), "  ") : [];
  });
  return lines.length > 0 ? ["", paint("Background work, as last decided", "bold"), ...lines] : [];
}

/** The headline and the open circuits. */
export function statusLines(state: State, now: number, probeSeconds: number): string[] {
  return [
    headline(state, now),
    ...openCircuits(state, now).flatMap((circuit) =>
      circuitLines(state, circuit, now, probeSeconds)
    ),
  ];
}

const MOST_WAITERS = 10;

function waiterLine({ run, blocker, checkpoint }: Waiter, others: number): string {
  const who = run.job ? `job ${run.job}` : others > 0 ? "a call" : `a call (pid ${run.live?.pid})`;
  const after = checkpoint ? ` after ${count(checkpoint.conversation.steps, "step")}` : "";
  const end = blocker.until && blocker.until <= deadlineOf(run)
    ? `until ${localTime(blocker.until)}`
    : `and gives up at ${localTime(deadlineOf(run))}`;
  const more = others > 0 ? ` (${others + 1} calls)` : "";
  return `  ${who} waits${after} for ${describeBlocker(blocker)} ${end}${more}`;
}

/** Who is waiting, in the order in which they will go, and who is parked. */
export function waitingLines(waiting: Waiter[], jobs: StoredJob[]): string[] {
  const alike = Map.groupBy(waiting, ({ run, blocker }) => `${run.job} ${awaited(blocker)}`);
  const lines = [
    ...[...alike.values()].map(([first, ...others]) => waiterLine(first, others.length)),
    ...jobs.flatMap((stored) =>
      conditionsOf(stored, now(), []).filter(({ kind }) => kind === "parked").map((condition) => {
        const { what, fix } = wordingOf(condition, stored.job.label, now());
        return `  job ${stored.job.label} ${what}; ${fix}`;
      })
    ),
  ];
  if (lines.length === 0) return [];
  const more = lines.length > MOST_WAITERS ? [`  and ${lines.length - MOST_WAITERS} more`] : [];
  return ["", paint("Waiting for Claude:", "bold"), ...lines.slice(0, MOST_WAITERS), ...more];
}
