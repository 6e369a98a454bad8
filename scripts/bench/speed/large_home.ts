// A home after a year of heavy use: many jobs with full state and logs, and history at its cap.

import { QUOTA } from "../../../lib/circuit/state.ts";
import { DEFAULT_ACCOUNT } from "../../../lib/claude/account.ts";
import {
  type HistoryRecord,
  MOST_SEGMENTS,
  SEGMENT_BYTES,
  segmentPath,
} from "../../../lib/history/append.ts";
import { readHistory } from "../../../lib/history/read.ts";
import { afterFiring } from "../../../lib/job/cadence.ts";
import { RunLog } from "../../../lib/job/log.ts";
import { MOST_LOGS } from "../../../lib/job/log_pruning.ts";
import { afterRun } from "../../../lib/job/ladder/outcome.ts";
import type { Policy } from "../../../lib/job/ladder/policy.ts";
import { jobFiles, jobShape } from "../../../lib/job/state.ts";
import { DAY, HOUR, now } from "../../../lib/base/clock.ts";
import { replaceFile } from "../../../lib/base/files.ts";
import type { Settings } from "../../../lib/config/settings.ts";
import { jsonLines } from "../events.ts";
import { type Home, withEnv } from "../home.ts";

const JOBS = 150;
const YEAR = 365 * DAY;
/** More than a job's state remembers. */
const DAYS_OF_STATE = 15;
/** The runs that are timed must not fill the last file, or the oldest would be dropped. */
const ROOM_BYTES = 256 * 1024;
const POLICY: Policy = {
  degradeAfter: 3,
  onStreak: "explain",
  spendFactor: 5,
  askFile: "",
  maxStarts: undefined,
};
const OUTPUT = new TextEncoder().encode("Checked one more file, and changed nothing.\n".repeat(90));

export const LABEL = labelOf(0);

export interface Size {
  jobs: number;
  records: number;
  bytes: number;
}

function labelOf(index: number): string {
  return `job-${String(index).padStart(3, "0")}`;
}

/** One firing's records. One in a hundred fails, and one in a thousand meets a limit. */
function recordsOf(firing: number, job: string, at: number): HistoryRecord[] {
  const [account, failed] = [DEFAULT_ACCOUNT, firing % 101 === 0];
  const facts = { job, exit: failed ? 1 : 0, seconds: 20 + firing % 97, cost: firing % 40 / 100 };
  const run = crypto.randomUUID();
  const records: HistoryRecord[] = [
    { type: "call", at, account, model: "sonnet", run, kind: failed ? "network" : "ok", ...facts },
    { type: "run", at, result: failed ? "failed" : "ok", ...facts },
  ];
  if (firing % 1000 !== 0) return records;
  const incident = `${account}/all@${at - HOUR}`;
  const limit = { incident, reason: QUOTA, account, opened_at: at - HOUR, until: at };
  return [
    { type: "incident", at: at - HOUR, event: "opened", ...limit },
    { type: "run", at, job, result: "skipped", reason: QUOTA, incident },
    { type: "incident", at, event: "closed", ...limit },
    ...records,
  ];
}

/** Writes whole files, since appending half a million records one by one would take minutes. */
function writeHistory(settings: Settings, jobs: number, segments: number): Omit<Size, "jobs"> {
  const [start, full] = [now() - YEAR + DAY, segments * SEGMENT_BYTES - ROOM_BYTES];
  let [records, bytes, firing] = [0, 0, 0];
  for (let segment = 1; segment <= segments; segment++) {
    let text = "";
    for (; text.length < SEGMENT_BYTES && bytes + text.length < full; firing++) {
      const at = start + Math.floor((YEAR - DAY) * (bytes + text.length) / full);
      const batch = recordsOf(firing, labelOf(firing % jobs), at);
      text += jsonLines(batch.map((record) => ({ v: 1, ...record })));
      records += batch.length;
    }
    replaceFile(segmentPath(settings, segment), text);
    bytes += text.length;
  }
  if (readHistory(settings, 0).reduce((sum, part) => sum + part.length, 0) !== records) {
    throw new Error("The guard cannot read the large home's history: has its format changed?");
  }
  return { records, bytes };
}

async function writeJob(settings: Settings, label: string): Promise<void> {
  const { store, logs } = await jobFiles(settings, label);
  let job = jobShape({ label });
  for (let hoursAgo = DAYS_OF_STATE * 24; hoursAgo >= 0; hoursAgo--) {
    const at = now() - 60 - hoursAgo * HOUR;
    using log = hoursAgo < MOST_LOGS
      ? withEnv({ CLAUDE_GUARD_NOW: String(at) }, () => new RunLog(logs, crypto.randomUUID()))
      : undefined;
    log?.write(OUTPUT);
    const run = { at, result: "ok", seconds: 42, exit: 0, cost: 0.2, log: log?.path } as const;
    ({ job } = afterRun(afterFiring(job, at), run, { policy: POLICY, now: at }));
  }
  await store.update((stored) => Object.assign(stored, job));
}

/** `scale` is 1 for the full size. */
export async function fillHome({ settings }: Home, scale: number): Promise<Size> {
  const jobs = Math.ceil(JOBS * scale);
  for (let index = 0; index < jobs; index++) await writeJob(settings, labelOf(index));
  return { jobs, ...writeHistory(settings, jobs, Math.ceil(MOST_SEGMENTS * scale)) };
}
