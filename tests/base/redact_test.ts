import assert from "node:assert/strict";
import { redact, redactWords } from "../../lib/base/redact.ts";

const HUSH = "hush0hush1hush2hush3hush4hush5hush6";

Deno.test("tokens, keys and webhook URLs are hidden", () => {
  for (
    const text of [
      `sk-ant-oat01-${HUSH}`,
      `ghp_${HUSH}`,
      `Authorization: Bearer ${HUSH}`,
      `https://discord.com/api/webhooks/1/${HUSH}?wait=true`,
      `https://hooks.slack.com/services/T/B/${HUSH}`,
      `curl https://example.com/bot123456789:${HUSH}/sendMessage`,
      `postgres://me:${HUSH}@db/app`,
      `AWS_SECRET_ACCESS_KEY=${HUSH}`,
      `{"api_key": "${HUSH}"}`,
      `password: ${HUSH}`,
      `--token ${HUSH}`,
      `curl -u bob:${HUSH}`,
      `SECRET_KEY_BASE=${HUSH} DB_PASS=${HUSH}`,
      "{'password': 'hush'}",
      `-----BEGIN RSA PRIVATE KEY-----\n${HUSH}\n${HUSH}`,
    ]
  ) assert.doesNotMatch(redact(text), /hush/, text);
});

Deno.test("messages about credentials stay readable", () => {
  for (
    const text of [
      "Failed to authenticate. API Error: 401 Invalid bearer token",
      "Failed to refresh OAuth token: another Claude Code process is refreshing it",
      "login failed: password expired\nrefresh_token: invalid_grant\ntest_pass: 120/120",
      '{"input_tokens":100} task-runner-with-a-long-name https://status.claude.com',
    ]
  ) assert.equal(redact(text), text);
});

Deno.test("a secret that is one word of a command is hidden whole", () => {
  assert.deepEqual(
    redactWords(["PASSWORD=hush hush", "--token", "hush hush", "-c", "PASSWORD=hush run"]),
    ["PASSWORD=[redacted]", "--token", "[redacted]", "-c", "PASSWORD=[redacted] run"],
  );
});

// A pattern that matched slowly would keep this from ever finishing.
Deno.test("megabytes that nearly match are left as they are", () => {
  for (
    const unit of [
      "://a:",
      "eyJ",
      "eyJaaaaaaaa-",
      "1",
      "token: ",
      "https://",
      "-----BEGIN ",
      "Bearer ",
    ]
  ) {
    const text = unit.repeat(1_000_000 / unit.length);
    assert.ok(redact(text) === text, unit);
  }
});
