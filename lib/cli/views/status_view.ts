import { nextStep } from "../../alert/circuit_alerts.ts";
import { formatDuration, localTime, localZone, MINUTE } from "../../base/clock.ts";
import { oneLine } from "../../base/text.ts";
import type { Ticket } from "../../call/waiting/queue.ts";
import { describeScope } from "../../circuit/file.ts";
import { nextProbe } from "../../circuit/probe_timing.ts";
import { type Circuit, openCircuits, type State } from "../../circuit/state.ts";
import type { Job } from "../../job/state.ts";
import type { Quota } from "../../quota/file.ts";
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
  { label, skipped, running, runs }: Job,
  { quotas, tickets }: { quotas: Quota[]; tickets: Ticket[] },
): string | undefined {
  const last = quotas.flatMap(({ decided }) => Object.hasOwn(decided, label) ? decided[label] : [])
    .sort((a, b) => a.at - b.at).at(-1);
  const awaits = tickets.find(({ job }) => job === label)?.reason;
  if (awaits === "no-spare" || awaits === "yield") return last && `waits: ${last.why}`;
  if (skipped) return skipped.why && `waits: ${skipped.why}`;
  // A decision that is older than the last run is from when the job had the flag.
  const began = (running ?? runs.at(-1))?.at ?? Infinity;
  if (last && last.at >= began - MINUTE) return `${last.held ? "stopped" : "ran"}: ${last.why}`;
}

export function decisionLines(jobs: Job[], known: Parameters<typeof decisionOn>[1]): string[] {
  const lines = jobs.flatMap((job) => {
    const decision = decisionOn(job, known);
    return decision ? wrap(oneLine(`${job.label} ${decision}`), "  ") : [];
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
