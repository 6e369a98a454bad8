// What the tasks of one run come to, and whose fault a failure is. Pure.

import { count } from "../../base/text.ts";
import { type Attempt, totalCost } from "../run/attempt.ts";
import type { Task } from "./task_list.ts";

export interface Work extends Attempt {
  tasks?: number;
  blameless?: boolean;
  /** Some work succeeded. An `ok` run that had to leave tasks for later does not count. */
  progressed: boolean;
  /** The skip reason for which the rest of the list was left. */
  heldBack?: string;
}

export interface Tried {
  task: Task;
  /** The item's own text when it ran. */
  text: string;
  attempt: Attempt;
  /** It put a question to a person. */
  asked: boolean;
}

export interface Pass {
  tried: Tried[];
  /** How many tasks wait for an answer. */
  waiting: number;
  /** A task stays open because its text changed while it ran. */
  changed?: boolean;
  heldBack?: string;
}

const NOTHING_WRONG: Attempt = {
  result: "ok",
  exit: { code: 0, signal: null },
  transient: false,
  leftovers: [],
  output: "",
};

/** An attempt that failed for a reason of ours, with no command to show for it. */
export function ownFailure(cause: string, code: number): Attempt {
  return { ...NOTHING_WRONG, result: "failed", cause, exit: { code, signal: null } };
}

export function sumUp({ tried, waiting, changed, heldBack }: Pass, stopped: boolean): Work {
  const attempts = tried.map(({ attempt }) => attempt);
  const progressed = attempts.some(({ result }) => result === "ok");
  const shared = { cost: totalCost(attempts), tasks: tried.length, progressed, heldBack };
  const bad = attempts.filter(({ result }) => result !== "ok");
  const last = bad.at(-1);
  if (!last) {
    const isWhole = waiting === 0 && !changed && !heldBack;
    return { ...attempts.at(-1) ?? NOTHING_WRONG, ...shared, progressed: progressed && isWhole };
  }

  const own = bad.filter(({ transient }) => !transient);
  if (last.result === "deferred" || own.length === 0) {
    return { ...last, ...shared, result: "deferred" };
  }
  return {
    ...last,
    ...shared,
    cause: `${bad.length} of ${count(tried.length, "task")} failed; the last: ${last.cause}`,
    blameless: !stopped && (progressed || own.length < 2),
  };
}

/** The failures that are an item's own: not the job's, an outage, a question or our being stopped. */
export function itemFailures({ tried }: Pass, work: Work, stopped: boolean): Tried[] {
  if (!work.blameless && !work.progressed) return [];
  return tried.slice(0, stopped ? -1 : undefined)
    .filter(({ attempt, asked }) => attempt.result === "failed" && !attempt.transient && !asked);
}
