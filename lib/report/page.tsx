// The report as one page, with no script and no outside request. Preact escapes all that it is given.

import type { JSX } from "preact";
import { render } from "preact-render-to-string";
import { formatDuration, localTime, localZone } from "../base/clock.ts";
import { count, dollars } from "../base/text.ts";
import { WINDOW_NAMES, WINDOWS } from "../claude/usage.ts";
import { paidInAll } from "../db/payments.ts";
import type { Commit } from "../git/commits.ts";
import { currentSamples, percent } from "../quota/series.ts";
import { type Need, nounOf } from "./needs.ts";
import { PAGE_STYLE } from "./page_style.ts";
import type { JobReport, Period, Report } from "./report.ts";
import { type BarKind, barsOf, curvesOf, placeOf, ticksOf } from "./timeline.ts";
import {
  byInterest,
  commitCount,
  costOf,
  NO_RUN,
  outageLines,
  outsideCost,
  periodOf,
  resultsOf,
} from "./wording.ts";

const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const COMMITS_SHOWN = 5;
const LEGEND: Record<BarKind, string> = {
  ok: "ok",
  failed: "failed",
  deferred: "deferred or stopped",
  skipped: "skipped",
  running: "running",
  waiting: "waiting",
};

function spanning(from: number, to: number, report: Report): string {
  const left = placeOf(from, report);
  return `left:${left}%;width:${(placeOf(to, report) - left).toFixed(2)}%`;
}

function Needs({ needs }: { needs: Need[] }): JSX.Element {
  const { length } = needs;
  return (
    <section>
      <h1>
        {length
          ? `${count(length, "thing")} need${length > 1 ? "" : "s"} you`
          : "Nothing needs you"}
      </h1>
      <ul class="needs">
        {needs.map(({ kind, text, command }) => (
          <li class="card" key={text}>
            <span class="kind">{nounOf(kind)}</span>
            <p>{text}</p>
            <code>{command}</code>
          </li>
        ))}
      </ul>
    </section>
  );
}

function Figures({ report }: { report: Report }): JSX.Element {
  const { runs, runs_failed, spend_usd, down_seconds } = report.totals;
  const paid = paidInAll(report.jobs);
  const figures = {
    "Runs": runs,
    "Failed": runs_failed,
    "Commits": commitCount(report),
    "Cost": dollars(spend_usd),
    ...paid > 0 && { "Paid on the key": dollars(paid) },
    "Stopped for": down_seconds > 0 ? formatDuration(down_seconds) : "0m",
  };
  return (
    <dl class="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function JobRow({ job, period }: { job: JobReport; period: Period }): JSX.Element {
  const { report, runs } = period;
  return (
    <div class="row">
      <span class="name" title={job.label}>
        <bdi>{job.label}</bdi>
      </span>
      <div class="track" role="img" aria-label={`${job.label}: ${resultsOf(job)}`}>
        {barsOf(runs.get(job.label) ?? [], report).map(({ kind, from, to }) => (
          <i
            key={from}
            class={kind}
            style={spanning(from, to, report)}
            title={`${LEGEND[kind]}, ${localTime(from)}`}
          />
        ))}
      </div>
    </div>
  );
}

function QuotaRows({ period: { report, quotas } }: { period: Period }): JSX.Element {
  const read = quotas.filter((quota) => WINDOWS.some((window) => quota[window].length > 0));
  const rows = read.flatMap((quota) =>
    WINDOWS.map((window) => {
      const [curves, gauge] = [
        curvesOf(quota[window], report),
        currentSamples(quota[window], report.until).at(-1),
      ];
      return curves.length > 0 && (
        <div class="row quota" key={window}>
          <span class="name">
            {WINDOW_NAMES[window]} quota
            <small>
              {[gauge && `${percent(gauge.utilization)} now`, read.length > 1 && quota.name].filter(
                Boolean,
              ).join(", ")}
            </small>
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

function Timeline({ period }: { period: Period }): JSX.Element {
  const { report } = period;
  const ticks = ticksOf(report).map(({ at, name }) => ({ name, left: placeOf(at, report) }));
  const axis = (
    <div class="axis">
      {ticks.filter(({ left }) => left > 4 && left < 96)
        .map(({ name, left }) => <span key={left} style={`left:${left}%`}>{name}</span>)}
    </div>
  );
  return (
    <div class="card">
      {axis}
      <div class="plot">
        <div class="behind">
          {ticks.map(({ left }) => <i key={left} class="tick" style={`left:${left}%`} />)}
          {report.outages.map(({ opened_at, until }) => (
            <i key={opened_at} class="outage" style={spanning(opened_at, until, report)} />
          ))}
        </div>
        {report.jobs.map((job) => <JobRow key={job.label} job={job} period={period} />)}
        <QuotaRows period={period} />
      </div>
      {report.jobs.length > 12 && axis}
      <ul class="legend">
        {Object.entries({ ...LEGEND, outage: "outage" }).map(([kind, name]) => (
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

function Outages({ report }: { report: Report }): JSX.Element {
  const { stopped, details, week } = outageLines(report);
  return (
    <section>
      <h2>Outages and quota</h2>
      <div class="card prose">
        <p>{stopped}</p>
        <ul>{details.map((line) => <li key={line}>{line}</li>)}</ul>
        {week.map((line) => <p key={line}>{line}</p>)}
      </div>
    </section>
  );
}

function Costs({ report }: { report: Report }): JSX.Element {
  const outside = { label: "(outside jobs)", cost_usd: outsideCost(report), calls_without_cost: 0 };
  const ranked = [...report.jobs, ...outside.cost_usd > 0 ? [outside] : []].sort((a, b) =>
    b.cost_usd - a.cost_usd
  );
  return (
    <section>
      <h2>Cost by job</h2>
      <div class="card costs">
        {ranked.map((job) => (
          <div key={job.label}>
            <span class="name" title={job.label}>
              <bdi>{job.label}</bdi>
            </span>
            <span>
              <i style={`width:${Math.round(job.cost_usd / (ranked[0].cost_usd || 1) * 100)}%`} />
            </span>
            <span>{costOf(job)}</span>
          </div>
        ))}
      </div>
    </section>
  );
}

function Commits({ commits }: { commits: Commit[] }): JSX.Element {
  return (
    <ul class="commits">
      {commits.map(({ hash, subject }) => (
        <li key={hash}>
          <code>{hash.slice(0, 7)}</code>
          <span dir="auto">{subject}</span>
        </li>
      ))}
    </ul>
  );
}

function JobCard({ job }: { job: JobReport }): JSX.Element {
  const commits = job.commits.toReversed();
  const earlier = commits.splice(COMMITS_SHOWN);
  return (
    <article class="card">
      <h3>
        <bdi>{job.label}</bdi>
      </h3>
      <p class="results">{resultsOf(job)} · {costOf(job)}</p>
      {job.last_words && <blockquote dir="auto">{job.last_words}</blockquote>}
      <Commits commits={commits} />
      {earlier.length > 0 && (
        <details>
          <summary>{count(earlier.length, "earlier commit")}</summary>
          <Commits commits={earlier} />
        </details>
      )}
    </article>
  );
}

export function pageOf(period: Period): string {
  const { report } = period;
  const hasJobs = report.jobs.length > 0;
  return "<!doctype html>\n" + render(
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta http-equiv="Content-Security-Policy" content={POLICY} />
        <link rel="icon" href="data:," />
        <title>Report, {periodOf(report)}</title>
        <style>{PAGE_STYLE}</style>
      </head>
      <body>
        <header>
          <b>claude-quota-guard</b>
          <span>{periodOf(report)} ({localZone()})</span>
        </header>
        <Needs needs={report.needs_you} />
        <section>
          <h2>What ran</h2>
          {hasJobs
            ? (
              <>
                <Figures report={report} />
                <Timeline period={period} />
              </>
            )
            : <p class="card">{NO_RUN}</p>}
        </section>
        <div class="pair">
          {hasJobs && <Costs report={report} />}
          <Outages report={report} />
        </div>
        {hasJobs && (
          <section>
            <h2>What each job did</h2>
            <div class="jobs">
              {byInterest(report.jobs).map((job) => <JobCard key={job.label} job={job} />)}
            </div>
          </section>
        )}
        <footer>
          Dollars are Claude Code's estimate at API prices, not a bill. Quota readings are kept for
          a little over a week.
        </footer>
      </body>
    </html>,
  );
}
