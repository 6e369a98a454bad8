import assert from "node:assert/strict";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

function answerPings(box, body, status = 200) {
  box.env.CLAUDE_GUARD_HEARTBEAT_URL = `${box.webhook.origin}/ping/check-id`;
  box.webhook.answer = ({ url }) =>
    url.pathname.startsWith("/ping/") ? new Response(body, { status }) : new Response("ok");
}

const health = async (box) => (await runHere(box, ["health"])).stdout;

for (const [body, status] of [["OK (not found)", 200], ["not found", 404]]) {
  e2e(`a ping answered ${status} ${body} is told once, and red until mended`, async (box) => {
    answerPings(box, body, status);
    assertHas((await box.run(["tick"])).stderr, "Cannot ping the heartbeat URL");
    assert.deepEqual(box.titles, ["health RED: the heartbeat URL is wrong"]);
    await repeat(2, () => runHere(box, ["tick"]));
    assert.equal(box.alerts.length, 1);
    assert.match(await health(box), /RED.*heartbeat URL is wrong/);
    answerPings(box, "OK");
    await runHere(box, ["tick"]);
    assert.doesNotMatch(await health(box), /heartbeat/);
  });
}

e2e("a ping that is rate limited does not count, and wakes nobody", async (box) => {
  answerPings(box, "OK (rate limited)");
  assertHas((await box.run(["tick"])).stderr, "rate limited");
  assert.match(await health(box), /WARN.*heartbeat did not count/);
  assert.deepEqual(box.alerts, []);
});

e2e("the successes of any service count", async (box) => {
  for (const [body, status] of [["Created", 201], ['{"ok":true}', 200], [null, 204]]) {
    answerPings(box, body, status);
    assert.equal((await box.run(["tick"])).stderr, "");
  }
});
