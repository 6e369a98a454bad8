// A home after a year of heavy use: many jobs with full state and logs, and history near its cap.

import { DAY, HOUR, now } from "../../../lib/base/clock.ts";
import { statOf } from "../../../lib/base/files.ts";
import { QUOTA } from "../../../lib/circuit/state.ts";
import { DEFAULT_ACCOUNT } from "../../../lib/claude/account.ts";
import type { Settings } from "../../../lib/config/settings.ts";
import type { Connection } from "../../../lib/db/connection.ts";
import { closeDatabase, database } from "../../../lib/db/database.ts";
import { readHistory } from "../../../lib/db/history.ts";
import { CALLS, INCIDENTS, JOBS, newId, newJob, RUNS } from "../../../lib/db/schema.ts";
import { jobFiles } from "../../../lib/job/state.ts";
import { RunLog } from "../../../lib/run/log.ts";
import { MOST_LOGS } from "../../../lib/run/old_logs.ts";
import { type Home, withEnv } from "../home.ts";

const JOB_COUNT = 150;
/** About as many as the cap on history leaves room for. */
const FIRINGS = 130_000;
const YEAR = 365 * DAY;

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

/** One in a hundred fails, and one in a thousand meets a limit. */
function saveFiring(db: Connection, firing: number, job: string, at: number): void {
  const [account, failed, id] = [DEFAULT_ACCOUNT, firing % 101 === 0, newId()];
  const facts = {
    job,
    at,
    exit: failed ? 1 : 0,
    seconds: 20 + firing % 97,
    cost: firing % 40 / 100,
  };
  CALLS.save(db, {
    type: "call",
    account,
    model: "sonnet",
    run: id,
    conversation: { id: crypto.randomUUID(), folder: `/home/user/${job}`, steps: 12 },
    models: ["claude-sonnet-4-5"],
    turns: 13,
    kind: failed ? "network" : "ok",
    ...facts,
  });
  RUNS.save(db, { id, state: failed ? "failed" : "ok", account, ...facts });
  if (firing % 1000 !== 0) return;
  const incident = `${account}/all@${at - HOUR}`;
  const limit = { incident, reason: QUOTA, account, opened_at: at - HOUR, until: at };
  INCIDENTS.save(db, { at: at - HOUR, event: "opened", ...limit });
  RUNS.save(db, { id: newId(), at, job, state: "skipped", reason: QUOTA, incident });
  INCIDENTS.save(db, { at, event: "closed", ...limit });
}

async function writeLogs(settings: Settings, label: string): Promise<void> {
  const { logs } = await jobFiles(settings, label);
  for (let hoursAgo = 0; hoursAgo < MOST_LOGS; hoursAgo++) {
    const at = String(now() - 60 - hoursAgo * HOUR);
    using log = withEnv({ CLAUDE_GUARD_NOW: at }, () => new RunLog(logs, newId()));
    log.write(OUTPUT);
  }
}

/** `scale` is 1 for the full size. */
export async function fillHome({ settings }: Home, scale: number): Promise<Size> {
  const [jobs, firings] = [Math.ceil(JOB_COUNT * scale), Math.ceil(FIRINGS * scale)];
  const db = database(settings);
  db.write(() => {
    for (let index = 0; index < jobs; index++) JOBS.save(db, newJob(labelOf(index)));
    for (let firing = 0; firing < firings; firing++) {
      const at = now() - 60 - Math.floor((YEAR - DAY) * (1 - firing / firings));
      saveFiring(db, firing, labelOf(firing % jobs), at);
    }
  });
  const records = readHistory(settings, 0).reduce((sum, part) => sum + part.length, 0);
  closeDatabase(settings);
  for (let index = 0; index < jobs; index++) await writeLogs(settings, labelOf(index));
  return { jobs, records, bytes: statOf(settings.paths.database)!.size };
}
