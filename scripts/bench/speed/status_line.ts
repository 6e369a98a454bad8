// Claude Code runs `statusline` at every change on its screen, so it is held to a refused call.

import { DAY, HOUR, now } from "../../../lib/base/clock.ts";
import { replaceFile } from "../../../lib/base/files.ts";
import { must, paragraph, table, times } from "../report.ts";
import { NOISE, REFUSAL } from "./calls.ts";
import { timeCell } from "./cells.ts";
import { AGES, CALL, type Homes } from "./homes.ts";
import { guardCase, type Rounds, timeAll } from "./timing.ts";

export async function timeStatusLine(
  working: Homes,
  stopped: Homes,
  rounds: Rounds,
): Promise<void> {
  const stdin = `${working.new.root}/status-line.json`;
  const rate_limits = {
    five_hour: { used_percentage: 23, resets_at: now() + 3 * HOUR },
    seven_day: { used_percentage: 41, resets_at: now() + 3 * DAY },
  };
  replaceFile(stdin, JSON.stringify({ model: { id: "claude-sonnet" }, rate_limits }));
  const pairs = AGES.map((age) => [
    { ...guardCase(working[age], ["statusline"]), stdin },
    guardCase(stopped[age], CALL, REFUSAL),
  ]);
  const timingOf = await timeAll(pairs.flat(), rounds);

  paragraph(
    `### The status line\n\nMedians of ${rounds.timed} rounds, with a reading that is already stored.`,
  );
  table(
    ["Home", "`statusline`", "Refused call", "In refused calls", "Must"],
    AGES.map((age, index) => {
      const [line, refusal] = pairs[index].map(timingOf);
      const [subject, ratio] = [`\`statusline\`, ${age} home`, line.ms / refusal.ms];
      return [
        age,
        timeCell(subject, line),
        timeCell(`Refusal, ${age} home`, refusal),
        times(ratio),
        must(subject, `at most ${NOISE}×`, ratio <= NOISE),
      ];
    }),
  );
}
