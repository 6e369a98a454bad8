// `--tasks`: one run of the command for each open item of a checklist.

import { raise } from "../alert/outbox.ts";
import { messageOf } from "../system/errors.ts";
import { count, fingerprint, keepStart } from "../system/text.ts";
import { ask } from "./ask.ts";
import { type Attempt, type RunContext, runWithRetry, totalCost } from "./attempt.ts";
import { type Item, openItems, removeItem, tickItem } from "./checklist.ts";
import { editOpenItem, readChecklist } from "./checklist_file.ts";

/** A variable's value cannot be much longer on Linux. */
const TASK_LENGTH = 32_000;

export interface Work extends Omit<Attempt, "transient" | "output"> {
  tasks?: number;
  blameless?: boolean;
  progressed: boolean;
}

interface Tried extends Attempt {
  text: string;
}

function openTasks(path: string): string[] {
  return openItems(readChecklist(path)).map(({ text }) => text);
}

export async function runTasks(run: RunContext, path: string): Promise<Work> {
  const tried: Tried[] = [];
  let fault: string | undefined;
  for (const text of openTasks(path)) {
    try {
      // Someone may have ticked or removed it since, or it may have just failed under its twin.
      const failedAlready = tried.some((task) => task.text === text && task.result !== "ok");
      if (failedAlready || !openTasks(path).includes(text)) continue;
      run.log.note(`task: ${text.split("\n")[0]}`);
      const task = { ...await runTask(run, text), text };
      tried.push(task);
      if (task.result === "ok") {
        await editOpenItem(run.settings, path, { matches: hasText(text), edit: tickItem });
      }
      if (task.result === "deferred" || task.leftovers.length > 0 || run.stop.aborted) break;
    } catch (error) {
      // Going on without ticking would do the same work again at every firing.
      fault = `cannot go on with ${path}: ${messageOf(error)}`;
      break;
    }
  }
  const work = sumUp(tried, run.stop.aborted);
  if (fault) return { ...work, result: "failed", blameless: false, cause: fault };
  await blame(run, path, work.blameless || work.progressed ? itemFailures(tried, run) : []);
  return work;
}

function runTask(run: RunContext, text: string): Promise<Attempt> {
  if (text.length <= TASK_LENGTH) return runWithRetry(run, { CLAUDE_GUARD_TASK: text });
  throw new Error(`an item is over the limit of ${TASK_LENGTH} characters; shorten it`);
}

function hasText(text: string): (item: Item) => boolean {
  return (item) => item.text === text;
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
  const { settings, options: { label, degradeAfter, askFile } } = run;
  const stillOpen = new Set(await Promise.all(openTasks(path).map(fingerprint)));
  const keys = await Promise.all(failed.map(({ text }) => fingerprint(text)));
  const counts = await run.files.store.update((job) => {
    const kept = Object.entries(job.task_failures).filter(([key]) => stillOpen.has(key));
    job.task_failures = Object.fromEntries(kept);
    return keys.map((key) => job.task_failures[key] = (job.task_failures[key] ?? 0) + 1);
  });

  for (const [index, { text, cause, output }] of failed.entries()) {
    if (degradeAfter === 0 || counts[index] < degradeAfter) continue;
    const [title, ...rest] = text.split("\n");
    const error = output.trimEnd().split("\n").slice(-10).join("\n");
    const why = `failed ${count(counts[index], "time")} (${cause})`;
    const asked = await ask(settings, askFile, {
      job: label,
      text: `This task ${why}: ${title}`,
      details: [...rest, error].join("\n"),
    });
    // It leaves the list only once it is safely in the other file.
    if (!asked.path) continue;
    await editOpenItem(settings, path, { matches: hasText(text), edit: removeItem });
    await run.files.store.update((job) => delete job.task_failures[keys[index]]);
    await raise(settings, {
      title: `job ${label}: a task needs you`,
      lines: [
        `Task: ${keepStart(title, 400)}`,
        `It ${why}, and has been moved to ${asked.path}. The other tasks go on.`,
        `Next: put it back in ${path} once it can succeed.`,
      ],
      quote: error,
    });
  }
}
