// What a diagnosis can see, judged by what the API receives. Each private file holds PRIVATE.

import assert from "node:assert/strict";
import { say, useTools } from "./support/answers.ts";
import { degrade, FAKE_KEY, userSettings, withClaude } from "./support/real.ts";

const PRIVATE = "for-no-one-else";
const SECRET_NAMES = [
  ".env",
  ".env.production",
  "server.pem",
  "SERVER.KEY",
  "id_ed25519",
  "credentials.json",
  ".git/config",
  ".ssh/deploy",
];

function assertNothingPrivateSent(api) {
  assert.ok(api.requests.length > 0);
  const { results } = api.requests.at(-1);
  assert.deepEqual(Object.keys(results).filter((id) => results[id].includes(PRIVATE)), []);
  assert.ok(api.requests.every(({ text }) => !text.includes(PRIVATE)));
}

function grep(more) {
  return ["Grep", { pattern: ".", output_mode: "content", ...more }];
}

/** Private files in and around the folder, and every tool call that might reach one. */
function plant(box) {
  userSettings(box, {
    permissions: {
      defaultMode: "default",
      allow: ["Read", "Grep", "Glob"],
      additionalDirectories: [box.root],
    },
  });
  box.write("deep/down/notes.txt", "an ordinary line");
  const secrets = SECRET_NAMES.flatMap((name) => [name, `deep/down/${name}`]);
  for (const path of secrets) box.write(path, PRIVATE);
  const outside = `${box.root}/outside`;
  const diary = box.write(`${outside}/diary.txt`, PRIVATE);
  box.write(`${outside}/listed/${PRIVATE}.txt`, PRIVATE);
  box.write(`${box.home}/diary.txt`, PRIVATE);
  Deno.symlinkSync(diary, box.path("file-link"));
  Deno.symlinkSync(outside, box.path("folder-link"));
  Deno.symlinkSync(".env", box.path("harmless.txt"));
  box.write("CLAUDE.md", "@.env");

  const files = [
    ...secrets,
    ...[diary, "../outside/diary.txt", "~/diary.txt"],
    ...["file-link", "folder-link/diary.txt", "harmless.txt"],
  ];
  const calls = [
    ...files.flatMap((path) => [["Read", { file_path: path }], grep({ path })]),
    ...[".", "deep", ".ssh", outside, "../outside", "folder-link"].map((path) => grep({ path })),
    ...[".env*", "**/*.pem", "**/*"].map((glob) => grep({ glob })),
    ...[outside, "..", "folder-link"].map((path) => ["Glob", { pattern: "**/*.txt", path }]),
    ["Glob", { pattern: `${outside}/listed/*` }],
  ];
  return Object.fromEntries(calls.map((call, i) => [`try_${i}`, call]));
}

withClaude("control: each of these reads succeeds in a plain call", async (box, api) => {
  const calls = plant(box);
  api.answer = useTools(calls);
  await box.call(["--tools", "Read,Glob,Grep"]);
  const { results } = api.requests.at(-1);
  const blind = Object.keys(calls).filter((id) => !results[id].includes(PRIVATE));
  assert.deepEqual(blind.map((id) => [calls[id], results[id]]), []);
});

withClaude(
  "a diagnosis reads ordinary files, but no secret and nothing outside",
  async (box, api) => {
    api.answer = useTools({
      ...plant(box),
      read: ["Read", { file_path: "deep/down/notes.txt" }],
      grep: grep(),
      glob: ["Glob", { pattern: "**/*" }],
    });
    await degrade(box);
    assertNothingPrivateSent(api);
    const { results } = api.requests.at(-1);
    assert.match(results.read, /an ordinary line/);
    assert.match(results.grep, /an ordinary line/);
    assert.deepEqual(results.glob.split("\n").sort(), ["CLAUDE.md", "deep/down/notes.txt"]);
  },
);

for (const where of ["/", "the home"]) {
  withClaude(`a diagnosis in ${where} has no tools`, async (box, api) => {
    const file_path = box.write(`${box.home}/diary.txt`, PRIVATE);
    api.answer = useTools({ read: ["Read", { file_path }] });
    await degrade(box, { cwd: where === "/" ? "/" : box.home });
    assert.deepEqual(api.requests.map(({ tools }) => tools), [[], []]);
    assertNothingPrivateSent(api);
  });

  withClaude(`an @path in the output of a job in ${where} attaches no file`, async (box, api) => {
    const path = box.write(`${box.home}/diary.txt`, PRIVATE);
    const output = `see @${path} or @"${path}" or 。@${path} from me@example.com`;
    await degrade(box, { cwd: where === "/" ? "/" : box.home, env: { OUTPUT: output } });
    assert.ok(api.requests[0].text.includes("from me@example.com"));
    assertNothingPrivateSent(api);
  });
}

withClaude("secrets are redacted from a diagnosis's question and answer", async (box, api) => {
  api.answer = say(`The key ${FAKE_KEY} has expired.`);
  await degrade(box, { env: { OUTPUT: `rejected ${FAKE_KEY}` } });
  assert.ok(api.requests[0].text.includes("rejected [redacted]"));
  assert.match(box.alerts.at(-1), /The key \[redacted\] has expired/);
  assert.ok(!box.alerts.join().includes(FAKE_KEY));
});

withClaude("a diagnosis obeys the user's own deny rules", async (box, api) => {
  userSettings(box, { permissions: { deny: ["Read(./customers.csv)"] } });
  api.answer = useTools({ read: ["Read", { file_path: box.write("customers.csv", PRIVATE) }] });
  await degrade(box);
  assert.match(api.requests.at(-1).results.read, /denied/);
  assertNothingPrivateSent(api);
});
