import { pruneLinks } from "../job/environment.ts";
import { hasExpiredLogs, pruneLogs } from "../job/log.ts";
import { schedulerLogs } from "../schedule/entry.ts";
import { DAY } from "../system/clock.ts";
import { attempt } from "../system/errors.ts";
import { discard, namesIn, readFrom, statOf } from "../system/files.ts";
import type { Settings } from "../system/settings.ts";

const SCHEDULER_LOG_BYTES = 1024 * 1024;
const DAMAGED_DAYS = 30;

function pathsIn(folder: string, part = ""): string[] {
  return namesIn(folder).filter((name) => name.includes(part)).map((name) => `${folder}/${name}`);
}

function discardOlder(paths: string[], seconds: number): void {
  for (const path of paths) {
    if (Date.now() - Number(statOf(path)?.ctime) > seconds * 1000) discard(path);
  }
}

/** Removes what no run will: the old logs of idle jobs, and what crashes have left. */
export function prune(settings: Settings): void {
  const { stateDir, dataDir } = settings;
  for (const folder of pathsIn(`${dataDir}/logs`).filter(hasExpiredLogs)) pruneLogs(folder);
  for (const path of pathsIn(schedulerLogs(settings))) {
    if ((statOf(path)?.size ?? 0) <= SCHEDULER_LOG_BYTES) continue;
    // In place, since the scheduler may have it open.
    attempt(() => Deno.writeTextFileSync(path, readFrom(path, -SCHEDULER_LOG_BYTES / 16)));
  }
  discardOlder(pathsIn(`${dataDir}/probes`), DAY);
  discardOlder([
    ...pathsIn(stateDir, "claude-quota-circuit.json.damaged-"),
    ...[dataDir, `${dataDir}/jobs`].flatMap((folder) => pathsIn(folder, ".json.damaged-")),
  ], DAMAGED_DAYS * DAY);
  pruneLinks(settings);
}
