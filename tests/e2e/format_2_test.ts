import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { rowOf, runOf } from "../../lib/db/run_rows.ts";
import { ROOT } from "../../scripts/run.ts";
import { jobsOf } from "../support/agent.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

const SQL = Deno.readTextFileSync(`${ROOT}/tests/fixtures/format_2.sql`);

e2e("what the first release of format 2 stored opens whole", async (box) => {
  Deno.mkdirSync(box.dataDir, { recursive: true });
  {
    using db = new DatabaseSync(box.paths.database);
    db.exec(SQL.replaceAll("{ROOT}", box.root));
  }
  const jobs = (await jobsOf(box)).map(({ label, state }) => `${label} ${state}`);
  assert.deepEqual(jobs, ["bad idle", "cut parked", "good idle", "held held", "late parked"]);
  assertHas((await box.run(["status"])).stdout, "bad failed");
  assertHas((await box.run(["stop", "cut"])).stdout, "left after 1 step", "--resume");
});

// A run of that release may still be waiting, and reads its row again.
Deno.test("an unfinished run of format 2 is written back as it was", () => {
  using db = new DatabaseSync(":memory:");
  db.exec(SQL);
  const rows = db.prepare("SELECT * FROM runs WHERE more ->> 'live' IS NOT NULL").all()
    .map(({ id, job, at, state, more }) => ({ id, job, at, state, ...JSON.parse(more) }));
  assert.equal(rows.length, 2);
  assert.deepEqual(JSON.parse(JSON.stringify(rows.map((row) => rowOf(runOf(row))))), rows);
});
