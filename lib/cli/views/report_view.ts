// The report in a terminal.

import { count, oneLine } from "../../base/text.ts";
import type { JobReport, Report } from "../../report/report.ts";
import {
  byInterest,
  commitLine,
  costOf,
  isRoutine,
  NO_RUN,
  outageLines,
  periodOf,
  ranWell,
  resultsOf,
  summaryOf,
} from "../../report/wording.ts";
import { columns, fit, paint, wrap } from "./layout.ts";
import { needLines } from "./status_view.ts";

const COMMITS_SHOWN = 8;

function heading(text: string): string[] {
  return ["", paint(text, "bold")];
}

function jobLines(job: JobReport): string[] {
  const { label, commits, last_words } = job;
  const title = wrap(`${label}: ${resultsOf(job)}, ${costOf(job)}`, "  ")
    .map((line) => paint(line, job.failed > 0 ? "red" : ranWell(job) ? undefined : "yellow"));
  if (isRoutine(job)) return title;
  const earlier = commits.length - COMMITS_SHOWN;
  return [
    ...title,
    ...earlier > 0 ? [`    (${count(earlier, "earlier commit")})`] : [],
    ...commits.slice(-COMMITS_SHOWN).map((it) => fit(`    ${commitLine(it)}`, columns()).trimEnd()),
    ...wrap(last_words ?? "", "    > ").map((line) => paint(line, "dim")),
  ];
}

export function reportLines(report: Report): string[] {
  const { stopped, details, week } = outageLines(report);
  return [
    ...wrap(`Report, ${periodOf(report)}`, "").map((line) => paint(line, "dim")),
    "",
    ...needLines(report.needs_you),
    ...report.jobs.length > 0 ? heading(`Jobs: ${summaryOf(report)}`) : ["", NO_RUN],
    ...byInterest(report.jobs).flatMap(jobLines),
    ...heading("Outages and quota"),
    ...[stopped, ...details, ...week].flatMap((line) => wrap(oneLine(line), "  ")),
  ];
}
