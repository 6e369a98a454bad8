import { DAY } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { basename, discard, namesIn, readFrom, statOf } from "../base/files.ts";
import { redact } from "../base/redact.ts";
import { pruneLinks } from "../call/following/stand_ins.ts";
import type { Settings } from "../config/settings.ts";
import { hasExpiredLogs, pruneLogs } from "../job/log_pruning.ts";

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

/** An earlier version let a job's output into a scheduler's log, secrets and all. */
function tidySchedulerLog(path: string): void {
  const text = readFrom(path, -SCHEDULER_LOG_BYTES);
  const safe = redact(text);
  const isFull = (statOf(path)?.size ?? 0) > SCHEDULER_LOG_BYTES;
  if (!isFull && safe === text) return;
  const bytes = new TextEncoder().encode(safe);
  // In place, since the scheduler may have it open.
  Deno.writeFileSync(path, isFull ? bytes.subarray(-SCHEDULER_LOG_BYTES / 16) : bytes);
}

/** Removes what no run will: the old logs of idle jobs, and what crashes have left. */
export function prune(settings: Settings): void {
  const { stateDir, paths } = settings;
  for (const folder of pathsIn(paths.logs).filter(hasExpiredLogs)) pruneLogs(folder);
  for (const path of pathsIn(paths.schedulerLogs)) attempt(() => tidySchedulerLog(path));
  discardOlder(pathsIn(paths.probes), DAY);
  discardOlder(pathsIn(paths.ledgers), DAMAGED_DAYS * DAY);
  discardOlder([
    ...pathsIn(stateDir, `${basename(paths.circuit)}.damaged-`),
    ...[paths.data, paths.jobs].flatMap((folder) => pathsIn(folder, ".json.damaged-")),
  ], DAMAGED_DAYS * DAY);
  pruneLinks(settings);
}
