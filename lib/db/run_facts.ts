// What can be read off a run. Pure.

import { isInWorktree } from "../worktree/worktree.ts";
import { isPaused } from "./jobs.ts";
import {
  type Blocker,
  type Checkpoint,
  EARLIER_RUN,
  type Job,
  type OpenCall,
  REPO_BUSY,
  type Run,
  type UnfinishedRun,
  type Wait,
  type WaitCause,
} from "./schema.ts";

const WAITS_KEPT = 50;
const CAUSES_KEPT = 8;

export function openCalls({ live }: Run, ...states: OpenCall["state"][]): OpenCall[] {
  return Object.values(live?.calls ?? {}).filter(({ state }) => states.includes(state));
}

export function checkpointsOf({ live }: Run): Checkpoint[] {
  return Object.values(live?.calls ?? {}).flatMap(({ checkpoint }) => checkpoint ?? []);
}

/** The wait that is under way, if the run is waiting or parked. */
export function waitOf(run: Run | undefined): Wait | undefined {
  return run?.state === "waiting" || run?.state === "parked" ? run.wait : undefined;
}

/** When it stops waiting: `--catch-up` bounds only the start. */
export function deadlineOf({ began_at, live: { deadlines } }: UnfinishedRun): number {
  return began_at === undefined ? deadlines.start_by : deadlines.give_up_at;
}

export function secondsWaited(run: Run, now: number): number {
  const wait = waitOf(run);
  return (run.waited ?? 0) + (wait ? Math.max(0, now - wait.since) : 0);
}

/** Its waits since it began, with the one that is under way. */
export function waitsOf(run: Run, now: number): Run["waits"] {
  const wait = waitOf(run);
  if (run.began_at === undefined || !wait || wait.since >= now) return run.waits;
  return [...(run.waits ?? []).slice(1 - WAITS_KEPT), [wait.since, now]];
}

/** What it has waited for, now that it waits for `blocker`. */
export function causesWith({ waited_for = [] }: Run, blocker: Blocker): WaitCause[] {
  const { reason, incident } = blocker;
  const why = reason === REPO_BUSY || reason === EARLIER_RUN ? blocker.why : undefined;
  const others = waited_for.filter((cause) =>
    cause.reason !== reason || cause.incident !== incident
  );
  return [...others.slice(1 - CAUSES_KEPT), { reason, why, incident }];
}

/** Whether only --spare or --yield-at is in the way, though Claude works. */
export function isForQuota({ reason }: Blocker): boolean {
  return reason === "no-spare" || reason === "yield";
}

/** Whether starting its command again would repeat nothing, or --retry allows the repeat. */
export function isSafeToRestart({ began_at, live }: UnfinishedRun): boolean {
  if (began_at === undefined || live.command.retry) return true;
  // A task list would take a task that has failed once more.
  return live.command.one_call && !live.task_failed;
}

/** Whether its restart would do new work, where no same call vouches for its work tree. */
export function restartsAnew(run: UnfinishedRun): boolean {
  return run.live.command.retry || (isSafeToRestart(run) && checkpointsOf(run).length === 0);
}

/** Whether a one-off job has been given a new time since this run, which is then its next firing. */
export function isScheduledAnew({ id }: Run, job: Job | undefined): boolean {
  return job?.one_off !== undefined && job.one_off.after > id;
}

/** Whether `tick` will start a run's job again once Claude works, should the run be parked. */
export function willRestart(run: UnfinishedRun, job: Job | undefined, now: number): boolean {
  if (!job || job.hold || isPaused(job, now) || isScheduledAnew(run, job)) return false;
  if (run.state === "parked" && run.restart.stranded) return false;
  if (run.live.tree_change) return false;
  return run.live.command.scheduled && isSafeToRestart(run) && now <= deadlineOf(run);
}

/** In a job's worktree, a conversation would find its steps set aside, or have its next ones be. */
export function canContinueByHand({ conversation }: Pick<Checkpoint, "conversation">): boolean {
  return !isInWorktree(conversation.folder);
}
