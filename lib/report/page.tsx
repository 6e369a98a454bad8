// The report as one page, with no script and no outside request. Preact escapes all that it is given.
// It is read on phones, so nothing is cut off and nothing needs a hover.

import type { JSX } from "preact";
import { render } from "preact-render-to-string";
import { formatDuration, localZone } from "../base/clock.ts";
import { count } from "../base/text.ts";
import { describePaid, paidInAll } from "../db/payments.ts";
import { secondsDown } from "../db/totals.ts";
import { detailsOf, MOST_LISTED, stoppedLines, weekLines } from "./delay_wording.ts";
import { stoppedAll } from "./delays.ts";
import type { JobReport } from "./jobs.ts";
import { type Need, nounOf } from "./needs.ts";
import { PAGE_STYLE } from "./page_style.ts";
import { Timeline } from "./page_timeline.tsx";
import type { Period, Report } from "./report.ts";
import {
  byInterest,
  commitCount,
  costOf,
  failureLine,
  lastWordsHeading,
  NO_RUN,
  otherLines,
  periodOf,
  planCostOf,
  resultsAndCost,
  type Spend,
  uncommittedLines,
} from "./wording.ts";

const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/** Each section's heading, by its id. */
const SECTIONS = {
  ran: "What ran",
  costs: "Cost by job",
  outages: "Outages and quota",
  jobs: "What each job did",
};

type SectionId = keyof typeof SECTIONS;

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

/** The latest few of `items`, newest first, and the others behind a line that opens. */
function Latest(
  { items, noun, sort }: { items: (JSX.Element | string)[]; noun: string; sort: string },
): JSX.Element {
  const rows = items.toReversed().map((item, index) => <li key={index}>{item}</li>);
  const others = rows.slice(MOST_LISTED);
  return (
    <>
      <ul class={sort}>{rows.slice(0, MOST_LISTED)}</ul>
      {others.length > 0 && (
        <details>
          <summary>{count(others.length, noun)}</summary>
          <ul class={sort}>{others}</ul>
        </details>
      )}
    </>
  );
}

function Figures({ report }: { report: Report }): JSX.Element {
  const { runs, runs_idle, runs_failed, spend_usd, calls_without_cost } = report.totals;
  const cost = planCostOf({ cost_usd: spend_usd, calls_without_cost });
  const paid = paidInAll(report.jobs);
  const down = secondsDown(report.outages.filter(stoppedAll), report.since, report.until);
  const figures = {
    "Runs": runs,
    ...runs_idle > 0 && { "Idle": runs_idle },
    "Failed": runs_failed,
    "Commits": commitCount(report),
    "Cost": cost.replace("cost ", "") || "none",
    ...paid > 0 && { "Paid on the key": describePaid(report.jobs) },
    ...down > 0 && { "All work stopped": formatDuration(down) },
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

function WhatRan({ period }: { period: Period }): JSX.Element {
  const { report } = period;
  const hasJobs = report.jobs.length > 0;
  return (
    <>
      {hasJobs && <Figures report={report} />}
      {hasJobs ? <Timeline period={period} /> : <p class="card">{NO_RUN}</p>}
      {otherLines(report).map((line) => <p class="others" key={line}>{line}</p>)}
    </>
  );
}

function Outages({ report }: { report: Report }): JSX.Element {
  return (
    <div class="card prose">
      {stoppedLines(report).map((line) => <p key={line}>{line}</p>)}
      {detailsOf(report).map(({ noun, lines }) => (
        <Latest key={noun} items={lines} noun={noun} sort="delays" />
      ))}
      {weekLines(report).map((line) => <p key={line}>{line}</p>)}
    </div>
  );
}

type Spender = Spend & { label: string };

/** All that spent something, dearest first. */
function spendersOf({ jobs, outside_jobs }: Report): Spender[] {
  return [...jobs, { ...outside_jobs, label: "(outside jobs)" }]
    .filter((spender) => costOf(spender) !== "").sort((a, b) => b.cost_usd - a.cost_usd);
}

function Costs({ spenders }: { spenders: Spender[] }): JSX.Element {
  const most = spenders[0].cost_usd || 1;
  return (
    <ul class="card costs">
      {spenders.map((spender) => (
        <li key={spender.label}>
          <bdi>{spender.label}</bdi>
          <span>{costOf(spender)}</span>
          <div>
            <i style={`width:${Math.ceil(spender.cost_usd / most * 100)}%`} />
          </div>
        </li>
      ))}
    </ul>
  );
}

function JobCard({ job }: { job: JobReport }): JSX.Element {
  const commits = job.commits.map(({ hash, subject }) => (
    <>
      <code>{hash.slice(0, 7)}</code>
      <span dir="auto">{subject}</span>
    </>
  ));
  return (
    <article class="card">
      <h3>
        <bdi>{job.label}</bdi>
      </h3>
      <p class="results">{resultsAndCost(job)}</p>
      <Latest items={job.failures.map(failureLine)} noun="earlier failure" sort="failures" />
      {uncommittedLines(job).map((line) => <p class="uncommitted" key={line}>{line}</p>)}
      {job.last_words && (
        <figure>
          <figcaption>{lastWordsHeading(job)}</figcaption>
          <blockquote dir="auto">{job.last_words}</blockquote>
        </figure>
      )}
      <Latest items={commits} noun="earlier commit" sort="commits" />
    </article>
  );
}

function Body({ period }: { period: Period }): JSX.Element {
  const { report } = period;
  const spenders = spendersOf(report);
  const cards = byInterest(report.jobs).map((job) => <JobCard key={job.label} job={job} />);
  const contents: Record<SectionId, JSX.Element | false> = {
    ran: <WhatRan period={period} />,
    costs: spenders.length > 0 && <Costs spenders={spenders} />,
    outages: <Outages report={report} />,
    jobs: cards.length > 0 && <div class="jobs">{cards}</div>,
  };
  const ids = (Object.keys(SECTIONS) as SectionId[]).filter((id) => contents[id]);
  const section = (id: SectionId): JSX.Element | false =>
    contents[id] && (
      <section id={id}>
        <h2>{SECTIONS[id]}</h2>
        {contents[id]}
      </section>
    );
  return (
    <body>
      <header>
        <b>claude-quota-guard</b>
        <span>{periodOf(report)} ({localZone()})</span>
      </header>
      <Needs needs={report.needs_you} />
      {cards.length > 0 && (
        <nav>{ids.map((id) => <a key={id} href={`#${id}`}>{SECTIONS[id]}</a>)}</nav>
      )}
      {section("ran")}
      <div class="pair">
        {section("costs")}
        {section("outages")}
      </div>
      {section("jobs")}
      <footer>
        Dollars are Claude Code's estimate at API prices, not a bill. Quota readings are kept for a
        little over a week.
      </footer>
    </body>
  );
}

export function pageOf(period: Period): string {
  return "<!doctype html>\n" + render(
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta http-equiv="Content-Security-Policy" content={POLICY} />
        <link rel="icon" href="data:," />
        <title>Report, {periodOf(period.report)}</title>
        <style>{PAGE_STYLE}</style>
      </head>
      <Body period={period} />
    </html>,
  );
}
