// `--tasks`: one run of the command for each open item of a checklist.

import { raise } from "../../alert/outbox.ts";
import { now } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { warn } from "../../base/output.ts";
import { safeLine } from "../../base/redact.ts";
import { count, fingerprint } from "../../base/text.ts";
import { TASK } from "../../config/variables.ts";
import { isPaused, readJob } from "../../db/jobs.ts";
import { findRun } from "../../db/runs.ts";
import { isSpent, remainingBudget } from "../../gate/budget.ts";
import { askGate } from "../../gate/gate.ts";
import { keptLines } from "../../run/alerts.ts";
import { type Attempt, runWithRetry } from "../attempt.ts";
import { readLastWords } from "../last_words.ts";
import { quotaPolicyFor, starterOf } from "../policy.ts";
import { isOpen } from "../questions/ask_file.ts";
import { ASKING_TASK, lastAskedBy } from "../questions/questions.ts";
import type { RunningJob } from "../supervise.ts";
import { endAttempt } from "../worktree/attempts.ts";
import { failedChecksIn } from "./check_output.ts";
import { bringBackMovedTasks } from "./moved_tasks.ts";
import { changedTaskAlert, findAgain, shownTitle, type Task, TaskList } from "./task_list.ts";
import { askAboutFailures, askAboutLastWords, closeSettledQuestions } from "./task_questions.ts";
import { type NextTry, TASK_LENGTH, textFor } from "./task_text.ts";

export async function runTasks(run: RunningJob, path: string): Promise<Work> {
  const list = await TaskList.open(run.settings, path, run.options.askFile);
  list.warnOfHiddenItems();
  const failedChecks = failedChecksIn(run.options.check ? run.runs : []);
  const pass: Pass = { tried: [], waiting: 0, failedChecks };
  try {
    await bringBackMovedTasks(run, list);
    if (await closeSettledQuestions(run, list)) oweThen(run);
    await list.tickFinishedParents();
    for (const task of await inOrder(run, list.openTasks())) {
      if (await take(run, list, task, pass) === "stop") break;
    }
    if (pass.waiting > 0) {
      const note = `${count(pass.waiting, "task")} left open until you answer`;
      run.log.note(note);
      warn(`job ${run.options.label}: ${note}; see claude-quota-guard answer`);
    }
    pass.isThenOwed = readJob(run.settings, run.options.label).then_owed;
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

/** This run may not come to its --then, and the list may have no task left by the next one. */
function oweThen({ options, save }: RunningJob): void {
  if (options.then) save((job) => ({ ...job, then_owed: true }));
}

/** The task that a parked run was at goes first, since any other call would end its conversation. */
async function inOrder({ settings, parked }: RunningJob, tasks: Task[]): Promise<Task[]> {
  const key = parked && findRun(settings, parked.id)?.live?.task;
  const index = key ? (await keysOf(tasks)).indexOf(key) : -1;
  return index < 0 ? tasks : [tasks[index], ...tasks.toSpliced(index, 1)];
}

/** A circuit is left for the task's calls to meet, and to wait out. */
async function whyNoFurtherTask(running: RunningJob): Promise<string | undefined> {
  const { settings, options, run, runs } = running;
  const [job, policy] = [readJob(settings, options.label), quotaPolicyFor(options, runs)];
  if (isPaused(job, now())) return "paused";
  if (isSpent(remainingBudget(run.read(), options.budget ?? Infinity))) return "budget";
  const { blocker } = policy ? await askGate(settings, starterOf(running, job), policy) : {};
  return blocker?.circuit ? undefined : blocker?.reason;
}

/** Runs one task if it is still to be done, ticks it if it then is, and notes that in `pass`. */
async function take(
  run: RunningJob,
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
  if (tried.length > 0) pass.heldBack = await whyNoFurtherTask(run);
  if (pass.heldBack) return "stop";

  const afterFailure = tried.some(({ attempt }) => attempt.result === "failed");
  const key = await fingerprint(task.name);
  run.run.send({ type: "task", key, afterFailure });
  const id = await list.idOf(item);
  const lastAsked = lastAskedBy(run.settings, id);
  const next = { item, asked: earlier, failedCheck: pass.failedChecks.get(key) };
  const ran = await runItem(run, list, next, key);
  // An answer may have come before the command ended, too late for it to have acted on.
  const later = await list.entriesFor(item);
  const hasAsked = later.length > earlier.length || later.some(isOpen) ||
    lastAskedBy(run.settings, id) > lastAsked;
  const told = textFor({ item, asked: earlier }) ?? item.text;
  const lastWords = hasAsked ? undefined : await readLastWords(run, told, ran.lastCall);
  const saysNotDone = lastWords?.say === "not-done";
  const asked = hasAsked || saysNotDone;
  const unfinished = asked ? "waits for an answer" : undefined;
  const attempt = await endAttempt(run, ran, { title: shownTitle(item.text), unfinished });
  if (saysNotDone) {
    await askAboutLastWords(run, list, { item, attempt, lastWords: lastWords.quote });
  }
  tried.push({ task, text: item.text, attempt, asked });

  const { open, ticked } = list.itemsOf(task);
  // If the command has ticked or removed its own item, what still goes by its name is another.
  const isUntouched = open.length >= before.open.length && ticked <= before.ticked;
  const hasTickedItself = open.length < before.open.length && ticked > before.ticked;
  const isDisproved = saysNotDone || (attempt.result === "failed" && !run.stop.aborted);
  if (hasTickedItself && isDisproved) await list.reopen(item);
  if (asked) pass.waiting++;
  else if (attempt.result === "ok") {
    oweThen(run);
    if (isUntouched && !await list.tick(item)) {
      pass.changed = true;
      raise(run.settings, changedTaskAlert(run.options.label, list.path, item));
    }
    await list.tickFinishedParents();
  }
  const stopped = run.stop.aborted && attempt.result !== "ok";
  if (run.run.read().live?.unsafe) return "stop";
  if (stopped || attempt.result === "deferred" || attempt.leftovers.length > 0) return "stop";
}

async function runItem(
  run: RunningJob,
  list: TaskList,
  next: NextTry,
  taskKey: string,
): Promise<Attempt> {
  const title = shownTitle(next.item.text);
  run.log.note(`task: ${title}`);
  const text = textFor(next);
  if (text === undefined) {
    const cause = `it is over the limit of ${TASK_LENGTH} characters; shorten it`;
    warn(`Cannot run the task "${safeLine(title, 40)}": ${cause}`);
    return ownFailure(cause, 2);
  }
  const asker = `${await list.idOf(next.item)} ${title}`;
  return await runWithRetry(run, { env: { [TASK]: text, [ASKING_TASK]: asker }, taskKey });
}

export interface Work extends Attempt {
  tasks?: number;
  blameless?: boolean;
  /** Some work succeeded. An `ok` run that had to leave tasks for later does not count. */
  progressed: boolean;
  /** It is ok, but its list has tasks that wait or are left for later. */
  hasTasksLeft?: boolean;
  /** With --worktree: why its job must be held. */
  hold?: string;
  /** The skip reason for which the rest of the list was left. */
  heldBack?: string;
}

interface Tried {
  task: Task;
  /** The item's own text when it ran. */
  text: string;
  attempt: Attempt;
  /** It put a question to a person, or its last words have become one. */
  asked: boolean;
}

interface Pass {
  tried: Tried[];
  /** How many tasks wait for an answer. */
  waiting: number;
  /** The output of each task's check that failed at its last try, by the task's key. */
  failedChecks: Map<string, string>;
  /** A task was done, or dealt with by the person, and no --then has followed it. */
  isThenOwed?: boolean;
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
function ownFailure(cause: string, code: number): Attempt {
  return { ...NOTHING_WRONG, result: "failed", cause, exit: { code, signal: null } };
}

function sumUp(
  { tried, waiting, isThenOwed = false, changed, heldBack }: Pass,
  stopped: boolean,
): Work {
  const attempts = tried.map(({ attempt }) => attempt);
  const progressed = attempts.some(({ result }) => result === "ok");
  const shared = { tasks: tried.length, progressed, heldBack };
  const bad = attempts.filter(({ result }) => result !== "ok");
  const last = bad.at(-1);
  if (!last) {
    const isWhole = waiting === 0 && !changed && !heldBack;
    return {
      ...attempts.at(-1) ?? NOTHING_WRONG,
      ...shared,
      progressed: (progressed || isThenOwed) && isWhole,
      hasTasksLeft: !isWhole,
    };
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
function itemFailures({ tried }: Pass, work: Work, stopped: boolean): Tried[] {
  if (!work.blameless && !work.progressed) return [];
  return tried.slice(0, stopped ? -1 : undefined)
    .filter(({ attempt, asked }) => attempt.result === "failed" && !attempt.transient && !asked);
}

function keysOf(tasks: Task[]): Promise<string[]> {
  return Promise.all(tasks.map(({ name }) => fingerprint(name)));
}

/** Counts failures against their items, and hands to a person each that has failed too often. */
async function blame(run: RunningJob, list: TaskList, failed: Tried[]): Promise<void> {
  const stillOpen = new Set(await keysOf(list.openTasks()));
  const keys = await keysOf(failed.map(({ task }) => task));
  const { task_failures } = run.save((job) => {
    const kept = Object.entries(job.task_failures).filter(([key]) => stillOpen.has(key));
    const counted = keys.map((key) => [key, (job.task_failures[key] ?? 0) + 1]);
    return { ...job, task_failures: Object.fromEntries([...kept, ...counted]) };
  });

  const { degradeAfter, label } = run.options;
  for (const [index, { task, text, attempt }] of failed.entries()) {
    const failures = task_failures[keys[index]];
    const item = findAgain(list.itemsOf(task).open, text);
    if (item && degradeAfter > 0 && failures >= degradeAfter) {
      await askAboutFailures(run, list, { item, failures, attempt });
      // After its answer, it has as many tries again.
      run.save((job) => {
        const { [keys[index]]: _asked, ...others } = job.task_failures;
        return { ...job, task_failures: others };
      });
    } else if (degradeAfter === 0 && failures === 1) {
      // An item that never comes to wait would otherwise fail for ever untold.
      raise(run.settings, {
        headline: `${label} cannot do a task: ${shownTitle(text)}`,
        needsYou: true,
        title: `job ${label}: a task needs you`,
        lines: [
          `The task "${shownTitle(text)}" has failed (${attempt.cause}). The other tasks go on.`,
          ...keptLines({ kept: attempt.kept ? [attempt.kept] : [] }),
          `Next: mend it in ${list.path}.`,
        ],
        quote: attempt.output,
      });
    }
  }
}
