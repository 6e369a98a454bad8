// What we take for a call's account, model and need of quota, beside what the API receives.

import assert from "node:assert/strict";
import { hoursFromNow, limit, onlyFor, say, useTools } from "./support/answers.ts";
import { degrade, FAKE_KEY, FAKE_LOGIN, userSettings, withClaude } from "./support/real.ts";

const WEEKLY = limit("seven_day", hoursFromNow(50));
const WITH_KEY = JSON.stringify({ env: { ANTHROPIC_API_KEY: FAKE_KEY } });

function limitOnly(api, spent) {
  api.answer = (request) => (request.credential === spent ? WEEKLY : say("OK"))(request);
}

/** Has the default login meet its limit. */
async function spendLogin(box, api) {
  limitOnly(api, FAKE_LOGIN);
  await box.call();
  assert.equal((await box.call()).code, 75);
}

function makeRepository(box) {
  return box.shell(`git init -q repo && cd repo && mkdir sub &&
    git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m first &&
    git worktree add -q ../tree`);
}

withClaude(
  "a login kept elsewhere and a profile run during the default's limit",
  async (box, api) => {
    const write = (path, json) => box.write(`${box.home}/${path}`, JSON.stringify(json), 0o600);
    const login = JSON.parse(box.read(`${box.home}/.claude/.credentials.json`)).claudeAiOauth;
    write("other/.credentials.json", { claudeAiOauth: { ...login, accessToken: "other" } });
    write(".config/anthropic/configs/work.json", {
      version: "1.0",
      base_url: api.origin,
      authentication: { type: "user_oauth" },
    });
    write(".config/anthropic/credentials/work.json", {
      version: "1.0",
      type: "oauth_token",
      access_token: "work",
      expires_at: box.now + 86_400,
    });
    await spendLogin(box, api);
    for (
      const [env, credential] of [
        [{ CLAUDE_SECURESTORAGE_CONFIG_DIR: `${box.home}/other` }, "other"],
        [{ ANTHROPIC_PROFILE: "work" }, "work"],
      ]
    ) {
      const { code } = await box.call([], { env });
      assert.deepEqual([code, api.requests.at(-1).credential], [0, credential]);
    }
    const env = { CLAUDE_CONFIG_DIR: `${box.home}/other`, CLAUDE_SECURESTORAGE_CONFIG_DIR: "" };
    assert.equal((await box.call([], { env })).code, 75);
  },
);

withClaude("local settings are those of the repository's root", async (box, api) => {
  await makeRepository(box);
  box.write("repo/.claude/settings.local.json", WITH_KEY);
  await spendLogin(box, api);
  for (const cwd of [box.path("repo/sub"), box.path("tree")]) {
    const { code } = await box.call([], { cwd });
    assert.deepEqual([code, api.requests.at(-1).credential], [0, FAKE_KEY]);
  }
});

withClaude("a call that skips the user's key is the login's, as is its probe", async (box, api) => {
  userSettings(box, JSON.parse(WITH_KEY));
  limitOnly(api, FAKE_LOGIN);
  assert.equal((await box.call(["--restricted"])).code, 1);
  assert.deepEqual([(await box.call()).code, api.requests.at(-1).credential], [0, FAKE_KEY]);

  box.now += 3 * 3600;
  const asked = api.requests.length;
  assert.equal((await box.call(["--setting-sources", "project,local"])).code, 75);
  assert.deepEqual(api.requests.slice(asked).map(({ credential }) => credential), [FAKE_LOGIN]);
});

withClaude("ANTHROPIC_DEFAULT_MODEL and a redirected alias name the model", async (box, api) => {
  api.answer = onlyFor("opus", limit("seven_day_opus", hoursFromNow(50)));
  await box.call();
  for (
    const [args, env] of [
      [[], { ANTHROPIC_DEFAULT_MODEL: "sonnet" }],
      [["--model", "default"], { ANTHROPIC_DEFAULT_MODEL: "sonnet" }],
      [["--model", "opus"], { ANTHROPIC_DEFAULT_OPUS_MODEL: "claude-sonnet-4-6" }],
    ]
  ) {
    const { code } = await box.call(args, { env });
    assert.deepEqual([code, api.requests.at(-1).family], [0, "sonnet"]);
  }
  assert.equal((await box.call([], { env: { ANTHROPIC_DEFAULT_MODEL: "haiku" } })).code, 75);
});

withClaude("calls that need no quota run during a limit, and prove nothing", async (box, api) => {
  await spendLogin(box, api);
  const asked = api.requests.length;
  for (
    const args of [
      ["sandbox", "status"],
      ["project", "help"],
      ["--init-only"],
      ...["/model", "/model sonnet", "/usage x", "/effort high", "/compact"].map((
        prompt,
      ) => ["-p", prompt]),
    ]
  ) assert.equal((await box.run(["claude", ...args])).code, 0, args.join(" "));
  assert.deepEqual([api.requests.length, (await box.status()).is_open], [asked, true]);

  box.write(".claude/commands/status.md", "Report on the project.");
  assert.equal((await box.run(["claude", "-p", "/status"])).code, 75);
});

withClaude("a diagnosis obeys the deny rules at the repository's root", async (box, api) => {
  await makeRepository(box);
  const deny = ["Read(./here.txt)", "Read(/sub/rooted.txt)", "Read(**/*.csv)"];
  box.write("repo/.claude/settings.local.json", JSON.stringify({ permissions: { deny } }));
  const names = ["here.txt", "rooted.txt", "rows.csv", "open.txt"];
  api.answer = useTools(Object.fromEntries(names.map((name, index) => [
    `read_${index}`,
    ["Read", { file_path: box.write(`repo/sub/${name}`, `inside ${name}`) }],
  ])));
  await degrade(box, { cwd: box.path("repo/sub") });
  assert.deepEqual(api.requests.at(-1).text.match(/inside \w+\.(txt|csv)/g), ["inside open.txt"]);
});

withClaude("a ~ in CLAUDE_CONFIG_DIR is a folder's name, and not the home", async (box, api) => {
  const keyed = (key) => JSON.stringify({ env: { ANTHROPIC_API_KEY: key } });
  box.write(`${box.home}/other/settings.json`, keyed("in-the-home"));
  box.write(box.path("~/other/settings.json"), keyed("in-the-folder"));
  const { code } = await box.call([], { env: { CLAUDE_CONFIG_DIR: "~/other" } });
  assert.deepEqual([code, api.requests.at(-1)?.credential], [0, "in-the-folder"]);
});

withClaude("a limit follows its login when the folder is given another", async (box, api) => {
  const folder = `${box.home}/.claude`;
  const login = JSON.parse(box.read(`${folder}/.credentials.json`)).claudeAiOauth;
  const logInAs = async (name) => {
    const claudeAiOauth = { ...login, accessToken: name };
    box.write(`${folder}/.credentials.json`, JSON.stringify({ claudeAiOauth }), 0o600);
    const file = `${box.env.CLAUDE_CONFIG_DIR ?? box.home}/.claude.json`;
    const oauthAccount = { accountUuid: name, organizationUuid: `of-${name}` };
    box.write(file, JSON.stringify({ ...JSON.parse(box.read(file) ?? "{}"), oauthAccount }));
    const { stdout } = await box.run(["claude", "auth", "status"]);
    assert.equal(JSON.parse(stdout).orgId, `of-${name}`, "claude reads the same file");
  };
  limitOnly(api, "a");
  await logInAs("a");
  await box.call();
  assert.equal((await box.call()).code, 75);
  await logInAs("b");
  assert.deepEqual([(await box.call()).code, api.requests.at(-1).credential], [0, "b"]);
  await logInAs("a");
  assert.equal((await box.call()).code, 75);
});
