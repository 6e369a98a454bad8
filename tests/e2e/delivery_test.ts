// No alert blocks another, and none holds up work for long.

import assert from "node:assert/strict";
import { outboxStore } from "../../lib/alert/outbox.ts";
import { enqueue, noteFailure } from "../../lib/alert/queue.ts";
import { tryLock } from "../../lib/base/lock.ts";
import { inProcess } from "../support/in_process.ts";
import { HOUR } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

const up = () => new Response("ok");
const refusing = (status, word) => ({ body }) =>
  body.includes(word) ? new Response("no", { status }) : up();
const after = (seconds) => () => new Promise((done) => setTimeout(done, seconds * 1000)).then(up);
const questions = (box) => box.alerts.flatMap((text) => text.match(/question \d/) ?? []);

/** Stores alerts that could not leave an hour ago. */
async function backlog(box, length) {
  await inProcess(box, (settings) =>
    outboxStore(settings).update((queue) => {
      for (let index = 0; index < length; index++) {
        const title = `question ${index}?`;
        enqueue(queue, { headline: title, title, lines: [] }, { id: title, now: box.now });
      }
      noteFailure(queue, "HTTP 503", box.now);
    }));
  box.now += HOUR;
}

for (const status of [400, 413, 422]) {
  e2e(`an alert refused with ${status} leaves without its quote`, async (box) => {
    box.webhook.answer = refusing(status, "bad.example");
    box.write("output", "see http://bad.example");
    const { stderr } = await box.job("first", "cat output; exit 4");
    await box.job("second", "echo harmless; false");
    assert.deepEqual(box.titles, ["job first FAILED", "job second FAILED"]);
    assertHas(box.alerts[0], "exit 4", "quoted text is left out");
    assertHas(box.alerts[1], "> harmless");
    assertHas(stderr, `HTTP ${status}`);
  });
}

e2e("an alert whose very title is refused gives way to a notice", async (box) => {
  box.webhook.answer = refusing(400, "banned");
  await box.job("banned", "false");
  await box.job("second", "false");
  assert.deepEqual(box.titles, ["alert REFUSED", "job second FAILED"]);
});

e2e("a service that refuses everything loses nothing", async (box) => {
  box.webhook.answer = refusing(400, "");
  await box.job("j", "echo details; false");
  assertHas((await runHere(box, ["health"])).stdout, "1 alert stuck");
  box.webhook.answer = up;
  await runHere(box, ["tick"]);
  assertHas(box.alerts[0], "job j FAILED", "> details");
});

e2e("a firewall that keeps refusing one alert does not block the next", async (box) => {
  box.webhook.answer = refusing(403, "DROP TABLE");
  box.write("output", "DROP TABLE users");
  await box.job("first", "cat output; false");
  assert.equal(box.webhook.requests.length, 1);
  await box.job("second", "false");
  assert.deepEqual(box.titles, ["job first FAILED", "job second FAILED"]);
});

e2e("a notify script that keeps failing on one alert does not block the next", async (box) => {
  delete box.env.CLAUDE_GUARD_WEBHOOK_URL;
  const told = box.path("told");
  box.script(
    `${box.home}/.discord/notify.sh`,
    `case $2 in *bad.example*) exit 22 ;; esac; echo "$2" >> ${told}`,
  );
  box.write("output", "see http://bad.example");
  await box.job("first", "cat output; false");
  await box.job("second", "false");
  assert.match(box.read(told), /job first FAILED[^]*job second FAILED/);
});

e2e("a job and its calls begin no send that they might have to cut short", async (box) => {
  await backlog(box, 6);
  box.webhook.answer = after(5.5);
  assert.equal((await box.job("j", "claude -p hi; claude -p hi")).stdout, "OK\nOK\n");
  assert.deepEqual(questions(box), ["question 0"]);
  box.webhook.answer = up;
  await runHere(box, ["tick"]);
  assert.deepEqual(questions(box), [0, 1, 2, 3, 4, 5].map((index) => `question ${index}`));
});

e2e("the questions that a job asks share its time for delivery", async (box) => {
  box.webhook.answer = after(5.5);
  await box.job("j", 'for n in 0 1 2; do claude-quota-guard ask "question $n?"; done; false');
  assert.deepEqual([box.alerts.length, questions(box)], [1, ["question 0"]]);
  box.webhook.answer = up;
  await runHere(box, ["tick"]);
  assert.deepEqual(questions(box), ["question 0", "question 1", "question 2"]);
  assert.ok(box.titles.includes("job j FAILED"));
});

e2e("a call sends the whole of a backlog that leaves quickly", async (box) => {
  await backlog(box, 3);
  box.webhook.answer = up;
  await box.call();
  assert.equal(questions(box).length, 3);
});

e2e("a job leaves its alert to the tick while another sender holds the lock", async (box) => {
  {
    using _sender = tryLock(`${box.dataDir}/locks/sender.lock`);
    assertHas((await box.job("j", "false")).stderr, "job j FAILED", "waits for the next tick");
    assert.deepEqual(box.alerts, []);
  }
  await box.run(["tick"]);
  assert.deepEqual(box.titles, ["job j FAILED"]);
});
