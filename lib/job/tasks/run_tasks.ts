// `--tasks`: one run of the command for each open item of a checklist.

import { raise } from "../../alert/outbox.ts";
import { messageOf } from "../../base/errors.ts";
import { warn } from "../../base/output.ts";
import { count, fingerprint, keepStart } from "../../base/text.ts";
import { ask } from "./ask.ts";
import { type Attempt, runWithRetry, totalCost } from "../attempt.ts";
import type { RunContext } from "../run_context.ts";
import { type Item, openItems, parseChecklist, removeItem, tickItem } from "./checklist.ts";
import { type Edit, editOpenItem, readChecklist } from "./checklist_file.ts";

/** A variable's value cannot be much longer on Linux. */
const TASK_LENGTH = 32_000;

export interface Work extends Omit<Attempt, "transient" | "output"> {
  tasks?: number;
  blameless?: boolean;
  progressed: boolean;
}

/** An open item, and how to know it again after the file has been edited. */
interface Task {
  /** Its first line if no other has that, so that notes may be added under it; else all its text. */
  name: string;
  matches(item: Item): boolean;
}

type Tried = Attempt & Task & Pick<Item, "text">;

function titleOf({ text }: Pick<Item, "text">): string {
  return text.split("\n", 1)[0];
}

function openTasks(path: string): Task[] {
  const items = openItems(readChecklist(path));
  const byTitle = Map.groupBy(items, titleOf);
  return items.map((item) => {
    const nameOf = byTitle.get(titleOf(item))!.length === 1 ? titleOf : ({ text }: Item) => text;
    return { name: nameOf(item), matches: (other) => nameOf(other) === nameOf(item) };
  });
}

/** The items that go by a task's name now. */
function itemsOf(path: string, { matches }: Task): { open: Item[]; ticked: number } {
  const all = parseChecklist(readChecklist(path)).items.filter(matches);
  const open = all.filter(({ done }) => !done);
  return { open, ticked: all.length - open.length };
}

/** The item that ran with this text, though it may have gained a note, or a namesake above it. */
function findAgain(items: Item[], ran: string): Item | undefined {
  return items.find(({ text }) => text === ran) ??
    items.find(({ text }) => text.startsWith(ran)) ?? items[0];
}

function editItem(run: RunContext, path: string, item: Item, edit: Edit["edit"]): Promise<void> {
  return editOpenItem(run.settings, path, { matches: ({ text }) => text === item.text, edit });
}

export async function runTasks(run: RunContext, path: string): Promise<Work> {
  const { unclosedAt } = parseChecklist(readChecklist(path));
  if (unclosedAt) {
    warn(`The code block or comment at ${path}:${unclosedAt} never ends, so no item after it runs`);
  }
  const tried: Tried[] = [];
  try {
    for (const task of openTasks(path)) {
      // It may have just failed under its twin, or someone may have ticked or removed it.
      if (tried.some(({ name, result }) => name === task.name && result !== "ok")) continue;
      const before = itemsOf(path, task);
      const [item] = before.open;
      if (!item) continue;
      const attempt = await runTask(run, item);
      tried.push({ ...attempt, ...task, text: item.text });
      const { open, ticked } = itemsOf(path, task);
      // If the command has ticked or removed its own item, what still goes by its name is another.
      if (attempt.result === "ok" && open.length >= before.open.length && ticked <= before.ticked) {
        await editItem(run, path, findAgain(open, item.text)!, tickItem);
      }
      const stopped = run.stop.aborted && attempt.result !== "ok";
      if (stopped || attempt.result === "deferred" || attempt.leftovers.length > 0) break;
    }
    const work = sumUp(tried, run.stop.aborted);
    await blame(run, path, work.blameless || work.progressed ? itemFailures(tried, run) : []);
    return work;
  } catch (error) {
    // Going on without ticking would do the same work again at every firing.
    const cause = `cannot go on with ${path}: ${messageOf(error)}`;
    warn(cause);
    const exit = { code: 1, signal: null };
    return { ...sumUp(tried, false), result: "failed", blameless: false, cause, exit };
  }
}

async function runTask(run: RunContext, item: Item): Promise<Attempt> {
  run.log.note(`task: ${keepStart(titleOf(item), 200)}`);
  if (item.text.length <= TASK_LENGTH) {
    return await runWithRetry(run, { CLAUDE_GUARD_TASK: item.text });
  }
  const cause = `it is over the limit of ${TASK_LENGTH} characters; shorten it`;
  warn(`Cannot run the task "${keepStart(item.text, 40)}": ${cause}`);
  const exit = { code: 2, signal: null };
  return { result: "failed", exit, cause, transient: false, leftovers: [], output: "" };
}

/** The failures that may be an item's own: not an outage, and not our being stopped. */
function itemFailures(tried: Tried[], run: RunContext): Tried[] {
  return tried.slice(0, run.stop.aborted ? -1 : undefined)
    .filter(({ result, transient }) => result === "failed" && !transient);
}

function sumUp(tried: Tried[], stopped: boolean): Work {
  const progressed = tried.some(({ result }) => result === "ok");
  const shared = { cost: totalCost(tried), tasks: tried.length, progressed };
  const bad = tried.filter(({ result }) => result !== "ok");
  const last = bad.at(-1);
  if (!last) return { ...shared, result: "ok", exit: { code: 0, signal: null }, leftovers: [] };

  const { exit, circuit, leftovers, cause } = last;
  const own = bad.filter(({ transient }) => !transient);
  if (last.result === "deferred" || own.length === 0) {
    return { ...shared, result: "deferred", exit, circuit, leftovers, cause };
  }
  return {
    ...shared,
    result: "failed",
    exit,
    leftovers,
    cause: `${bad.length} of ${count(tried.length, "task")} failed; the last: ${cause}`,
    blameless: !stopped && (progressed || own.length < 2),
  };
}

/** Counts failures against their items, and hands to a person each that has failed too often. */
async function blame(run: RunContext, path: string, failed: Tried[]): Promise<void> {
  const keysOf = (tasks: Task[]): Promise<string[]> =>
    Promise.all(tasks.map(({ name }) => fingerprint(name)));
  const [stillOpen, keys] = [new Set(await keysOf(openTasks(path))), await keysOf(failed)];
  const { task_failures } = await run.save((job) => {
    const kept = Object.entries(job.task_failures).filter(([key]) => stillOpen.has(key));
    const counted = keys.map((key) => [key, (job.task_failures[key] ?? 0) + 1]);
    return { ...job, task_failures: Object.fromEntries([...kept, ...counted]) };
  });

  const { degradeAfter } = run.options;
  for (const [index, task] of failed.entries()) {
    const failures = task_failures[keys[index]];
    const why = `failed ${count(failures, "time")} (${task.cause})`;
    const movedTo = degradeAfter > 0 && failures >= degradeAfter &&
      await move(run, path, task, why);
    if (movedTo) {
      await run.save((job) => (delete job.task_failures[keys[index]], job));
    }
    // An item that is never to be moved would otherwise fail for ever untold.
    if (!movedTo && !(degradeAfter === 0 && failures === 1)) continue;
    await raise(run.settings, {
      title: `job ${run.options.label}: a task needs you`,
      lines: [
        `Task: ${titleOf(task)}`,
        `It ${why}${movedTo ? `, and has been moved to ${movedTo}` : ""}. The other tasks go on.`,
        movedTo ? `Next: put it back in ${path} once it can succeed.` : `Next: mend it in ${path}.`,
      ],
      quote: task.output,
    });
  }
}

/** Moves an item to ASK.md, and says where that is. It leaves the list only once it is there. */
async function move(
  run: RunContext,
  path: string,
  task: Tried,
  why: string,
): Promise<string | undefined> {
  const item = findAgain(itemsOf(path, task).open, task.text);
  if (!item) return undefined;
  const question = {
    job: run.options.label,
    text: `This task ${why}:`,
    moved: item.text,
    details: task.output,
  };
  const asked = await ask(run.settings, run.options.askFile, question);
  if (asked.path) await editItem(run, path, item, removeItem);
  return asked.path;
}
