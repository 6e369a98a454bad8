import { median, oneLine } from "../../../lib/base/text.ts";
import type { Home } from "../home.ts";
import { python } from "../python.ts";
import { Random } from "../random.ts";

export const MB = 2 ** 20;

/** How a run must end for its time to count. By default: exit 0, and nothing on stderr. */
export interface Expected {
  code?: number;
  stderr?: RegExp;
  /** The length of stdout. */
  bytes?: number;
}

export interface Case extends Expected {
  home: Home;
  /** `ROUND` in a word stands for the number of the round. */
  command: string[];
  /** The file that it reads. By default, none. */
  stdin?: string;
}

/** With a problem, its figures are NaN, and so meet no target. */
export interface Timing {
  /** The median. */
  ms: number;
  /** The most memory that any one of its processes held in any round, in MB. */
  peak: number;
  problem?: string;
}

interface Sample {
  ms: number;
  peak: number;
  code: number;
  bytes: number;
  stderr: string;
}

export interface Rounds {
  warmUp: number;
  timed: number;
}

export function guardCase(home: Home, args: string[], expected: Expected = {}): Case {
  return { home, command: [...home.command, ...args], ...expected };
}

async function stopwatch(runs: object[]): Promise<Sample[]> {
  const child = new Deno.Command(python().path, {
    args: [`${import.meta.dirname}/stopwatch.py`],
    stdin: "piped",
    stdout: "piped",
  }).spawn();
  await new Blob([JSON.stringify(runs)]).stream().pipeTo(child.stdin);
  const { success, stdout } = await child.output();
  if (!success) throw new Error("The stopwatch failed");
  return JSON.parse(new TextDecoder().decode(stdout));
}

function summarize(samples: Sample[], expected: Expected, { warmUp }: Rounds): Timing {
  const { code = 0, stderr = /^$/, bytes } = expected;
  const bad = samples.find((run) =>
    run.code !== code || !stderr.test(run.stderr) || run.bytes !== (bytes ?? run.bytes)
  );
  if (bad) {
    const problem = `exit ${bad.code}, ${bad.bytes} bytes of output. ${oneLine(bad.stderr)}`;
    return { ms: NaN, peak: NaN, problem };
  }
  const timed = samples.slice(warmUp);
  return {
    ms: median(timed.map(({ ms }) => ms))!,
    peak: Math.max(...timed.map(({ peak }) => peak)) / MB,
  };
}

/** Runs every case once a round, in a new order each time, so that noise falls on all alike. */
export async function timeAll(cases: Case[], rounds: Rounds): Promise<(of: Case) => Timing> {
  const random = new Random(1);
  const order = Array.from({ length: rounds.warmUp + rounds.timed })
    .flatMap((_, round) => random.shuffled(cases).map((subject) => ({ subject, round })));
  const samples = await stopwatch(order.map(({ subject: { home, command, stdin }, round }) => ({
    command: command.map((word) => word.replace(/\bROUND\b/, String(round))),
    env: home.env,
    cwd: home.path,
    stdin,
  })));
  return (of) => summarize(samples.filter((_, index) => order[index].subject === of), of, rounds);
}
