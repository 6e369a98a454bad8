import assert from "node:assert/strict";
import { DAY, LOGGED_OUT, STREAM_JSON, WEEKLY_RESET, withUsage } from "../support/replies.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { startTelegram } from "../support/telegram.ts";

e2e("an alert names the account only once there are several", async (box) => {
  const callWith = (key) => box.call([], { env: { ANTHROPIC_API_KEY: key } });
  box.claude(LOGGED_OUT);
  await callWith("the-first-key");
  await callWith("the-second-key");
  assert.deepEqual(box.alerts.map((text) => text.includes("\nAccount: ")), [false, true]);
});

e2e("a week that is nearly used up, and will run out early, is one alert", async (box) => {
  box.now = WEEKLY_RESET - 4 * DAY;
  box.claude(withUsage(0.1, 0.93));
  await box.call(STREAM_JSON);
  await box.run(["tick"]);
  assert.equal(box.alerts.length, 1);
  assertHas(box.alerts[0], "At this pace", "93% is used", "quota WARNING", "quota FORECAST");
});

e2e("an alert follows a Telegram group to its new id, and says what to change", async (box) => {
  const bot = startTelegram(box, { chat: -100777, config: "replies_from = [4242]" });
  const answer = box.webhook.answer;
  const moved = { ok: false, error_code: 400, parameters: { migrate_to_chat_id: -100777 } };
  box.webhook.answer = (request) =>
    JSON.parse(request.body).chat_id === "-77"
      ? Response.json(moved, { status: 400 })
      : answer(request);
  box.env.CLAUDE_GUARD_WEBHOOK_URL = box.env.CLAUDE_GUARD_WEBHOOK_URL.replace("-100777", "-77");
  assert.equal((await box.run(["ask", "--choice", "Keep", "Go?"])).stderr, "");
  assertHas(bot.sent[0].text, "Go?", "put chat_id=-100777 in webhook_url", "answer 1 Keep");
  assert.deepEqual(bot.keyboard, []);
});
