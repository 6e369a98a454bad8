// The report in a terminal.

import { count, oneLine } from "../../base/text.ts";
import { briefDetails, stoppedLines, weekLines } from "../../report/delay_wording.ts";
import type { JobReport } from "../../report/jobs.ts";
import type { Report } from "../../report/report.ts";
import {
  byInterest,
  commitLine,
  isRoutine,
  lastFailureLines,
  lastWordsHeading,
  NO_RUN,
  otherLines,
  periodOf,
  ranWell,
  resultsAndCost,
  summaryOf,
  uncommittedLines,
} from "../../report/wording.ts";
import { columns, fit, paint, wrap } from "./layout.ts";
import { needLines } from "./status_view.ts";

const COMMITS_SHOWN = 8;

function heading(text: string): string[] {
  return ["", ...wrap(text, "").map((line) => paint(line, "bold"))];
}

function indented(lines: string[], indent: string): string[] {
  return lines.flatMap((line) => wrap(oneLine(line), indent));
}

function quoteLines(job: JobReport): string[] {
  if (!job.last_words) return [];
  return [
    ...indented([lastWordsHeading(job)], "    "),
    ...indented(job.last_words.split("\n"), "    > "),
  ].map((line) => paint(line, "dim"));
}

function jobLines(job: JobReport): string[] {
  const { label, commits, failures } = job;
  const colour = failures.length > 0 ? "red" : ranWell(job) ? undefined : "yellow";
  const title = wrap(`${label}: ${resultsAndCost(job)}`, "  ").map((line) => paint(line, colour));
  if (isRoutine(job)) return title;
  const earlier = commits.length - COMMITS_SHOWN;
  return [
    ...title,
    ...indented([...lastFailureLines(job), ...uncommittedLines(job)], "    "),
    ...earlier > 0 ? [`    (${count(earlier, "earlier commit")})`] : [],
    ...commits.slice(-COMMITS_SHOWN).map((it) => fit(`    ${commitLine(it)}`, columns()).trimEnd()),
    ...quoteLines(job),
  ];
}

export function reportLines(report: Report): string[] {
  return [
    ...wrap(`Report, ${periodOf(report)}`, "").map((line) => paint(line, "dim")),
    "",
    ...needLines(report.needs_you),
    ...report.jobs.length > 0 ? heading(`Jobs: ${summaryOf(report)}`) : ["", NO_RUN],
    ...byInterest(report.jobs).flatMap(jobLines),
    ...indented(otherLines(report), "  "),
    ...heading("Outages and quota"),
    ...indented([...stoppedLines(report), ...briefDetails(report), ...weekLines(report)], "  "),
  ];
}
