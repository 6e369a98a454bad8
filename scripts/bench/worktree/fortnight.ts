// A synthetic fortnight of one nightly agent, and of a person who works in the same repository.

import { DAY, HOUR } from "../../../lib/base/clock.ts";
import { readText, replaceFile, statOf } from "../../../lib/base/files.ts";
import { type Guard, Home } from "../home.ts";
import { Random } from "../random.ts";
import { must, paragraph, progress, table } from "../report.ts";
import { AGENT, CHECK, type Night, NIGHT_FILE } from "./agent.ts";
import { makeProject, shell } from "./shell.ts";

/** A Monday, at two in the morning. */
const START = Date.UTC(2027, 0, 4, 2) / 1000;
const LABEL = "improve";
const BAD_NIGHTS: Night[] = [
  "fails",
  "fails",
  "gives up",
  "gives up",
  "breaks the check",
  "breaks the check",
  "is killed",
];
const NIGHTS: Night[] = [...BAD_NIGHTS, ...Array<Night>(7).fill("good")];

/** How the person leaves their checkout. None of it is meant to be pushed. */
const EVENINGS = [
  ":",
  "echo unfinished > mine-$day",
  "echo unfinished > mine-$day; git add mine-$day; git commit -qm Unfinished",
  "git checkout -qb feature-$day; echo unfinished > mine-$day",
];

/** The process ids let a night kill the job as a power cut would. */
const CALL = 'echo $$ $PPID > ~/pids; "$CLAUDE" -p "Improve this project"';

/** The pipeline recipe for --repo. The pull and the check are added, as a careful user would. */
const SCRIPT_THAT_PUSHES = `set -e
${CALL}
${CHECK} || exit 1
git add -A
git diff --cached --quiet || git commit -qm "Make the nightly improvement"
git pull -q --rebase
git push -q`;

interface Setup {
  name: string;
  guard: Guard;
  /** Where the job is started, under the home. */
  folder: "checkout" | "clone";
  flags: string[];
  script: string;
}

const SETUPS: Setup[] = [
  {
    name: "--worktree",
    guard: "ours",
    folder: "checkout",
    flags: ["--worktree", "--check", CHECK, "--land"],
    script: CALL,
  },
  {
    name: "--repo, own clone",
    guard: "ours",
    folder: "clone",
    flags: ["--repo", "."],
    script: SCRIPT_THAT_PUSHES,
  },
  {
    name: "--repo, checkout",
    guard: "ours",
    folder: "checkout",
    flags: ["--repo", "."],
    script: SCRIPT_THAT_PUSHES,
  },
  {
    name: "Classic, checkout",
    guard: "classic",
    folder: "checkout",
    flags: [],
    script: SCRIPT_THAT_PUSHES,
  },
];

const MEASURES = {
  bad: "Bad changes landed",
  personal: "The person's files landed",
  lost: "Good work that was done and did not land",
  skipped: "Good nights that were skipped",
  mends: "Times that the person mended a repository",
};

type Counts = Record<keyof typeof MEASURES, number>;

/** Clears away what the job has left in its folder, and lifts its hold. Says whether it had to. */
async function mend(
  home: Home,
  { guard, folder }: Setup,
  env: Record<string, string>,
): Promise<boolean> {
  const left = await shell(
    home,
    folder,
    "git status --porcelain -- 'night-*'; git log --oneline origin/main..HEAD -- 'night-*'",
  );
  const status = guard === "ours" ? (await home.guard(["status", "--json"], env)).stdout : "";
  const isHeld = /"state": ?"held"/.test(status);
  if (!left && !isHeld) return false;
  await shell(home, folder, "git reset -q --hard origin/main; git clean -qfd");
  if (isHeld) await home.guard(["resume", LABEL], env);
  return true;
}

/** The person pulls, pushes a day's work, and leaves something lying for the night. */
function workingDay(home: Home, day: number, evening: string): Promise<string> {
  return shell(
    home,
    "checkout",
    `day=${day}; git fetch -q; git checkout -qfB main origin/main; git clean -qfd
    echo finished > day-$day; git add day-$day; git commit -qm Finished; git push -q
    ${evening}`,
  );
}

async function play(setup: Setup, seed: number): Promise<Counts> {
  const random = new Random(seed);
  const nights = random.shuffled(NIGHTS);
  using home = new Home(setup.guard);
  home.script(home.claude, AGENT);
  const script = home.script(`${home.root}/improve.sh`, setup.script);
  await makeProject(home, "echo A project > README");
  await shell(home, ".", "git clone -q origin clone");

  let mends = 0;
  for (const [day, night] of nights.entries()) {
    const env = { CLAUDE_GUARD_NOW: String(START + day * DAY) };
    replaceFile(`${home.path}/${NIGHT_FILE}`, `${day} ${night}\n`);
    const args = ["--job", LABEL, ...setup.flags, "--", script];
    await home.guard(args, env, `${home.path}/${setup.folder}`);
    const isWeekend = day % 7 >= 5;
    if (isWeekend) continue;
    const morning = { CLAUDE_GUARD_NOW: String(START + day * DAY + 7 * HOUR) };
    if (await mend(home, setup, morning)) mends++;
    await workingDay(home, day, random.pick(EVENINGS));
  }

  await shell(home, ".", "git clone -q origin result");
  const landed = (name: string): string | undefined => readText(`${home.path}/result/${name}`);
  const days = [...nights.keys()];
  const good = days.filter((day) => nights[day] === "good");
  const done = good.filter((day) => statOf(`${home.path}/ran-${day}`));
  return {
    bad: days.filter((day) => nights[day] !== "good" && landed(`night-${day}`)).length,
    personal: days.filter((day) => landed(`mine-${day}`)).length,
    lost: done.filter((day) => !landed(`night-${day}`)).length,
    skipped: good.length - done.length,
    mends,
  };
}

export async function fortnight(firstSeed: number, quick: boolean): Promise<void> {
  const seeds = quick ? [firstSeed] : [firstSeed, firstSeed + 1, firstSeed + 2];
  const results: Counts[][] = [];
  for (const setup of SETUPS) {
    progress(`a fortnight in a repository: ${setup.name}`);
    const played: Counts[] = [];
    for (const seed of seeds) played.push(await play(setup, seed));
    results.push(played);
  }
  paragraph(
    `Totals over synthetic fortnights with seeds ${
      seeds.join(", ")
    }. Each has 7 good nights and 7 bad.`,
  );
  const rows = Object.entries(MEASURES).map(([key, measure]) => {
    const totals = results.map((played) =>
      played.reduce((sum, counts) => sum + counts[key as keyof Counts], 0)
    );
    // A job that has failed three times in a row is diagnosed instead of run, with or without it.
    const target = key === "skipped" ? "" : must(measure, "0 with --worktree", totals[0] === 0);
    return [measure, ...totals, target];
  });
  table(["Measure", ...SETUPS.map(({ name }) => name), "Target"], rows);
}
