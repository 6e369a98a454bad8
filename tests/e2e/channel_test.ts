// Each server here refuses what the real service's documentation says that it refuses.

import assert from "node:assert/strict";
import { assertHas, e2e } from "../support/sandbox.ts";

function jsonOf({ method, headers, body }) {
  assert.deepEqual([method, headers.get("Content-Type")], ["POST", "application/json"]);
  return JSON.parse(body);
}

/** Each `accept` gives the text that the service would show, or throws. */
const SERVICES = {
  discord: {
    path: "/api/webhooks/123/token?thread_id=9",
    accept(request) {
      const { content, allowed_mentions } = jsonOf(request);
      assert.match(request.headers.get("User-Agent"), /^DiscordBot \(.+, .+\)/);
      assert.equal(
        request.url.href.split("/api/")[1],
        "v10/webhooks/123/token?thread_id=9&wait=true",
      );
      assert.deepEqual(allowed_mentions, { parse: [] });
      assert.ok(content.length <= 2000);
      assert.equal(content.split("```").length, 3);
      return content;
    },
  },
  slack: {
    path: "/services/T0/B0/token",
    kind: "slack",
    accept(request) {
      const { text, mrkdwn } = jsonOf(request);
      assert.ok(text.length <= 4000 && mrkdwn === false);
      assert.doesNotMatch(text, /[<>]|&(?!amp;|lt;|gt;)/);
      return text;
    },
  },
  telegram: {
    path: "/bot123456:token/sendMessage?chat_id=-42&message_thread_id=7",
    accept(request) {
      const { text, ...rest } = jsonOf(request);
      assert.deepEqual(rest, {
        chat_id: "-42",
        message_thread_id: 7,
        link_preview_options: { is_disabled: true },
      });
      assert.ok(text.length <= 4096);
      return text;
    },
  },
  ntfy: {
    path: "/my-topic-name",
    kind: "ntfy",
    accept({ method, bytes, headers }) {
      assert.ok(method === "POST" && bytes.length < 4096);
      assert.match(headers.get("Priority"), /^[1-5]$/);
      return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    },
  },
  json: { path: "/anything-else", accept: (request) => jsonOf(request).text },
};

const HOSTILE = "``` @everyone <!channel> <@1> & \x1b[31mred\x1b]0;title\x07 日本語 😀 ".repeat(
  400,
);

for (const [name, { path, kind, accept }] of Object.entries(SERVICES)) {
  e2e(`${name} takes an alert with long and hostile output, as text`, async (box) => {
    const shown = [];
    box.webhook.answer = (request) => {
      try {
        shown.push(accept(request));
        return new Response("ok");
      } catch (error) {
        return new Response(error.message, { status: 400 });
      }
    };
    box.write("output", `${HOSTILE}the very end`);
    const env = {
      CLAUDE_GUARD_WEBHOOK_URL: box.webhook.origin + path,
      CLAUDE_GUARD_WEBHOOK_KIND: kind,
    };
    assert.equal((await box.job("job", "cat output; exit 4", [], { env })).stderr, "");

    const [text] = shown;
    assert.ok(text.includes("\nclaude-quota-guard job job FAILED\nHost: ") && text.isWellFormed());
    assertHas(text, "exit 4", "Log: ", "日本語 😀", "the very end");
    assert.ok(!text.includes("\x1b") && !text.includes("title"));
    if (name !== "ntfy") assert.doesNotMatch(text, /@everyone/);
  });
}

for (
  const [name, body] of [
    ["discord", { retry_after: 0.05, global: false }],
    ["telegram", { ok: false, error_code: 429, parameters: { retry_after: 1 } }],
  ]
) {
  e2e(`a short wait that ${name} asks for is given, and the alert leaves at once`, async (box) => {
    box.webhook.answer = () =>
      box.webhook.requests.length === 1 ? Response.json(body, { status: 429 }) : new Response("ok");
    const env = { CLAUDE_GUARD_WEBHOOK_URL: box.webhook.origin + SERVICES[name].path };
    assert.equal((await box.run(["test-alert"], { env })).stdout, `webhook (${name}): delivered\n`);
  });
}

e2e("a Telegram URL with no chat says what is missing", async (box) => {
  const env = { CLAUDE_GUARD_WEBHOOK_URL: `${box.webhook.origin}/bot1:token/sendMessage` };
  assertHas((await box.run(["test-alert"], { env })).stdout, "chat_id");
});
