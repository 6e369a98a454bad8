// The commands that the classic guard does not have, beside one of our refused calls.

import type { Home } from "../home.ts";
import { must, paragraph, table, times } from "../report.ts";
import { REFUSAL } from "./calls.ts";
import { timeCell } from "./cells.ts";
import { AGES, CALL, type Homes } from "./homes.ts";
import { LABEL, type Size } from "./large_home.ts";
import { guardCase, type Rounds, timeAll } from "./timing.ts";

/** How many refused calls a command that runs all day may cost on the large home. */
const MOST_REFUSALS = 10;

const COMMANDS: { args: string[]; name?: string; bounded?: boolean; stderr?: RegExp }[] = [
  { args: ["status"], bounded: true },
  { args: ["status", "--json"], bounded: true },
  { args: ["health"], bounded: true },
  { args: ["tick"], bounded: true },
  { args: ["usage"], bounded: true },
  { args: ["jobs"], bounded: true },
  {
    args: ["logs", LABEL],
    name: "logs LABEL",
    bounded: true,
    stderr: /^claude-quota-guard: Run of .*\n$/,
  },
  { args: ["answer"], bounded: true },
  { args: ["report", "--since", "7d"] },
  { args: ["history"] },
  { args: ["history", LABEL], name: "history LABEL" },
  { args: ["history", "--since", "365d"] },
  { args: ["recover"] },
  { args: ["resume", LABEL], name: "resume LABEL" },
  // A question that has been asked before would be neither filed nor sent.
  { args: ["ask", "Delete branch ROUND?"], name: "ask QUESTION" },
  { args: ["test-alert"] },
  {
    args: ["schedule", "nightly", "--every", "1h", "--print", "--", "true"],
    name: "schedule … --print",
    stderr: /^(claude-quota-guard: The guard is not installed, .*\n)?$/,
  },
  { args: ["--help"] },
];

const VIEWS = ["status", "jobs", "history", "usage", "tick"];
const MOST_MS = 1000;

/** The everyday commands on homes that have had a year of use. */
export async function timeViews(homes: [Home, Size][], rounds: Rounds): Promise<void> {
  const cases = VIEWS.map((view) => homes.map(([home]) => guardCase(home, [view])));
  const timingOf = await timeAll(cases.flat(), rounds);
  paragraph(`### A year of history\n\nMedians of ${rounds.timed} rounds.`);
  table(
    [
      "Command",
      ...homes.map(([, { jobs, records }]) => `${jobs} jobs, ${records} records`),
      "Must",
    ],
    VIEWS.map((view, index) => {
      const [subject, timings] = [`\`${view}\``, cases[index].map(timingOf)];
      return [
        subject,
        ...timings.map((timing) => timeCell(subject, timing)),
        must(subject, "under 1 s", timings.every(({ ms }) => ms < MOST_MS)),
      ];
    }),
  );
}

export async function timeCommands(working: Homes, stopped: Homes, rounds: Rounds): Promise<void> {
  const refusal = guardCase(stopped.large, CALL, REFUSAL);
  const cases = COMMANDS.map(({ args, stderr }) =>
    AGES.map((age) => guardCase(working[age], args, { stderr }))
  );
  const timingOf = await timeAll([refusal, ...cases.flat()], rounds);

  paragraph(
    `### Other commands\n\nMedians of ${rounds.timed} rounds, with no circuit open. In the same ` +
      `rounds a refused call on the large home took ${timeCell("Refusal", timingOf(refusal))}.`,
  );
  table(
    ["Command", "New home", "Large home", "In refused calls", "Must", "Peak memory, large home"],
    COMMANDS.map(({ args, name = args.join(" "), bounded }, index) => {
      const [subject, timings] = [`\`${name}\``, cases[index].map(timingOf)];
      const { ms, peak, problem } = timings[1];
      const ratio = ms / timingOf(refusal).ms;
      return [
        subject,
        ...AGES.map((age, column) => timeCell(`${subject}, ${age} home`, timings[column])),
        times(ratio),
        bounded ? must(subject, `at most ${MOST_REFUSALS}×`, ratio <= MOST_REFUSALS) : "",
        problem ? "" : `${peak.toFixed(0)} MB`,
      ];
    }),
  );
}
