// The page's timeline: a row of bars for each job, and the quota's curves.

import type { JSX } from "preact";
import { WINDOW_NAMES, WINDOWS } from "../claude/usage.ts";
import { currentSamples, percent } from "../quota/series.ts";
import { type ReportedOutage, stoppedAll } from "./delays.ts";
import type { JobReport } from "./jobs.ts";
import type { Period, Report } from "./report.ts";
import { type BarKind, barsOf, curvesOf, placeOf, stretchesOf } from "./timeline.ts";
import { resultsOf } from "./wording.ts";

/** With more rows than this, the axis is repeated below them. */
const ROWS_IN_VIEW = 12;

const LEGEND: Record<BarKind | "outage", string> = {
  ok: "ok",
  idle: "idle",
  failed: "failed",
  deferred: "deferred or stopped",
  skipped: "skipped",
  running: "running",
  waiting: "waiting",
  outage: "outage",
};

function spanning(from: number, to: number, report: Report): string {
  const left = placeOf(from, report);
  return `left:${left}%;width:${(placeOf(to, report) - left).toFixed(2)}%`;
}

function Bands({ outages, report }: { outages: ReportedOutage[]; report: Report }): JSX.Element {
  return (
    <>
      {outages.map(({ opened_at, until }) => (
        <i key={opened_at} class="outage" style={spanning(opened_at, until, report)} />
      ))}
    </>
  );
}

function JobRow({ job, period }: { job: JobReport; period: Period }): JSX.Element {
  const { report } = period;
  const own = report.outages.filter((outage) =>
    !stoppedAll(outage) && outage.jobs.includes(job.label)
  );
  return (
    <div class="row">
      <span class="name">
        <bdi>{job.label}</bdi>
      </span>
      <div class="track" role="img" aria-label={`${job.label}: ${resultsOf(job)}`}>
        <Bands outages={own} report={report} />
        {barsOf(job.label, period).map(({ kind, from, to }) => (
          <i key={from} class={kind} style={spanning(from, to, report)} />
        ))}
      </div>
    </div>
  );
}

function QuotaRows({ period: { report, quotas } }: { period: Period }): JSX.Element {
  const read = quotas.filter((quota) => WINDOWS.some((window) => quota[window].length > 0));
  const rows = read.flatMap((quota) =>
    WINDOWS.map((window) => {
      const curves = curvesOf(quota[window], report);
      const gauge = currentSamples(quota[window], report.until).at(-1);
      const notes = [gauge && `${percent(gauge.utilization)} now`, read.length > 1 && quota.name];
      return curves.length > 0 && (
        <div class="row quota" key={window}>
          <span class="name">
            {WINDOW_NAMES[window]} quota
            <small>{notes.filter(Boolean).join(", ")}</small>
          </span>
          <div class="track">
            <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
              {curves.map(({ area }) => <polygon key={area} points={area} />)}
              {curves.map(({ line }) => <polyline key={line} points={line} />)}
            </svg>
            <small>100%</small>
          </div>
        </div>
      );
    })
  );
  return <>{rows}</>;
}

export function Timeline({ period }: { period: Period }): JSX.Element {
  const { report } = period;
  const stretches = stretchesOf(report);
  const axis = (
    <div class="axis">
      {stretches.map(({ left, width, name }) => (
        <span key={left} style={`width:${width}%`}>{name}</span>
      ))}
    </div>
  );
  return (
    <div class="card">
      {axis}
      <div class="plot">
        <div class="behind">
          {stretches.slice(1).map(({ left }) => (
            <i key={left} class="tick" style={`left:${left}%`} />
          ))}
          <Bands outages={report.outages.filter(stoppedAll)} report={report} />
        </div>
        {report.jobs.map((job) => <JobRow key={job.label} job={job} period={period} />)}
        <QuotaRows period={period} />
      </div>
      {report.jobs.length > ROWS_IN_VIEW && axis}
      <ul class="legend">
        {Object.entries(LEGEND).map(([kind, name]) => (
          <li key={kind}>
            <span class="track">
              <i class={kind} />
            </span>
            {name}
          </li>
        ))}
      </ul>
    </div>
  );
}
