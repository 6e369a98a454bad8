import { now } from "../../lib/base/clock.ts";
import { summarise } from "../../lib/cli/views/jobs_view.ts";
import { watchStore } from "../../lib/db/watch.ts";
import { listJobs } from "../../lib/job/state.ts";
import { inProcess } from "../support/in_process.ts";

/** The jobs that `status --json` lists, with no start of the guard. */
export function listedJobs(box) {
  return inProcess(
    box,
    (settings) =>
      summarise(settings, listJobs(settings), now(), watchStore(settings).read().asleep),
  );
}
