// A limit that a test turns on and off, and a clock that it moves.

import { cronCommand } from "../schedule/tools.ts";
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

/** Runs the sandbox's clock at 200 times its speed, for a guard that waits for its database. */
export function useFastClock(box) {
  let time = box.now;
  const file = box.now = box.write(`${box.root}/now`, `${time}`);
  const timer = setInterval(() => box.write(file, `${time += 5}`), 25);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** Starts a crontab's line in a group of its own, so that a signal ends it as a restart would. */
export function fireLine(box, crontab, { label = "", input = "" } = {}) {
  const line = crontab.split("\n").find((line) => line.includes(`--job ${label}`));
  const command = ["perl", "-e", "setpgrp; exec @ARGV", "sh", "-c", cronCommand(line)];
  const { pid, done } = box.launch(command, { cwd: box.home, input });
  return { done, kill: (signal) => Deno.kill(-pid, signal) };
}
