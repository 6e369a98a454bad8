import assert from "node:assert/strict";
import { fakeCrontab } from "../schedule/fakes.ts";
import { schedule } from "../schedule/scheduling.ts";
import { fireLine } from "../support/limit.ts";
import { assertHas } from "../support/sandbox.ts";
import { hoursFromNow, limit, say } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

/** Has a conversation that the guard does not see, and schedules it to go on. */
async function goOnLater(box, api) {
  const crontab = fakeCrontab(box);
  const atDesk = (...args) => box.launch([box.env.CLAUDE_REAL_BIN, ...args]).done;
  api.answer = say("Half way.");
  await atDesk("-p", "Migrate the tests");
  const command = ["claude", "-c", "-p", "Go on"];
  await schedule(box, "cron", { label: "go-on", flags: ["--at", "+1m"], command });
  box.now += 60;
  return { atDesk, crontab, fire: () => fireLine(box, crontab.text()).done };
}

withClaude(
  "a scheduled -c goes on with the conversation of that time, and sends the answer",
  async (box, api) => {
    const { atDesk, crontab, fire } = await goOnLater(box, api);
    api.answer = limit("five_hour", hoursFromNow(1));
    await atDesk("-c", "-p", "Try again");
    api.answer = say("Sunny.");
    await atDesk("-p", "Another matter");
    api.answer = say("Moved:\n- a\n- b");
    await fire();
    assertHas(JSON.stringify(api.requests.at(-1)), "Migrate the tests", "Go on");
    assertHas(box.alerts[0], "go-on has run\n> Moved:\n> - a\n> - b\n");
    assert.equal(crontab.text(), "");
  },
);

withClaude("it does not run once the person has gone on with it", async (box, api) => {
  const { atDesk, fire } = await goOnLater(box, api);
  await atDesk("-c", "-p", "Finish it");
  const asked = api.requests.length;
  await fire();
  assert.equal(api.requests.length, asked);
  assert.deepEqual(box.headlines, ["go-on did not run: you have taken its conversation further"]);
});
