import assert from "node:assert/strict";
import { flush, outboxStore } from "../../lib/alert/outbox.ts";
import { enqueue } from "../../lib/alert/queue.ts";
import { inProcess } from "../support/in_process.ts";
import { failure, HOUR, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

const down = () => new Response("no", { status: 503 });
const up = () => new Response("ok");

function notifyScript(box, body) {
  return box.script(`${box.home}/.discord/notify.sh`, body);
}

function limit(box, options) {
  box.claude(WEEKLY_LIMIT);
  return box.call([], options);
}

e2e("notify.sh is called first, outside the state lock, and the webhook is spared", async (box) => {
  const tryLock = `import fcntl; fcntl.flock(open("${box.stateFile}.lock"), 6); print("free")`;
  notifyScript(box, `{ python3 -c '${tryLock}'; printf '%s|%s' "$1" "$2"; } > ${box.work}/told`);
  await limit(box);
  assert.match(
    box.read("told"),
    /^free\nalerts\|[^]*\nclaude-quota-guard circuit OPEN \(reason=quota-m/,
  );
  assert.deepEqual(box.alerts, []);
});

for (const [what, body] of [["fails", "exit 3"], ["hangs", "exec sleep 600"]]) {
  e2e(`when notify.sh ${what}, the webhook is used`, async (box) => {
    notifyScript(box, body);
    assertHas((await limit(box)).stderr, "notify script");
    assert.equal(box.alerts.length, 1);
  });
}

e2e("with no channel, the desktop is tried and stderr says that nobody was told", async (box) => {
  const { code, stderr } = await limit(box, { env: { CLAUDE_GUARD_WEBHOOK_URL: undefined } });
  assert.equal(code, 1);
  assertHas(stderr, "nobody was told");
  assertHas(box.read(`${box.root}/desktop`), "circuit OPEN");
});

e2e("an alert that cannot leave is retried by later invocations, with back-off", async (box) => {
  box.webhook.answer = down;
  assertHas((await limit(box)).stderr, "HTTP 503", "retried");
  const triesAfter = async (seconds) => {
    box.now += seconds;
    assert.equal((await box.call()).stderr.split("\n").length, 2);
    return box.webhook.requests.length;
  };
  assert.deepEqual([await triesAfter(59), await triesAfter(1), await triesAfter(119)], [1, 2, 2]);
  box.webhook.answer = up;
  assert.deepEqual([await triesAfter(300), await triesAfter(300)], [3, 3]);
  assertHas(box.alerts[0], "circuit OPEN", "Raised at Fri Jan 1 12:00");
});

e2e("a webhook that hangs leaves the call's result alone and the alert stored", async (box) => {
  box.webhook.answer = box.webhook.hang;
  const { code, stdout, stderr } = await limit(box);
  assert.deepEqual([code, stdout], [1, WEEKLY_LIMIT.stdout]);
  assertHas(stderr, "no answer in 10 s");
  box.webhook.answer = up;
  await box.run(["tick"]);
  assert.equal(box.alerts.length, 1);
});

e2e("a webhook that answers 429 is left alone for as long as it asks", async (box) => {
  box.webhook.answer = () => new Response("", { status: 429, headers: { "Retry-After": "600" } });
  await limit(box);
  box.webhook.answer = up;
  box.now += 599;
  await runHere(box, ["tick"]);
  assert.equal(box.webhook.requests.length, 1);
  box.now += 1;
  await runHere(box, ["tick"]);
  assert.equal(box.alerts.length, 1);
});

e2e(
  "a Discord webhook that is gone is not tried again, and a new one gets the alert",
  async (box) => {
    const env = { CLAUDE_GUARD_WEBHOOK_URL: `${box.webhook.origin}/api/webhooks/1/gone-token` };
    box.webhook.answer = () => Response.json({ code: 10015 }, { status: 404 });
    await limit(box, { env });
    box.now += HOUR;
    await box.run(["tick"], { env });
    assert.equal(box.webhook.requests.length, 1);
    box.webhook.answer = up;
    await runHere(box, ["tick"]);
    assertHas(box.alerts[0], "circuit OPEN");
  },
);

e2e("a redirect is no delivery", async (box) => {
  box.webhook.answer = ({ method }) =>
    method === "POST" ? Response.redirect(`${box.webhook.origin}/elsewhere`, 301) : up();
  assert.equal((await box.run(["test-alert"])).code, 1);
});

e2e("the outbox is bounded, and says how many it dropped", async (box) => {
  box.webhook.answer = down;
  await inProcess(box, (settings) =>
    outboxStore(settings).update((queue) => {
      for (let index = 0; index < 54; index++) {
        const title = `question ${index}?`;
        enqueue(queue, { headline: title, title, lines: [] }, { id: title, now: box.now });
      }
    }));
  await box.run(["ask", "question 54?"]);
  box.webhook.answer = up;
  await runHere(box, ["tick"]);
  await repeat(4, () => inProcess(box, (settings) => flush(settings, { retryNow: true })));
  assert.equal(box.alerts.length, 50);
  assertHas(box.alerts[0], "question 5?", "5 older alerts");
});

e2e("secrets reach no alert, no state and no message of ours", async (box) => {
  const url = box.env.CLAUDE_GUARD_WEBHOOK_URL;
  box.env.ANTHROPIC_AUTH_TOKEN = "plain-looking-credential";
  const secrets = `plain-looking-credential sk-ant-api03-abcdef ${url} DB_PASSWORD=hunter22`;
  await box.job("leaky", `echo '${secrets}'; exit 1`);
  await box.run(["ask", secrets]);
  box.claude(failure(`API Error: 401 ${secrets}`));
  await box.call();
  assert.equal(box.alerts.length, 3);

  box.webhook.answer = ({ url }) => new Response(`Cannot POST ${url.pathname}`, { status: 404 });
  const refused = await box.run(["test-alert"]);
  await box.webhook.close();
  const unreachable = await box.run(["test-alert"]);
  const ours = [box.alerts, refused.stdout, unreachable.stdout, box.read("ASK.md")].join();
  assert.doesNotMatch(
    ours + box.everythingIn(`${box.home}/.claude`),
    /plain-looking|abcdef|very-secret|hunter22/,
  );
});

e2e("test-alert reports each channel, and fails only if none delivered", async (box) => {
  notifyScript(box, "exit 3");
  const partly = await box.run(["test-alert"]);
  assert.deepEqual([partly.code, partly.stdout], [
    0,
    "notify script (~/.discord/notify.sh): FAILED, exit 3\nwebhook (json): delivered\n",
  ]);
  box.webhook.answer = down;
  assert.equal((await box.run(["test-alert"])).code, 1);
});

e2e("test-alert also sends what was stuck", async (box) => {
  box.webhook.answer = down;
  await limit(box);
  box.webhook.answer = up;
  await box.run(["test-alert"]);
  assert.deepEqual(box.titles, ["test alert", "circuit OPEN (reason=quota-message)"]);
});
