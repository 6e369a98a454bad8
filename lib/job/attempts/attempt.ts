// An attempt: one start of the job's command, and then its check. A run makes one for each task, and
// one for a retry.

import { formatDuration, wait } from "../../base/clock.ts";
import { warn } from "../../base/output.ts";
import { openCalls } from "../../db/run_facts.ts";
import { leftoversSince, type Snapshot, takeSnapshot } from "../../git/leftovers.ts";
import type { Exit } from "../../process/signals.ts";
import { repoBefore } from "../half_applied.ts";
import { ourFiles } from "../options.ts";
import { beginAttempt, treeBeforeCheck } from "../worktree/set_aside.ts";
import { type LastCall, type LastWords, readLastWordsOfJob } from "./last_words.ts";
import { waitToRepeat } from "./repeat.ts";
import type { AttemptResult } from "./result.ts";
import { type AttemptInput, runCommand, runJobsCheck } from "./steps.ts";
import type { RunningJob } from "./supervise.ts";

export interface Attempt extends AttemptResult {
  exit: Exit;
  leftovers: string[];
  /** The last lines that it printed, redacted, if it did not succeed. */
  output: string;
  /** The call that its command ended with, if it succeeded. */
  lastCall?: LastCall;
  /** In a job without tasks, what that call's agent said of its work, if that has been read. */
  lastWords?: LastWords;
  /** With --worktree, the branch on which its work was set aside. */
  kept?: string;
  /** With --worktree, the tree of the files that its check was given. */
  checkedTree?: string;
}

/** The repository before the work began. A run that continues a parked one uses that one's snapshot. */
async function snapshotBefore(job: RunningJob, repo: string): Promise<Snapshot> {
  const { settings, options, parked, tally } = job;
  const stored = repoBefore(settings, options.label);
  const earlier = parked && tally.attempts === 1 && stored.read().snapshot;
  if (earlier) return earlier;
  const snapshot = await takeSnapshot(repo);
  const ours = ourFiles(settings, options);
  stored.update((kept) => Object.assign(kept, { snapshot, ours, ask_file: options.askFile }));
  return snapshot;
}

async function runOnce(job: RunningJob, input: AttemptInput, willRetry = false): Promise<Attempt> {
  const { settings, options, log, tally, run } = job;
  tally.attempts++;
  if (tally.attempts > 1) {
    run.send({ type: "attempt" });
    await beginAttempt(job);
  }
  const before = options.repo && await snapshotBefore(job, options.repo);
  const command = await runCommand(job, input.env, willRetry);
  const check = command.result.result === "ok" ? options.check : undefined;
  const checkedTree = check && await treeBeforeCheck(job);
  const { result, exit, mark } = check
    ? await runJobsCheck(job, check, { ...input, timeUsed: command.worked })
    : command;
  const isOk = result.result === "ok";
  // The work of a run that will be parked is not half applied yet.
  const [left] = openCalls(run.read(), "left");
  const parks = left && result.result === "deferred" && !run.read().live?.hold;
  const lastCall = isOk ? command.lastCall : undefined;
  return {
    ...result,
    exit,
    lastCall,
    checkedTree,
    // A task's last words are read later, and only if it has asked no question.
    lastWords: options.tasks ? undefined : await readLastWordsOfJob(job, lastCall),
    leftovers: before && !isOk && !parks
      ? await leftoversSince(before, ourFiles(settings, options))
      : [],
    output: isOk ? "" : log.lastWords(mark),
  };
}

/** Runs the command and, if it is safe to repeat and met a passing fault, once more. */
async function runPastFault(job: RunningJob, input: AttemptInput): Promise<Attempt> {
  const { retry, retryDelay, label } = job.options;
  const first = await runOnce(job, input, retry);
  if (!retry || !first.transient || first.leftovers.length > 0) return first;
  const note = `${first.cause}; trying once more in ${formatDuration(retryDelay)}`;
  warn(`job ${label}: ${note}`);
  job.log.note(note);
  await wait(retryDelay, job.stop);
  return await runOnce(job, input);
}

/** Runs the command and, if it is safe to repeat, again after a passing fault or an outage. */
export async function runWithRetry(
  job: RunningJob,
  input: AttemptInput = { env: {} },
): Promise<Attempt> {
  const first = await runPastFault(job, input);
  return await waitToRepeat(job, first) ? await runPastFault(job, input) : first;
}
