// `--tasks`: one run of the command for each open item of a checklist.

import { raise } from "../../alert/outbox.ts";
import { now } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { statOf } from "../../base/files.ts";
import { warn } from "../../base/output.ts";
import { safeLine } from "../../base/redact.ts";
import { count, fingerprint } from "../../base/text.ts";
import { TASK } from "../../config/variables.ts";
import { isPaused, readJob } from "../../db/jobs.ts";
import { checkpointsOf } from "../../db/run_facts.ts";
import { findRun } from "../../db/runs.ts";
import { isSpent, remainingBudget } from "../../gate/budget.ts";
import { askGate } from "../../gate/gate.ts";
import { keptLines } from "../../run/alerts.ts";
import { logsIn } from "../../run/old_logs.ts";
import { type Attempt, runWithRetry } from "../attempts/attempt.ts";
import { readLastWords } from "../attempts/last_words.ts";
import type { RunningJob } from "../attempts/supervise.ts";
import { quotaPolicyFor, starterOf } from "../policy.ts";
import { isOpen } from "../questions/ask_file.ts";
import { ASKING_TASK, lastAskedBy } from "../questions/questions.ts";
import { endAttempt } from "../worktree/attempts.ts";
import { failedChecksIn } from "./check_output.ts";
import { bringBackMovedTasks } from "./moved_tasks.ts";
import { changedTaskAlert, findAgain, shownTitle, type Task, TaskList } from "./task_list.ts";
import { askAboutFailures, askAboutLastWords, closeNeedlessQuestions } from "./task_questions.ts";
import { type NextTry, TASK_LENGTH, textFor } from "./task_text.ts";

export async function runTasks(job: RunningJob, path: string): Promise<Work> {
  const list = await TaskList.open(job.settings, path, job.options.askFile);
  list.warnOfHiddenItems();
  const failedChecks = failedChecksIn(job.options.check ? logsIn(job.files.logs) : []);
  const pass: Pass = { tried: [], waiting: 0, failedChecks };
  try {
    await bringBackMovedTasks(job, list);
    if (await closeNeedlessQuestions(job, list)) oweThen(job);
    await reopenCutTask(job, list);
    await list.tickFinishedParents();
    for (const task of await inOrder(job, list.openTasks())) {
      if (await take(job, list, task, pass) === "stop") break;
    }
    if (pass.waiting > 0) {
      const note = `${count(pass.waiting, "task")} left open until you answer`;
      job.log.note(note);
      warn(`job ${job.options.label}: ${note}; see claude-quota-guard answer`);
    }
    pass.isThenOwed = readJob(job.settings, job.options.label).then_owed;
    const work = sumUp(pass, job.stop.aborted);
    await countFailures(job, list, itemFailures(pass, work, job.stop.aborted));
    return work;
  } catch (error) {
    // Going on without ticking would do the same work again at every firing.
    const cause = `cannot go on with ${path}: ${messageOf(error)}`;
    warn(cause);
    const { result, exit } = ownFailure(cause, 1);
    return { ...sumUp(pass, false), result, exit, cause, blameless: false };
  }
}

/** This run may not come to its --then, and the list may have no task left by the next one. */
function oweThen({ options, save }: RunningJob): void {
  if (options.then) save((stored) => ({ ...stored, then_owed: true }));
}

/**
 * An agent may tick its task before a limit cuts it short, and it must still be continued and
 * checked. A tick that may have been made since the cut is the person's, and stands.
 */
async function reopenCutTask({ settings, parked }: RunningJob, list: TaskList): Promise<void> {
  const run = parked && findRun(settings, parked.id);
  const key = run?.live?.task;
  if (!key || (await keysOf(list.openTasks())).includes(key)) return;
  const savedAt = Number(statOf(list.path)?.mtime);
  const isSavedBeforeCut = checkpointsOf(run).some(({ transcript, size }) => {
    const file = statOf(transcript);
    return file?.size === size && savedAt <= Number(file.mtime);
  });
  const item = isSavedBeforeCut && await list.tickedItemWith(key);
  if (item) await list.reopen(item);
}

/** The task that a parked run was at goes first, since any other call would end its conversation. */
async function inOrder({ settings, parked }: RunningJob, tasks: Task[]): Promise<Task[]> {
  const key = parked && findRun(settings, parked.id)?.live?.task;
  const index = key ? (await keysOf(tasks)).indexOf(key) : -1;
  return index < 0 ? tasks : [tasks[index], ...tasks.toSpliced(index, 1)];
}

/** An open circuit is no such reason: the task's own calls meet that, and can wait it out. */
async function whyNoFurtherTask(running: RunningJob): Promise<string | undefined> {
  const { settings, options, run, runs } = running;
  const job = readJob(settings, options.label);
  const policy = quotaPolicyFor(options, runs);
  if (isPaused(job, now())) return "paused";
  if (isSpent(remainingBudget(run.read(), options.budget ?? Infinity))) return "budget";
  const { blocker } = policy ? await askGate(settings, starterOf(running, job), policy) : {};
  return blocker?.circuit ? undefined : blocker?.reason;
}

/** Runs an item's command, and finds out whether that has ended in a question for a person. */
async function tryItem(
  job: RunningJob,
  list: TaskList,
  next: NextTry,
  key: string,
): Promise<{ attempt: Attempt; asked: boolean; saysNotDone: boolean }> {
  const { item, asked: earlier } = next;
  const id = await list.idOf(item);
  const lastAsked = lastAskedBy(job.settings, id);
  const ran = await runItem(job, list, next, key);
  // A question counts even if it is answered already, since the command may not have seen that.
  const later = await list.entriesFor(item);
  const hasAsked = later.length > earlier.length || later.some(isOpen) ||
    lastAskedBy(job.settings, id) > lastAsked;
  const taskText = textFor({ item, asked: earlier }) ?? item.text;
  const lastWords = hasAsked ? undefined : await readLastWords(job, taskText, ran.lastCall);
  const saysNotDone = lastWords?.say === "not-done";
  const asked = hasAsked || saysNotDone;
  const unfinished = asked ? "waits for an answer" : undefined;
  const attempt = await endAttempt(job, ran, { title: shownTitle(item.text), unfinished });
  if (saysNotDone) {
    await askAboutLastWords(job, list, { item, attempt, lastWords: lastWords.quote });
  }
  return { attempt, asked, saysNotDone };
}

/** Runs one task if it is still to be done, ticks it if it then is, and notes that in `pass`. */
async function take(
  job: RunningJob,
  list: TaskList,
  task: Task,
  pass: Pass,
): Promise<"stop" | undefined> {
  const { tried } = pass;
  // An item of the same name may have just failed, or someone may have ticked or removed this one.
  if (tried.some((it) => it.task.name === task.name && it.attempt.result !== "ok")) return;
  const before = list.itemsOf(task);
  const [item] = before.open;
  if (!item) return;
  const earlier = await list.entriesFor(item);
  if (earlier.some(isOpen)) {
    pass.waiting++;
    return;
  }
  if (tried.length > 0) pass.heldBack = await whyNoFurtherTask(job);
  if (pass.heldBack) return "stop";

  const afterFailure = tried.some(({ attempt }) => attempt.result === "failed");
  const key = await fingerprint(task.name);
  job.run.send({ type: "task", key, afterFailure });
  const next = { item, asked: earlier, failedCheck: pass.failedChecks.get(key) };
  const { attempt, asked, saysNotDone } = await tryItem(job, list, next, key);
  tried.push({ task, text: item.text, attempt, asked });

  const { open, ticked } = list.itemsOf(task);
  // If the command has ticked or removed its own item, an open item of that name is another task.
  const isUntouched = open.length >= before.open.length && ticked <= before.ticked;
  const hasTickedItself = open.length < before.open.length && ticked > before.ticked;
  const isDisproved = saysNotDone || (attempt.result !== "ok" && !job.stop.aborted);
  if (hasTickedItself && isDisproved) await list.reopen(item);
  if (asked) {
    pass.waiting++;
  } else if (attempt.result === "ok") {
    oweThen(job);
    if (isUntouched && !await list.tick(item)) {
      pass.changed = true;
      raise(job.settings, changedTaskAlert(job.options.label, list.path, item));
    }
    await list.tickFinishedParents();
  }
  const stopped = job.stop.aborted && attempt.result !== "ok";
  if (job.run.read().live?.unsafe) return "stop";
  if (stopped || attempt.result === "deferred" || attempt.leftovers.length > 0) return "stop";
}

async function runItem(
  job: RunningJob,
  list: TaskList,
  next: NextTry,
  taskKey: string,
): Promise<Attempt> {
  const title = shownTitle(next.item.text);
  job.log.note(`task: ${title}`);
  const text = textFor(next);
  if (text === undefined) {
    const cause = `it is over the limit of ${TASK_LENGTH} characters; shorten it`;
    warn(`Cannot run the task "${safeLine(title, 40)}": ${cause}`);
    return ownFailure(cause, 2);
  }
  const asker = `${await list.idOf(next.item)} ${title}`;
  return await runWithRetry(job, { env: { [TASK]: text, [ASKING_TASK]: asker }, taskKey });
}

/** What all the attempts of a run have come to. */
export interface Work extends Attempt {
  /** How many tasks were run, with --tasks. */
  tasks?: number;
  /** It has failed through single tasks, which does not count against the job. */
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

/** How far one run has come through its list. */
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
async function countFailures(job: RunningJob, list: TaskList, failed: Tried[]): Promise<void> {
  const stillOpen = new Set(await keysOf(list.openTasks()));
  const keys = await keysOf(failed.map(({ task }) => task));
  const { task_failures } = job.save((stored) => {
    const kept = Object.entries(stored.task_failures).filter(([key]) => stillOpen.has(key));
    const counted = keys.map((key) => [key, (stored.task_failures[key] ?? 0) + 1]);
    return { ...stored, task_failures: Object.fromEntries([...kept, ...counted]) };
  });

  const { degradeAfter, label } = job.options;
  for (const [index, { task, text, attempt }] of failed.entries()) {
    const failures = task_failures[keys[index]];
    const item = findAgain(list.itemsOf(task).open, text);
    if (item && degradeAfter > 0 && failures >= degradeAfter) {
      await askAboutFailures(job, list, { item, failures, attempt });
      // Its count starts again, so that after the answer it has as many tries as before.
      job.save((stored) => {
        const { [keys[index]]: _asked, ...others } = stored.task_failures;
        return { ...stored, task_failures: others };
      });
    } else if (degradeAfter === 0 && failures === 1) {
      // With --degrade-after 0 no question is ever asked, so the first failure is alerted.
      raise(job.settings, {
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
