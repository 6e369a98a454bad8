import assert from "node:assert/strict";
import { statOf } from "../../lib/base/files.ts";
import { closeDatabase, database } from "../../lib/db/database.ts";
import { callsSince, saveCall } from "../../lib/db/history.ts";
import { INCIDENTS, JOBS, newJob, RUNS } from "../../lib/db/schema.ts";
import { e2e } from "../support/sandbox.ts";

const MB = 2 ** 20;

e2e("a commit is flushed past a Mac's drive cache, so that it outlives a power cut", (box) => {
  const settings = { paths: box.paths };
  assert.equal(database(settings).all("PRAGMA fullfsync")[0].fullfsync, 1);
  closeDatabase(settings);
});

e2e("history stays within its size, and keeps what is new, unfinished or seldom", (box) => {
  const settings = { paths: box.paths };
  const db = database(settings);
  const [padding, calls] = ["x".repeat(8000), 20_000];
  db.write(() => {
    JOBS.save(db, newJob("seldom"));
    RUNS.save(db, { id: "seldom", job: "seldom", at: 0, state: "ok" });
    RUNS.save(db, { id: "parked", job: "gone", at: 0, state: "parked" });
    RUNS.save(db, { id: "ended", job: "gone", at: 0, state: "ok" });
    INCIDENTS.save(db, { at: 0, event: "closed" });
    for (let at = 1; at <= calls; at++) {
      saveCall(settings, { type: "call", at, kind: "ok", account: "default", cause: padding });
    }
  });
  const kept = callsSince(settings, "default", 0);
  assert.deepEqual([kept[0].at + kept.length - 1, kept.at(-1).at], [calls, calls]);
  assert.deepEqual(RUNS.where(db, "true").map(({ id }) => id), ["seldom", "parked"]);
  assert.deepEqual(INCIDENTS.where(db, "true"), []);
  const { size } = statOf(box.paths.database);
  assert.ok(size > 60 * MB && size < 66 * MB, `${size} bytes`);
  closeDatabase(settings);
});
