import assert from "node:assert/strict";
import { statusOf } from "../circuit/stored.ts";
import { AGENT } from "../support/agent.ts";
import { NOW, OK, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";

function logInAs(box, user, { folder = box.home, organisation = "own" } = {}) {
  const oauthAccount = { accountUuid: user, organizationUuid: organisation };
  box.write(`${folder}/.claude.json`, JSON.stringify({ projects: {}, oauthAccount }, null, 2));
}

async function spend(box) {
  box.claude(WEEKLY_LIMIT);
  await box.call();
  box.claude(OK);
}

e2e("each login in a folder has its own readings", async (box) => {
  const redraw = async (used_percentage) => {
    const rate_limits = { seven_day: { used_percentage, resets_at: NOW + 86_400 } };
    return (await box.run(["statusline"], { input: JSON.stringify({ rate_limits }) })).stdout;
  };
  const fire = async () => (await box.job("j", "echo ran", ["--yield-at", "80%"])).stdout;
  logInAs(box, "a");
  assertHas(await redraw(95), "95%");
  logInAs(box, "b");
  assertHas(await redraw(10), "10%");
  assert.equal(await fire(), "ran\n");
  logInAs(box, "a");
  assert.equal(await fire(), "");
});

e2e("a limit stops its login in any folder, and no other login", async (box) => {
  logInAs(box, "a");
  await spend(box);
  assert.equal(statusOf(box).circuits[0].account, "default");
  const folder = `${box.home}/other`;
  logInAs(box, "a", { folder });
  assert.equal((await box.call([], { env: { CLAUDE_CONFIG_DIR: folder } })).code, 75);
  logInAs(box, "b");
  assert.equal((await box.call()).code, 0);
  assert.doesNotMatch((await box.run(["statusline"])).stdout, /stopped/);
  logInAs(box, "a", { organisation: "work" });
  assert.equal((await box.call()).code, 0);
  logInAs(box, "a");
  assert.equal((await box.call()).code, 75);
});

e2e("a circuit is never probed with the login that took its place", async (box) => {
  logInAs(box, "a");
  await spend(box);
  logInAs(box, "b");
  const probes = box.probes.length;
  box.now += 3 * 3600;
  for (const command of ["tick", "recover"]) await box.run([command]);
  assert.deepEqual([box.probes.length, statusOf(box).is_open], [probes, true]);
});

e2e("a folder's second login is probed by a process that has another credential", async (box) => {
  logInAs(box, "a");
  await box.call();
  logInAs(box, "b");
  await spend(box);
  assert.match(statusOf(box).circuits[0].account_name, /^login \w{6} in ~\/\.claude$/);
  await box.run(["recover"], { env: { ANTHROPIC_API_KEY: "key" } });
  assert.equal(statusOf(box).is_open, false);
});

e2e("what was stored for a folder goes to the first login that is seen in it", async (box) => {
  await spend(box);
  logInAs(box, "a");
  assert.equal((await box.call()).code, 75);
  logInAs(box, "b");
  assert.equal((await box.call()).code, 0);
});

for (const when of ["before it starts", "in its call"]) {
  e2e(`a job that meets a limit ${when} goes on with another login`, async (box) => {
    logInAs(box, "a");
    box.write("limit", "");
    if (when === "in its call") box.claude(AGENT, WEEKLY_LIMIT);
    else await spend(box);
    const fired = box.shell(`"$GUARD" --job j --catch-up=7d -- claude -p hi 2> err`);
    await until(() => box.read("err")?.includes("at most"));
    Deno.removeSync(box.path("limit"));
    logInAs(box, "b");
    assert.equal((await fired).code, 0);
    logInAs(box, "a");
    assert.equal((await box.call()).code, 75);
  });
}
