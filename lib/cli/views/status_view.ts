// What `status` prints: what needs a person, the circuits, who is not running, and the jobs.

import { formatDuration, localTime, localZone } from "../../base/clock.ts";
import { count, dollars, oneLine, printable } from "../../base/text.ts";
import { nextStep } from "../../circuit/alerts.ts";
import { describeScope } from "../../circuit/file.ts";
import { type Circuit, nextProbe, openCircuits, type State } from "../../circuit/state.ts";
import { deadlineOf } from "../../db/run_facts.ts";
import { conditionsOf } from "../../job/condition.ts";
import type { StoredJob } from "../../job/state.ts";
import { describeBlocker, plainReason, wordingOf } from "../../job/wording.ts";
import type { Quota } from "../../quota/file.ts";
import { type Need, needsHeadline } from "../../report/needs.ts";
import { awaited, type Waiter } from "../../run/waiters.ts";
import {
  ageOf,
  DAYS,
  decisionOn,
  type JobSummary,
  lastResult,
  NO_JOB,
  oneOffWording,
  stateColour,
} from "./jobs_view.ts";
import { type Colour, fit, paint, widthOf, wrap } from "./layout.ts";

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
    "",
    headline(state, now),
    ...openCircuits(state, now).flatMap((circuit) =>
      circuitLines(state, circuit, now, probeSeconds)
    ),
  ];
}

const MOST_WAITERS = 10;

function waiterLine({ run, blocker, checkpoint }: Waiter, others: number): string {
  const who = run.job
    ? `job ${run.job}`
    : others > 0
    ? "a call"
    : `a call (pid ${run.live.process.pid})`;
  const after = checkpoint ? ` after ${count(checkpoint.conversation.steps, "step")}` : "";
  const end = blocker.until && blocker.until <= deadlineOf(run)
    ? `until ${localTime(blocker.until)}`
    : `and gives up at ${localTime(deadlineOf(run))}`;
  const more = others > 0 ? ` (${others + 1} calls)` : "";
  return `  ${who} waits${after} for ${describeBlocker(blocker)} ${end}${more}`;
}

/** Who is waiting, in the order in which they will go. */
export function waitingLines(waiting: Waiter[]): string[] {
  const alike = Map.groupBy(waiting, ({ run, blocker }) => `${run.job} ${awaited(blocker)}`);
  const lines = [...alike.values()].map(([first, ...others]) => waiterLine(first, others.length));
  if (lines.length === 0) return [];
  const more = lines.length > MOST_WAITERS ? [`  and ${lines.length - MOST_WAITERS} more`] : [];
  return ["", paint("Waiting for Claude:", "bold"), ...lines.slice(0, MOST_WAITERS), ...more];
}

/** A command is left whole, so that it can be copied. */
function withCommand(text: string, command?: string): string[] {
  return [...wrap(text, "  "), ...command ? [`    ${paint(printable(command), "bold")}`] : []];
}

export function needLines(needs: Need[], most = Infinity): string[] {
  const more = needs.length - most;
  return [
    ...wrap(needsHeadline(needs), "").map((line) => paint(line, needs.length ? "red" : "green")),
    ...needs.slice(0, most).flatMap(({ text, command }) => withCommand(text, command)),
    ...more > 0 ? withCommand(`And ${more} more`, "claude-quota-guard report") : [],
  ];
}

/** Why the jobs that need nobody are not running. Those that wait have a list of their own. */
export function notRunningLines(jobs: StoredJob[], needs: Need[], now: number): string[] {
  const idle = jobs.filter(({ job, current }) =>
    !current && !needs.some(({ label, kind }) => label === job.label && kind !== "question")
  );
  const [lines, skipped]: [string[], [label: string, reason: string][]] = [[], []];
  for (const stored of idle) {
    const { job: { label }, skipped: skip } = stored;
    const stop = conditionsOf(stored, now, []).find(({ kind }) =>
      kind === "paused" || kind === "parked"
    );
    const wording = stop ? wordingOf(stop, label, now) : oneOffWording(stored).at(0);
    if (wording) lines.push(...withCommand(`${label} ${wording.what}.`, wording.command));
    // Background work has its own list, and a hold or pause that has ended explains nothing.
    else if (skip?.reason && !["held", "paused", "no-spare", "yield"].includes(skip.reason)) {
      skipped.push([label, plainReason(skip.reason)]);
    }
  }
  for (const [reason, alike] of Map.groupBy(skipped, ([, reason]) => reason)) {
    const labels = alike.map(([label]) => label).join(", ");
    lines.push(...withCommand(oneLine(`${labels}: last skipped because of ${reason}.`)));
  }
  return lines.length > 0 ? ["", paint("Not running:", "bold"), ...lines] : [];
}

/** What the other columns leave of 80, for the label and the result. */
const FREE_COLUMNS = 42;

/** Its state, unless it is idle. */
function resultOf(job: JobSummary): [string, Colour?] {
  const [{ state }, colour] = [job, stateColour(job.state)];
  return state === "idle"
    ? lastResult(job)
    : [colour === "red" ? state.toUpperCase() : state, colour];
}

function dayMark({ ran, idle, failed, skipped, cut_short }: JobSummary["days"][number]): string {
  if (failed > 0) return paint("x", "red");
  if (cut_short > 0) return paint("/", "yellow");
  if (skipped > 0) return paint(ran > 0 ? "~" : "-", "yellow");
  if (ran > idle) return paint("o", "green");
  return paint(idle > 0 ? "i" : ".", "dim");
}

export function jobLines(jobs: JobSummary[], now: number): string[] {
  if (jobs.length === 0) return ["", NO_JOB];
  const labelWidth = Math.min(26, Math.max(3, ...jobs.map(({ label }) => widthOf(label))));
  const row = (cells: string[], colour?: Colour): string => {
    const [label, result, age, streak, cost, days] = cells;
    return [
      fit(label, labelWidth),
      paint(fit(result, FREE_COLUMNS - labelWidth), colour),
      `${fit(age, 4, "right")} ${fit(streak, 6, "right")} ${fit(cost, 6, "right")}`,
      days,
    ].join("  ");
  };
  const rows = jobs.map((job) => {
    const [result, colour] = resultOf(job);
    const { cost_usd } = job;
    const cost = cost_usd === null
      ? "?"
      : cost_usd < 100
      ? dollars(cost_usd)
      : `$${Math.round(cost_usd)}`;
    return row(
      [job.label, result, ageOf(job, now), `${job.streak}`, cost, job.days.map(dayMark).join("")],
      colour,
    );
  });
  const costMissing = jobs.some(({ cost_usd }) => cost_usd === null);
  return [
    "",
    paint(row(["JOB", "LAST RESULT", "AGO", "STREAK", "COST", `LAST ${DAYS} DAYS`]), "bold"),
    ...rows,
    "",
    paint("o ran  i idle  x failed  / cut short  - skipped  ~ some skipped  . did not fire", "dim"),
    ...costMissing ? [paint("? cost is known only where Claude reported one", "dim")] : [],
  ];
}
