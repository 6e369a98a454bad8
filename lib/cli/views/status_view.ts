import { nextStep } from "../../alert/circuit_alerts.ts";
import { describeScope } from "../../circuit/file.ts";
import { nextProbe } from "../../circuit/probe_timing.ts";
import { type Circuit, currentGauges, openCircuits, type State } from "../../circuit/state.ts";
import { type Window, WINDOW_NAMES } from "../../claude/usage.ts";
import { formatDuration } from "../../base/duration.ts";
import { localTime, localZone } from "../../base/local_time.ts";
import { oneLine } from "../../base/text.ts";
import { fit, paint, wrap } from "./layout.ts";

const BAR = 20;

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

function gaugeLines(state: State, now: number): string[] {
  return Object.values(state.accounts).flatMap((account) => {
    const lines = currentGauges(account, now).map(([window, gauge]) => {
      const { utilization, resets_at, read_at } = gauge;
      const filled = Math.round(Math.min(1, utilization) * BAR);
      const bar = paint("#".repeat(filled), utilization >= 0.9 ? "red" : "green") +
        ".".repeat(BAR - filled);
      const percent = fit(`${Math.round(utilization * 100)}%`, 4, "right");
      const reset = resets_at ? `resets ${localTime(resets_at)}, ` : "";
      const age = formatDuration(now - read_at).split(" ")[0];
      const name = fit(WINDOW_NAMES[window as Window] ?? window, 6);
      return `  ${name} [${bar}] ${percent}  ${reset}read ${age} ago`;
    });
    const title = paint(fit(oneLine(`Quota: ${account.name}`), 80).trimEnd(), "bold");
    return lines.length > 0 ? ["", title, ...lines] : [];
  });
}

/** The circuits and the quota gauges. */
export function statusLines(state: State, now: number, probeSeconds: number): string[] {
  return [
    headline(state, now),
    ...openCircuits(state, now).flatMap((circuit) =>
      circuitLines(state, circuit, now, probeSeconds)
    ),
    ...gaugeLines(state, now),
  ];
}
