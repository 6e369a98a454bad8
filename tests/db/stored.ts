// Writes into a sandbox's database, with no start of the guard.

import { closeDatabase, database } from "../../lib/db/database.ts";
import { updateJob } from "../../lib/db/jobs.ts";
import { newId, RUNS } from "../../lib/db/schema.ts";

export function storeJob({ paths }, label, fields = {}) {
  updateJob({ paths }, label, (job) => ({ ...job, ...fields }));
  closeDatabase({ paths });
}

/** As if the job had run well once for each of these costs. */
export function storeGoodRuns(box, job, costs) {
  storeJob(box, job);
  const settings = { paths: box.paths };
  for (const cost of costs) {
    RUNS.save(database(settings), { id: newId(), job, at: box.now, state: "ok", cost });
  }
  closeDatabase(settings);
}
