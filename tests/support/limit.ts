// A limit that a test turns on and off, and a clock that it moves.

import { AGENT } from "./agent.ts";
import { OK } from "./replies.ts";
import { until } from "./sandbox.ts";

export const linesOf = (box, path) => (box.read(path) ?? "").split("\n").filter(Boolean);

/** The conversation of each step that `AGENT` took, as a letter: `aab` is two, and then another's. */
export function conversations(box) {
  const steps = linesOf(box, "steps");
  return steps.map((id) => "abcdefgh"[[...new Set(steps)].indexOf(id)]).join("");
}

export function meetLimit(box, claude = AGENT) {
  box.claude(claude, OK);
  box.write("limit", "");
}

export async function endLimit(box) {
  Deno.removeSync(box.path("limit"));
  await box.run(["--reset"]);
}

export const jobTitles = (box) => box.titles.filter((title) => !title.startsWith("circuit"));

/** Puts the sandbox's clock in a file. */
export function useClock(box) {
  let time = box.now;
  const file = box.now = box.write(`${box.home}/.claude/state/now`, `${time}`);
  const advance = (seconds) => box.write(file, `${time += seconds}`);
  return {
    advance,
    /** Moves on, and waits until the process `pid` has seen that and is asleep again. */
    async pass(seconds, pid) {
      advance(seconds);
      await until(() => Number(box.read(`${file}.${pid()}`)) > time);
    },
    /** Lets the seconds go by until `work` has ended, and gives its result. */
    async during(work) {
      const timer = setInterval(advance, 100, 1);
      return await work.finally(() => clearInterval(timer));
    },
  };
}
