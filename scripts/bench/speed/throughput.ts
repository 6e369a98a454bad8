// A claude that prints a great deal, through each guard and through `cat`.

import { replaceFile } from "../../../lib/base/files.ts";
import { shellWord } from "../../../lib/base/text.ts";
import { assistantEvent, jsonLines, resultEvent } from "../events.ts";
import type { Home } from "../home.ts";
import { must, paragraph, table, times } from "../report.ts";
import { timeCell } from "./cells.ts";
import { CALL, type Homes, jobArgs } from "./homes.ts";
import { type Case, guardCase, MB, type Rounds, timeAll } from "./timing.ts";

const LEAST_RATIO = 1.5;
const MOST_MB = 80;
/** One block is printed over and over, so that it comes from memory and not from the disk. */
const BLOCK_MB = 8;
const PROSE = "Read the next file · found nothing to change, so moved on to the one after it.\n";

/** Writes a file of whole lines, and gives the shell code that prints it and how much that is. */
function printer(
  path: string,
  { line, end = "", megabytes }: { line: string; end?: string; megabytes: number },
): { code: string; bytes: number } {
  const sizeOf = (text: string): number => new TextEncoder().encode(text).length;
  const block = line.repeat(Math.ceil(BLOCK_MB * MB / sizeOf(line)));
  const blocks = Math.ceil(megabytes / BLOCK_MB);
  replaceFile(path, block);
  return {
    code: `cat${` ${shellWord(path)}`.repeat(blocks)}; printf %s ${shellWord(end)}`,
    bytes: blocks * sizeOf(block) + sizeOf(end),
  };
}

/** Leaves the homes with a claude that prints `megabytes`. */
export async function timeOutput(homes: Homes, megabytes: number, rounds: Rounds): Promise<void> {
  const text = printer(`${homes.new.root}/text`, { line: PROSE, megabytes });
  const stream = printer(`${homes.new.root}/stream`, {
    line: jsonLines([assistantEvent(PROSE.repeat(10))]),
    end: jsonLines([resultEvent("Done.")]),
    megabytes,
  });
  for (const home of Object.values(homes)) {
    home.script(home.claude, `case $* in *json*) ${stream.code} ;; *) ${text.code} ;; esac`);
  }
  const streamed = [...CALL, "--output-format", "stream-json", "--verbose"];
  const subjects = [
    { name: "Text", call: CALL, bytes: text.bytes },
    { name: "`stream-json`", call: streamed, bytes: stream.bytes },
    { name: "Text, in a job", call: CALL, bytes: text.bytes, inJob: true },
  ].map(({ name, call, bytes, inJob }) => {
    const of = (home: Home): Case => guardCase(home, inJob ? jobArgs(call) : call, { bytes });
    const command = ["/bin/sh", "-c", '"$0" "$@" | cat', homes.new.claude, ...call];
    const cat: Case = { home: homes.new, command, bytes };
    const cases = { ours: of(homes.large), classic: of(homes.classic), cat };
    return { name, cases, inJob };
  });
  const timingOf = await timeAll(subjects.flatMap(({ cases }) => Object.values(cases)), rounds);

  paragraph(
    `### ${megabytes} MB of output\n\nMedians of ${rounds.timed} rounds, on the large home. ` +
      "The output goes into a pipe, where it is counted and dropped. `cat` stands where the " +
      "guard does. Memory is the peak of the largest process; a job has two of ours, one for " +
      "the job and one for its call.",
  );
  table(
    ["Output", "Ours", "Classic", "`cat`", "Faster", "Memory", "Classic's", "Must"],
    subjects.map(({ name, cases, inJob }) => {
      const [ours, classic, cat] = [cases.ours, cases.classic, cases.cat].map(timingOf);
      const ratio = classic.ms / ours.ms;
      const met = ratio >= LEAST_RATIO && ours.peak <= MOST_MB;
      return [
        name,
        timeCell(name, ours),
        timeCell(`${name}, classic guard`, classic),
        timeCell(`${name}, cat`, cat),
        times(ratio),
        ...[ours, classic].map(({ peak }) => `${peak.toFixed(0)} MB`),
        inJob ? "" : must(name, `${LEAST_RATIO}× in ${MOST_MB} MB`, met),
      ];
    }),
  );
}
