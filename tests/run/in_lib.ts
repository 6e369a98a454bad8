// Steps of a test of runs that are not its subject, by lib's own functions.

import assert from "node:assert/strict";
import { flush } from "../../lib/alert/outbox.ts";
import { now } from "../../lib/base/clock.ts";
import { tryRecord } from "../../lib/circuit/record.ts";
import { summarise } from "../../lib/cli/views/jobs_view.ts";
import { waitingLines } from "../../lib/cli/views/status_view.ts";
import { watchStore } from "../../lib/db/watch.ts";
import { listJobs } from "../../lib/job/state.ts";
import { readNeeds } from "../../lib/report/needs.ts";
import { waiters } from "../../lib/run/waiters.ts";
import { inProcess } from "../support/in_process.ts";
import { until } from "../support/sandbox.ts";

function record(box, event) {
  return inProcess(box, async (settings) => {
    assert.ok((await tryRecord(settings, [event])).saved);
    // The deadline for sending is a process's, and would be shared by all the tests of a file.
    await flush(settings, { unhurried: true });
  });
}

/** As `--open SECONDS pause`. */
export function openCircuit(box, seconds) {
  return record(box, { type: "pause", seconds, reason: "pause" });
}

/** As `--reset`, but it does not look for work trees that have changed. */
export function closeCircuit(box) {
  return record(box, { type: "reset" });
}

/** As `endLimit`, with `closeCircuit`. */
export function liftLimit(box) {
  Deno.removeSync(box.path("limit"));
  return closeCircuit(box);
}

/** The `jobs` of `status --json`. */
export function jobSummaries(box) {
  return inProcess(
    box,
    (settings) =>
      summarise(settings, listJobs(settings), now(), watchStore(settings).read().asleep),
  );
}

/** The `needs_you` of `status --json`. */
export function needsIn(box) {
  return inProcess(box, readNeeds);
}

/** Waits until `status` would say that the job `later` waits for the job `earlier`. */
export function untilInLine(box, later, earlier) {
  const line = new RegExp(`job ${later} waits (after 1 step )?for job ${earlier}`);
  const lines = (settings) => waitingLines(waiters(settings)).join("\n");
  return until(async () => line.test(await inProcess(box, lines)));
}
