import assert from "node:assert/strict";
import { fingerprint } from "../../lib/base/text.ts";
import { accountOfCommand, chooseModel } from "../../lib/claude/account.ts";
import { readArguments } from "../../lib/claude/arguments.ts";
import { callerSettings, settingsLayers } from "../../lib/claude/surroundings.ts";
import { e2e } from "../support/sandbox.ts";

/** The account of a call in the sandbox, with nothing of this process's environment. */
function accountIn(box, before = [], args = []) {
  const start = ["env", "-i", "-C", box.work, `HOME=${box.home}`];
  return accountOfCommand([...start, ...before, "claude", "-p", "hi", ...args]);
}

e2e("each credential is an account of its own", async (box) => {
  const ids = [];
  for (
    const variables of [
      "LANG=C",
      "CLAUDE_SECURESTORAGE_CONFIG_DIR=/a",
      "CLAUDE_SECURESTORAGE_CONFIG_DIR=/b",
      "ANTHROPIC_PROFILE=a",
      "ANTHROPIC_PROFILE=b",
      "ANTHROPIC_FEDERATION_RULE_ID=a ANTHROPIC_ORGANIZATION_ID=a",
      "CLAUDE_CODE_USE_MANTLE=1",
      "CLAUDE_CODE_USE_MANTLE=1 AWS_PROFILE=b",
      "CLAUDE_CODE_USE_ANTHROPIC_AWS=true",
      "CLAUDE_CODE_USE_ANTHROPIC_AWS=true ANTHROPIC_AWS_WORKSPACE_ID=b",
      "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD=1",
      "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD=1 ANTHROPIC_GOOGLE_CLOUD_PROJECT=b",
    ]
  ) ids.push((await accountIn(box, variables.split(" "))).id);
  assert.deepEqual([ids[0], new Set(ids).size], ["default", ids.length]);
});

e2e("one credential has one id, which is the one that earlier versions stored", async (box) => {
  const [login, key] = [await fingerprint("/a"), await fingerprint('[null,"k",null,"",null]')];
  const bedrock = await fingerprint('["CLAUDE_CODE_USE_BEDROCK",["p","","","",""],null,"",null]');
  for (
    const [variables, id] of [
      ["CLAUDE_CONFIG_DIR=/a CLAUDE_SECURESTORAGE_CONFIG_DIR=", "default"],
      ["CLAUDE_CODE_USE_MANTLE=0 ANTHROPIC_PROFILE= ANTHROPIC_ORGANIZATION_ID=a", "default"],
      ["CLAUDE_CONFIG_DIR=/a", login],
      ["CLAUDE_CONFIG_DIR=/b CLAUDE_SECURESTORAGE_CONFIG_DIR=/a/", login],
      ["ANTHROPIC_API_KEY=k", key],
      ["ANTHROPIC_API_KEY=k ANTHROPIC_PROFILE=a CLAUDE_SECURESTORAGE_CONFIG_DIR=/a", key],
      ["CLAUDE_CODE_USE_BEDROCK=1 AWS_PROFILE=p", bedrock],
    ]
  ) assert.equal((await accountIn(box, variables.split(" "))).id, id, variables);
});

e2e("a command's account is known behind env and plain wrappers, and no further", async (box) => {
  const name = async (line) => (await accountIn(box, line.split(" ")))?.name;
  assert.equal(await name("timeout -s KILL 10m nice -n 5 env CLAUDE_CONFIG_DIR=/a"), "login in /a");
  assert.equal(
    await name("CLAUDE_CONFIG_DIR=/a /usr/bin/env -u CLAUDE_CONFIG_DIR"),
    "default login",
  );
  assert.equal(await name("sudo -u other"), undefined);
  assert.equal(await accountOfCommand(["timeout", "5"]), undefined);
});

e2e("managed settings beat all others, whichever sources a call loads", (box) => {
  box.write("managed/managed-settings.json", '{"model": "opus", "apiKeyHelper": "first"}');
  box.write("managed/managed-settings.d/10-key.json", '\ufeff{"apiKeyHelper": "second"}\r\n');
  const where = { changes: { HOME: box.home }, cleared: true, folder: box.work };
  const call = readArguments(["--restricted", "--settings", '{"model": "haiku"}']);
  const { model, helper } = callerSettings(settingsLayers(where, call, box.path("managed")));
  assert.deepEqual([model, helper], ["opus", "second"]);
});

Deno.test("a model is sure unless something in the call can choose another", () => {
  const isSure = (args, settings = {}) =>
    chooseModel(readArguments(["-p", ...args]), { env: {}, ...settings }, () => "").modelIsSure;
  for (const args of [["hi"], ["/tmp/a.txt is wrong"], ["hi", "--model", "haiku"]]) {
    assert.equal(isSure(args), true, args.join(" "));
  }
  for (
    const args of [
      ["/plugin:review 12"],
      ["hi", "--agent", "reviewer"],
      ["hi", "-c"],
      ["hi", "--resume=id"],
      ["hi", "--model", "opusplan"],
      ["hi", "--model", "haiku", "--permission-mode", "plan"],
    ]
  ) assert.equal(isSure(args), false, args.join(" "));
  assert.equal(isSure(["hi"], { agent: "reviewer" }), false);
});
