// An account's windows as gauges, for `status` and `usage`.

import { formatDuration, localTime } from "../../base/clock.ts";
import { oneLine } from "../../base/text.ts";
import { WINDOW_NAMES } from "../../claude/usage.ts";
import type { Quota } from "../../quota/file.ts";
import { type Gauge, gaugesOf } from "../../quota/forecast.ts";
import { percent } from "../../quota/series.ts";
import { fit, paint, wrap } from "./layout.ts";

const BAR = 20;

function gaugeLine({ window, utilization, resets_at, read_at, stale }: Gauge, now: number): string {
  const filled = Math.round(Math.min(1, utilization) * BAR);
  const colour = stale ? "dim" : utilization >= 0.9 ? "red" : "green";
  const bar = paint("#".repeat(filled), colour) + ".".repeat(BAR - filled);
  const reset = resets_at ? `resets ${localTime(resets_at)}, ` : "";
  const age = formatDuration(now - read_at).split(" ")[0];
  const note = utilization >= 1
    ? paint("full", "red")
    : stale
    ? paint(`stale: ${age} old`, "yellow")
    : `read ${age} ago`;
  const figure = fit(percent(utilization), 4, "right");
  return `  ${fit(WINDOW_NAMES[window], 6)} [${bar}] ${figure}  ${reset}${note}`;
}

function forecastLines({ window, utilization, resets_at, runs_out_at }: Gauge): string[] {
  if (utilization >= 1 || resets_at === null) return [];
  if (runs_out_at === null) {
    return window === "seven_day" ? ["  Forecast: at this pace the week will last."] : [];
  }
  const early = formatDuration(resets_at - runs_out_at);
  const name = window === "seven_day" ? "week" : "5-hour window";
  const text = `Forecast: at this pace the ${name} runs out ${
    localTime(runs_out_at)
  }, ${early} early.`;
  return wrap(text, "  ").map((line) => paint(line, "yellow"));
}

/** Nothing if the account has no current reading. */
export function quotaLines(quota: Quota, now: number): string[] {
  const gauges = gaugesOf(quota, now);
  if (gauges.length === 0) return [];
  const extra = `  Calls are billed as extra usage until ${localTime(quota.extra_until)}.`;
  return [
    "",
    paint(fit(oneLine(`Quota: ${quota.name}`), 80).trimEnd(), "bold"),
    ...gauges.map((gauge) => gaugeLine(gauge, now)),
    ...gauges.flatMap(forecastLines),
    ...quota.extra_until > now ? [paint(extra, "red")] : [],
  ];
}

/** The windows as `status --json` and `usage --json` give them. They only ever gain fields. */
export function windowsJson(quotas: Record<string, Quota>, now: number): object[] {
  return Object.entries(quotas).flatMap(([account, quota]) =>
    gaugesOf(quota, now).map((gauge) => ({ account, account_name: quota.name, ...gauge }))
  );
}
