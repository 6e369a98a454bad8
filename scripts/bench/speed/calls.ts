// What the guard adds to each call and each firing, beside the classic guard.

import { REFUSED } from "../../../lib/gate/gate.ts";
import { replaceFile } from "../../../lib/base/files.ts";
import { which } from "../../../lib/process/programs.ts";
import { PACKED_FLAGS } from "../../bundle.ts";
import { Home } from "../home.ts";
import { python } from "../python.ts";
import { besideFloor, must, paragraph, table, times } from "../report.ts";
import { timeCell } from "./cells.ts";
import { AGES, CALL, type Homes, jobArgs } from "./homes.ts";
import { type Case, type Expected, guardCase, type Rounds, timeAll } from "./timing.ts";

/** How many times as fast as the classic guard each must be. */
const FLOORS = { turnedAway: 1, call: 0.8, job: 0.65 };
/** Two times that should be equal may differ by this much. */
export const NOISE = 1.1;

export const REFUSAL: Expected = { code: REFUSED, stderr: /^CLAUDE_QUOTA_CIRCUIT_OPEN .*\n$/ };
const SKIP: Expected = { stderr: /^CLAUDE_QUOTA_JOB_SKIPPED .*reason=quota-message.*\n$/ };
export const ANSWER: Expected = { bytes: "OK\n".length };

function inEach(homes: Homes, args: string[], expected?: Expected): Record<keyof Homes, Case> {
  const of = (home: Home): Case => guardCase(home, args, expected);
  return { new: of(homes.new), large: of(homes.large), classic: of(homes.classic) };
}

/** What neither guard can go below. */
function baselines(home: Home): [string, Case][] {
  Object.assign(home.env, { DENO_DIR: `${home.root}/deno`, DENO_NO_UPDATE_CHECK: "1" });
  const empty = `${home.root}/empty.mjs`;
  replaceFile(empty, "");
  // As the packed form does: a copy written in large blocks starts sooner.
  const deno = `${home.root}/runtime`;
  Deno.writeFileSync(deno, Deno.readFileSync(Deno.execPath()), { mode: 0o700 });
  const flags = ["--no-config", "--no-lock", "--no-npm", "--no-remote", ...PACKED_FLAGS];
  return [
    ["An empty script in Deno", { home, command: [deno, "run", ...flags, empty] }],
    ["An empty script in Python", { home, command: [python().path, empty] }],
    ["The scripted claude alone", { home, command: [home.claude] }],
    ["`true`: the cost of measuring", { home, command: [which("true")!] }],
  ];
}

export async function timeCalls(working: Homes, stopped: Homes, rounds: Rounds): Promise<void> {
  const subjects = [
    { name: "Refused call", cases: inEach(stopped, CALL, REFUSAL), floor: FLOORS.turnedAway },
    { name: "Skipped job", cases: inEach(stopped, jobArgs(), SKIP), floor: FLOORS.turnedAway },
    { name: "`--status`", cases: inEach(stopped, ["--status"]) },
    { name: "Guarded call", cases: inEach(working, CALL, ANSWER), floor: FLOORS.call },
    {
      name: "Job that runs, with one call",
      cases: inEach(working, jobArgs(), ANSWER),
      floor: FLOORS.job,
    },
  ];
  using bare = new Home("ours");
  const bases = baselines(bare);
  const timingOf = await timeAll(
    [...subjects.flatMap(({ cases }) => Object.values(cases)), ...bases.map(([, base]) => base)],
    rounds,
  );

  paragraph(`### Calls\n\nMedians of ${rounds.timed} rounds.`);
  table(
    ["Command", "Home", "Ours", "Classic", "Faster", "Beside the new home"],
    subjects.flatMap(({ name, cases, floor }) =>
      AGES.map((age) => {
        const [ours, classic] = [timingOf(cases[age]), timingOf(cases.classic)];
        const [ratio, growth] = [classic.ms / ours.ms, ours.ms / timingOf(cases.new).ms];
        const subject = `${name}, ${age} home`;
        // A call's cost must not grow with history.
        const flat = (): string => must(subject, `at most ${NOISE}×`, growth <= NOISE);
        return [
          name,
          age,
          timeCell(subject, ours),
          timeCell(`${name}, classic guard`, classic),
          floor ? besideFloor(subject, ratio, floor) : times(ratio),
          age === "new" ? "" : `${times(growth)}${floor ? `, ${flat()}` : ""}`,
        ];
      })
    ),
  );
  table(["Baseline", "Time"], bases.map(([name, base]) => [name, timeCell(name, timingOf(base))]));
}
