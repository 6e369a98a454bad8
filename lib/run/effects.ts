// What is done once an event has changed a run: its alerts, and tidying up after it.

import { noteNeed } from "../alert/needs.ts";
import { raise, raiseOnce } from "../alert/outbox.ts";
import { discard } from "../base/files.ts";
import { isLocked } from "../base/lock.ts";
import type { Settings } from "../config/settings.ts";
import { callLock, forgetHookEvents, jobOf } from "../db/runs.ts";
import { jobKey, type Run, type UnfinishedRun } from "../db/schema.ts";
import { runAlert } from "./alerts.ts";
import type { Advance, RunNews } from "./events.ts";
import { withEndOfJob } from "./only_run.ts";

/** News of work that was left undone. It stays under "Needs you" until a later run goes well. */
const WORK_LEFT_UNDONE: RunNews[] = ["left-unfinished", "gave-up", "too-late", "not-the-same"];

/** News that is alerted only once for a job, with its key. A later run makes it news again. */
const ALERTED_ONCE: Partial<Record<RunNews, string>> = {
  "vanished": "vanished",
  "then-vanished": "then",
  "calls-failing": "calls-failing",
};

/** Raises the alerts of an event, and tidies up after a run that it has ended or parked. */
export function actOn(settings: Settings, before: UnfinishedRun, { run, effects }: Advance): void {
  for (const effect of effects) {
    // Only `tick` causes a restart, and it asks the scheduler itself.
    if (effect !== "restart") raiseNews(settings, effect, before, run);
  }
  if (!run.live || run.state === "parked") tidyUp(settings, before, run);
}

function raiseNews(settings: Settings, news: RunNews, before: UnfinishedRun, after: Run): void {
  const isJobRemoved = after.job !== undefined && !jobOf(settings, after);
  const ofRun = runAlert(news, before, after, { isJobRemoved });
  // A run that is superseded has a later one at work in its place.
  const isEnd = (after.live === undefined && news !== "superseded") || news === "gave-up";
  const alert = isEnd ? withEndOfJob(settings, after, ofRun) : ofRun;
  const key = ALERTED_ONCE[news];
  if (key && after.job !== undefined) raiseOnce(settings, jobKey(after.job, key), alert);
  else raise(settings, alert);
  if (WORK_LEFT_UNDONE.includes(news) && after.job !== undefined) {
    noteNeed(settings, jobKey(after.job, "unfinished"), {
      ...alert,
      listing: { kind: "unfinished" },
    });
  }
}

/** Removes the hook events and lock files that a run has no use for once it ends or is parked. */
function tidyUp(settings: Settings, before: UnfinishedRun, after: Run): void {
  forgetHookEvents(settings, after.id);
  const endedCalls = Object.keys(before.live.calls).filter((id) => !after.live?.calls[id]);
  const locks = endedCalls.map((id) => callLock(settings, id));
  // A job's lock serves all its runs, but a call that waits outside a job has one of its own.
  if (before.job === undefined) locks.push(settings.paths.lock(before.live.process.lock));
  for (const path of locks) {
    if (!isLocked(path)) discard(path);
  }
}
