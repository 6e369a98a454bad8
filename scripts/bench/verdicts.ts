// What each guard makes of one recorded call, with no probe and no count of failures to help it.

import type { Verdict } from "../../lib/claude/verdict.ts";
import { CLASSIC_PATTERNS } from "../../lib/claude/wordings.ts";
import { HOUR } from "../../lib/base/clock.ts";
import { basename } from "../../lib/base/files.ts";
import { hasRightReset, readCorpus, type Row, verdictOf } from "./corpus.ts";
import { must, paragraph, table } from "./report.ts";

type Reading = Pick<Verdict, "kind" | "needsProbe" | "model" | "resetsAt">;

interface Measure {
  name: string;
  rows: Row[];
  counts(reading: Reading, row: Row): boolean;
  target?: "none" | "all";
}

function classicReading({ stdout, stderr, now }: Row): Reading {
  const kind = CLASSIC_PATTERNS.test(`${stdout}\n${stderr}`) ? "quota" : "unknown";
  return {
    kind,
    needsProbe: false,
    model: null,
    resetsAt: kind === "quota" ? now + 6 * HOUR : null,
  };
}

function measuresOf(corpus: Row[]): Measure[] {
  const limits = corpus.filter(({ expect }) => expect.kind === "quota");
  const others = corpus.filter(({ expect }) => expect.kind !== "quota");
  return [
    { name: "Limits missed", rows: limits, counts: ({ kind }) => kind !== "quota", target: "none" },
    {
      name: "False stops: no limit, yet taken for one",
      rows: others,
      counts: ({ kind, needsProbe }) => kind === "quota" && !needsProbe,
      target: "none",
    },
    {
      name: "No limit, yet put to a probe as one",
      rows: others,
      counts: (seen) => seen.needsProbe,
    },
    {
      name: "Right reset, to the minute",
      rows: limits.filter(({ expect }) => expect.resets_at !== null),
      counts: (reading, row) => hasRightReset(row, reading),
      target: "all",
    },
    {
      name: "Right model, where one is named",
      rows: limits.filter(({ expect }) => expect.model !== null),
      counts: ({ model }, { expect }) => model === expect.model,
      target: "all",
    },
  ];
}

export function verdicts(path: string): void {
  const corpus = readCorpus(path);
  paragraph("## Verdicts");
  paragraph(`The ${corpus.length} recorded calls of ${basename(path)}, each judged alone.`);
  table(
    ["Measure", "Of", "Ours", "Classic", "Must"],
    measuresOf(corpus).map(({ name, rows, counts, target }) => {
      const [ours, classic] = [verdictOf, classicReading]
        .map((read) => rows.filter((row) => counts(read(row), row)).length);
      const met = ours === (target === "all" ? rows.length : 0);
      return [name, rows.length, ours, classic, target ? must(name, target, met) : ""];
    }),
  );
}
