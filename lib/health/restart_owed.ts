// The watchdog's part in catching up: firings that were ended while they waited.

import { now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import type { Settings } from "../config/settings.ts";
import { dueFor, tellLost } from "../job/firing/owed.ts";
import type { StoredJob } from "../job/state.ts";
import { startNow } from "../schedule/job_entries.ts";
import { isLocked } from "../store/lock.ts";

export async function restartOwed(settings: Settings, jobs: StoredJob[]): Promise<void> {
  for (const { files } of jobs.filter(({ job, active }) => job.owed && !active)) {
    await files.store.update(async (job) => {
      if (!job.owed || isLocked(files.lock)) return;
      const due = dueFor(job, circuitStore(settings).read(), now());
      if (due === "wait") return;
      if (due === "restart" && await startNow(settings, job.label)) {
        job.owed.restarted_at = now();
        return;
      }
      await tellLost(settings, job, due === "restart" ? "no-entry" : due);
      job.owed = undefined;
    });
  }
}
