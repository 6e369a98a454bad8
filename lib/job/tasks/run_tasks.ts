// `--tasks`: one run of the command for each open item of a checklist.

import { raise } from "../../alert/outbox.ts";
import { messageOf } from "../../base/errors.ts";
import { warn } from "../../base/output.ts";
import { safeLine } from "../../base/redact.ts";
import { count } from "../../base/text.ts";
import { type AskEntry, isOpen } from "../questions/ask_file.ts";
import { ASKING_TASK, lastAskedBy } from "../questions/questions.ts";
import { type Attempt, runWithRetry } from "../run/attempt.ts";
import type { RunContext } from "../run/context.ts";
import { blame } from "./blame.ts";
import type { Item } from "./checklist.ts";
import { itemFailures, ownFailure, type Pass, sumUp, type Work } from "./sum_up.ts";
import { changedTaskAlert, type Task, TaskList, textFor, titleOf } from "./task_list.ts";

export type { Work };

/** A variable's value cannot be much longer on Linux. */
const TASK_LENGTH = 32_000;

export async function runTasks(run: RunContext, path: string): Promise<Work> {
  const list = await TaskList.open(run.settings, path, run.options.askFile);
  list.warnOfHiddenItems();
  const pass: Pass = { tried: [], waiting: 0 };
  try {
    await list.tickFinishedParents();
    for (const task of list.openTasks()) {
      if (await take(run, list, task, pass) === "stop") break;
    }
    if (pass.waiting > 0) {
      const note = `${count(pass.waiting, "task")} left open until you answer`;
      run.log.note(note);
      warn(`job ${run.options.label}: ${note}; see claude-quota-guard answer`);
    }
    const work = sumUp(pass, run.stop.aborted);
    await blame(run, list, itemFailures(pass, work, run.stop.aborted));
    return work;
  } catch (error) {
    // Going on without ticking would do the same work again at every firing.
    const { result, exit, cause } = ownFailure(`cannot go on with ${path}: ${messageOf(error)}`, 1);
    warn(cause!);
    return { ...sumUp(pass, false), result, exit, cause, blameless: false };
  }
}

/** Runs one task if it is still to be done, ticks it if it then is, and notes that in `pass`. */
async function take(
  run: RunContext,
  list: TaskList,
  task: Task,
  pass: Pass,
): Promise<"stop" | undefined> {
  const { tried } = pass;
  // It may have just failed under its twin, or someone may have ticked or removed it.
  if (tried.some((it) => it.task.name === task.name && it.attempt.result !== "ok")) return;
  const before = list.itemsOf(task);
  const [item] = before.open;
  if (!item) return;
  const earlier = await list.entriesFor(item);
  if (earlier.some(isOpen)) return void pass.waiting++;
  if (tried.length > 0) pass.heldBack = (await run.obstacle?.())?.reason;
  if (pass.heldBack) return "stop";

  const id = await list.idOf(item);
  const lastAsked = lastAskedBy(run.settings, id);
  const attempt = await runItem(run, list, item, earlier);
  const entry = { task, text: item.text, attempt, asked: false };
  tried.push(entry);
  // An answer may have come before the command ended, too late for it to have acted on.
  const later = await list.entriesFor(item);
  entry.asked = later.length > earlier.length || later.some(isOpen) ||
    lastAskedBy(run.settings, id) > lastAsked;
  const { open, ticked } = list.itemsOf(task);
  // If the command has ticked or removed its own item, what still goes by its name is another.
  const isUntouched = open.length >= before.open.length && ticked <= before.ticked;
  if (entry.asked) pass.waiting++;
  else if (attempt.result === "ok") {
    if (isUntouched && !await list.tick(item)) {
      pass.changed = true;
      await raise(run.settings, changedTaskAlert(run.options.label, list.path, item));
    }
    await list.tickFinishedParents();
  }
  const stopped = run.stop.aborted && attempt.result !== "ok";
  if (stopped || attempt.result === "deferred" || attempt.leftovers.length > 0) return "stop";
}

async function runItem(
  run: RunContext,
  list: TaskList,
  item: Item,
  asked: AskEntry[],
): Promise<Attempt> {
  const title = safeLine(titleOf(item.text), 200);
  run.log.note(`task: ${title}`);
  const text = textFor(item, asked);
  if (text.length > TASK_LENGTH) {
    const cause = `it is over the limit of ${TASK_LENGTH} characters; shorten it`;
    warn(`Cannot run the task "${safeLine(title, 40)}": ${cause}`);
    return ownFailure(cause, 2);
  }
  const asker = `${await list.idOf(item)} ${title}`;
  return await runWithRetry(run, { CLAUDE_GUARD_TASK: text, [ASKING_TASK]: asker });
}
