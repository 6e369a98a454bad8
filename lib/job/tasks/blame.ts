// Counts failures against their items, and hands to a person each that has failed too often.

import { raise } from "../../alert/outbox.ts";
import { safeLine } from "../../base/redact.ts";
import { count, fingerprint } from "../../base/text.ts";
import { MOVED } from "../questions/ask_file.ts";
import { ask } from "../questions/questions.ts";
import type { RunContext } from "../run/context.ts";
import type { Tried } from "./sum_up.ts";
import { findAgain, type Task, type TaskList, titleOf } from "./task_list.ts";

function keysOf(tasks: Task[]): Promise<string[]> {
  return Promise.all(tasks.map(({ name }) => fingerprint(name)));
}

export async function blame(run: RunContext, list: TaskList, failed: Tried[]): Promise<void> {
  const stillOpen = new Set(await keysOf(list.openTasks()));
  const keys = await keysOf(failed.map(({ task }) => task));
  const { task_failures } = await run.save((job) => {
    const kept = Object.entries(job.task_failures).filter(([key]) => stillOpen.has(key));
    const counted = keys.map((key) => [key, (job.task_failures[key] ?? 0) + 1]);
    return { ...job, task_failures: Object.fromEntries([...kept, ...counted]) };
  });

  const { degradeAfter, label } = run.options;
  for (const [index, tried] of failed.entries()) {
    const failures = task_failures[keys[index]];
    const how = `${count(failures, "time")} (${tried.attempt.cause})`;
    const movedTo = degradeAfter > 0 && failures >= degradeAfter &&
      await move(run, list, tried, how);
    if (movedTo) await run.save((job) => (delete job.task_failures[keys[index]], job));
    // An item that is never to be moved would otherwise fail for ever untold.
    if (!movedTo && !(degradeAfter === 0 && failures === 1)) continue;
    const moved = movedTo ? `, and has been moved to ${movedTo}` : "";
    await raise(run.settings, {
      title: `job ${label}: a task needs you`,
      lines: [
        `Task: ${titleOf(tried.text)}`,
        `It failed ${how}${moved}. The other tasks go on.`,
        movedTo
          ? `Next: put it back in ${list.path} once it can succeed.`
          : `Next: mend it in ${list.path}.`,
      ],
      quote: tried.attempt.output,
    });
  }
}

/** Moves an item to ASK.md, and says where that is. It leaves the list only once it is there. */
async function move(
  { settings, options }: RunContext,
  list: TaskList,
  { task, text, attempt }: Tried,
  how: string,
): Promise<string | undefined> {
  const item = findAgain(list.itemsOf(task).open, text);
  if (!item) return undefined;
  // Its parent would otherwise look finished.
  const parent = list.parentOf(item);
  const { path } = await ask(settings, options.askFile, {
    job: options.label,
    text: `${MOVED} ${how}:`,
    task: parent && { id: await list.idOf(parent), title: safeLine(titleOf(parent.text), 200) },
    moved: list.sourceOf(item),
    details: attempt.output,
  });
  if (path) await list.remove(item);
  return path;
}
