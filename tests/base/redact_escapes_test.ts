import assert from "node:assert/strict";
import * as fc from "fast-check";
import { keepSecret, redact, safeLine, safeTail } from "../../lib/base/redact.ts";
import { attempt } from "../../lib/base/errors.ts";
import { madeOf, property } from "../support/property.ts";
import { dressedSecret, LEAK } from "./dresses.ts";

property("a secret is hidden in any dress, wherever it is cut afterwards", [
  dressedSecret,
  fc.integer({ min: 1, max: 200 }),
], (text, length) => {
  for (const safe of [redact(text), safeLine(text, length), safeTail(text, length % 30 + 1)]) {
    assert.doesNotMatch(safe, LEAK);
  }
}, 1500);

const nearSecrets = madeOf(
  '"',
  "\\",
  "'",
  "\n",
  "password=",
  "token",
  ":",
  "://",
  "@",
  "%22",
  "1234",
);

property("a line of JSON is still JSON, with the same fields", [
  fc.oneof(dressedSecret, nearSecrets),
  nearSecrets,
], (first, second) => {
  const line = JSON.stringify({ first, token: 123456, second, last: [true] });
  const safe = attempt(() => JSON.parse(redact(line)));
  assert.deepEqual(Object.keys(safe ?? {}), ["first", "token", "second", "last"]);
}, 1000);

Deno.test("only the secret goes, and its dress stays", () => {
  for (
    const [text, safe] of [
      [
        String.raw`{"c":"key:\nsk-ant-api03-abc\nnext"}`,
        String.raw`{"c":"key:\n[redacted]\nnext"}`,
      ],
      [String.raw`{"c":"PASSWORD=\"a b\" ok"}`, String.raw`{"c":"PASSWORD=\"[redacted]\" ok"}`],
      ["\x1b[31msk-ant-abc\x1b[0m ok", "\x1b[31m[redacted]\x1b[0m ok"],
      ["postgres://u:a@b@db/app", "postgres://[redacted]@db/app"],
      ["postgres://u:a/b%20c@db", "postgres://[redacted]@db"],
      ["DB_PASSWORD=a;b&c,d ok", "DB_PASSWORD=[redacted] ok"],
      ["/cb?token=abcd&page=2", "/cb?token=[redacted]&page=2"],
      ["password: swordfish\nnext", "password: [redacted]\nnext"],
      [
        "<a>&quot;token&quot;: &quot;abc&quot;</a>",
        "<a>&quot;token&quot;: &quot;[redacted]&quot;</a>",
      ],
    ]
  ) assert.equal(redact(text), safe);
});

Deno.test("a secret is hidden behind any escape, and in YAML with no digit to mark it", () => {
  const token = "glpat-QZXJQZXJQZXJQZXJ";
  for (
    const text of [
      ...["\\f", "\\012", "\x9b31m", "#033[31m", "[31m"].map((escape) => `a ${escape}${token}`),
      token.replace("-", "-\x1b]8;;\x1b\\"),
      `\x1b]8;;https://host/?token=QZXJQZ\x07link`,
      [...token].join("\0"),
      "client_secret: QZXJQZXJQZXJ",
      "POSTGRES_PASSWORD: QZXJQZ # for now",
      "- name: DB_PASSWORD\n  value: QZXJQZ",
      "password=&apos;QZXJQZ&apos;",
    ]
  ) assert.doesNotMatch(redact(text).replaceAll("\0", ""), LEAK, text);
});

Deno.test("a key that lacks its start or its end is hidden, and the error after it is not", () => {
  const body = `+${"QZXJ".repeat(16)}\n`.repeat(5);
  const error = "Error: cannot read /etc/app/key.pem (permission denied)";
  for (
    const text of [
      `+-----BEGIN EC PRIVATE KEY-----\n${body}+QZXJQZ\n${error}`,
      `${body}+QZXJQZ==\n+-----END EC PRIVATE KEY-----\n${error}`,
      `Private-Lines: 5\n${body}Private-MAC: 0f\n${error}`,
    ]
  ) {
    assert.doesNotMatch(redact(text), LEAK);
    assert.ok(redact(text).endsWith(`\n${error}`), redact(text));
  }
});

Deno.test("a secret that we hold is hidden however it is escaped", () => {
  const secret = 'QZXJ7 "a\\b%41/é';
  keepSecret(secret);
  for (const text of [secret, JSON.stringify([secret]), secret.replace("ZX", "\x1b[1mZX\x1b[m")]) {
    assert.doesNotMatch(redact(text), LEAK);
  }
  keepSecret("https://example.com/hooks/QZXJ79?a=1");
  assert.doesNotMatch(redact(encodeURIComponent("https://example.com/hooks/QZXJ79?a=1")), LEAK);
});

Deno.test("the pieces of a streamed answer are hidden", () => {
  const piece = (text) => JSON.stringify({ delta: { type: "text_delta", text } });
  assert.doesNotMatch(redact(`${piece("sk-a")}\n${piece("nt-QZXJ79")}`), LEAK);
});

Deno.test("what only resembles a secret stays readable", () => {
  for (
    const text of [
      '{"apiKeySource":"none","token":null,"secret":{"a":1},"max_tokens":4096}',
      "https://registry.example.com:8443/@scope/name git@example.com:a/b.git",
      "GITHUB_TOKEN: unset\nPWD=/srv/app\nmysql -h db -p app\nToken>none of it</b>",
      "if (token == other) at C:\\new\\table, 100%25 done",
      `-----BEGIN CERTIFICATE-----\n${"QZXJ".repeat(16)}\n-----END CERTIFICATE-----`,
    ]
  ) assert.equal(redact(text), text);
});

// A pattern that matched slowly would keep this from ever finishing.
Deno.test("megabytes of escapes and markers are read to the end", () => {
  for (
    const unit of [
      "\\",
      "%25",
      "\x1b[",
      "\\n",
      'token="',
      "token=\\",
      "password: a ",
      "://a:b",
      "SG.",
      "'PASS=",
      "mysql a ",
      "token=a;",
      "_KEY value",
      "\0a",
      "sk-",
      "-----BEGIN PRIVATE KEY-----\n",
      "-----END PRIVATE KEY-----a\n",
      '["sk-ant-a"]\n',
    ]
  ) {
    assert.match(
      redact(`${unit.repeat(1_000_000 / unit.length)}\nsk-ant-a`),
      /\[redacted\]$/,
      unit,
    );
  }
});
