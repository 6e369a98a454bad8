import assert from "node:assert/strict";
import { render, sanitize } from "../../lib/alert/alert.ts";
import { ntfy } from "../../lib/alert/channels/ntfy.ts";
import { assertHas } from "../support/sandbox.ts";

const TOPIC = "t".repeat(64);

/** JSON as Go writes it. */
function marshal(value) {
  return JSON.stringify(value).replace(
    /[<>&]/g,
    (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`,
  );
}

/** The size of the Firebase message that ntfy.sh makes of a post, after server_firebase.go. */
function pushBytes({ headers, body }, title) {
  const actions = JSON.parse(headers.Actions ?? "[]").map((it) => ({ id: "0123456789", ...it }));
  const data = {
    id: "0123456789ab",
    time: "1798804800",
    event: "message",
    topic: TOPIC,
    sequence_id: "0123456789ab",
    priority: headers.Priority,
    tags: headers.Tags,
    click: "",
    icon: "",
    title,
    message: body,
    content_type: "",
    encoding: "",
    actions: marshal(actions),
  };
  const start = new TextDecoder().decode(new TextEncoder().encode(body).subarray(0, 100));
  const aps = { alert: { title, body: start }, "mutable-content": 1 };
  const push = {
    topic: TOPIC,
    data,
    android: { priority: "high" },
    apns: { payload: { aps, ...data } },
  };
  return new TextEncoder().encode(marshal(push)).length;
}

function buttons(...labels) {
  return {
    own: labels.map((label) => ({ label, of: "job j", token: "0".repeat(20) })),
    others: [],
  };
}

const FAILURE = {
  headline: "nightly failed: exit 1",
  needsYou: true,
  title: "job nightly FAILED",
  lines: ["Next: fix it.", "Streak: 1 failure in a row."],
  commands: ["Once it is fixed, run: claude-quota-guard resume nightly"],
  quote: `${"compiling a module\n".repeat(200)}ENOSPC: no space left`,
};

async function toNtfy(alert) {
  return await ntfy.post(sanitize(alert), new URL(`https://ntfy.sh/${TOPIC}`));
}

for (
  const [what, change] of Object.entries({
    "long output": {},
    "two buttons": { buttons: buttons("Run again", "Pause") },
    "output that JSON escapes": { quote: `${'<a href="x">&\n'.repeat(400)}ENOSPC: no space left` },
    "a Japanese title and choices": {
      headline: "語".repeat(60),
      buttons: buttons("あ".repeat(200), "い".repeat(200), "う".repeat(200)),
    },
    "many long lines": {
      lines: ["Next: fix it.", ...Array.from("abcdef", (it) => it.repeat(500))],
    },
  })
) {
  Deno.test(`an ntfy alert with ${what} reaches a phone whole, with its cause`, async () => {
    const alert = { ...FAILURE, ...change };
    const post = await toNtfy(alert);
    const bytes = pushBytes(post, alert.headline);
    assert.ok(bytes <= 4000, `${bytes} bytes`);
    assert.match(post.body, /^(> .*\n)*> .*ENOSPC: no space left\n/);
    assert.ok(
      post.body.endsWith(`\nclaude-quota-guard job nightly FAILED\nHost: ${Deno.hostname()}`),
    );
  });
}

Deno.test("ntfy's text repeats neither the title nor what the buttons do", async () => {
  const { body } = await toNtfy({ ...FAILURE, buttons: buttons("Run again", "Pause") });
  assert.doesNotMatch(body, /exit 1|resume/);
  assertHas((await toNtfy(FAILURE)).body, "resume nightly");
});

Deno.test("choices that are too long for a button are numbered, and spelt out", async () => {
  const choices = ["Keep the orders table, and archive the rows before May", "No"];
  const commands = choices.map((choice) => `Choice: ${choice}`);
  const { headers, body } = await toNtfy({ ...FAILURE, commands, buttons: buttons(...choices) });
  const labels = JSON.parse(headers.Actions).map(({ label }) => label);
  assert.deepEqual(labels, ["1. Keep the orders table, and archive the r…", "No"]);
  assertHas(body, ...commands);
});

Deno.test("a channel that cannot show an alert's buttons gives the commands", () => {
  assertHas(render({ ...FAILURE, buttons: buttons("Pause") }, { limit: 1900 }), "resume nightly");
});

Deno.test("a line with no room goes whole, the next step last, and the alert says so", () => {
  const next = `Next: cd /a && claude --resume ${"n".repeat(200)}`;
  const lines = [next, "Short.", `Open it with: cd /a && claude ${"o".repeat(150)}`];
  const text = render({ ...FAILURE, lines, commands: [] }, { limit: 600 + Deno.hostname().length });
  assertHas(text, `${next}\nShort.\nLeft out: 1 line.`, "ENOSPC");
  assert.doesNotMatch(text, /Open it/);
});
