import assert from "node:assert/strict";
import { emptyQueue, enqueue, readyAlerts, unsentLines } from "../../lib/alert/queue.ts";
import { HOUR, NOW } from "../support/replies.ts";

function add(queue, title, more = {}) {
  enqueue(queue, { headline: title, title, lines: [], ...more }, { id: title, now: NOW });
}

const resultOf = (job) => ({ isResult: true, topic: `result ${job}`, cause: "result" });
const titles = (queue, now = NOW) => readyAlerts(queue, now).map(({ alert }) => alert.title);

Deno.test("results never push an alert out, leave after it, and are counted when dropped", () => {
  const queue = emptyQueue();
  for (let job = 0; job < 60; job++) {
    add(queue, `result ${job}`, resultOf(job));
    if (job < 50) add(queue, `alert ${job}`);
  }
  assert.deepEqual(titles(queue).slice(49, 51), ["alert 49", "result 40"]);
  assert.deepEqual(unsentLines(queue, queue.waiting[0]), [
    "The outbox was full: 40 results went unsent.",
  ]);
});

Deno.test("a job's many results hold back none of its alerts, and the last tells of the rest", () => {
  const queue = emptyQueue();
  for (let run = 1; run <= 9; run++) add(queue, `result ${run}`, resultOf("j"));
  add(queue, "failure", { topic: "job j", cause: "outcome" });
  assert.deepEqual(titles(queue), ["failure", ...[1, 2, 3, 4, 5, 6].map((run) => `result ${run}`)]);
  const last = readyAlerts(queue, NOW + HOUR).at(-1);
  assert.equal(last.alert.title, "result 9");
  assert.match(unsentLines(queue, last)[0], /2 earlier ones went unsent/);
});
