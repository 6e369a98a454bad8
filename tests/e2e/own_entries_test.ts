// What the other commands make of the entries that a person wrote.

import assert from "node:assert/strict";
import { build } from "plist";
import { statOf } from "../../lib/base/files.ts";
import { guard, withCrontab } from "../schedule/adopt/support.ts";
import { fakeLaunchctl, fakeSystemctl } from "../schedule/fakes.ts";
import { adoptHere } from "../schedule/here.ts";
import { viewOf } from "../support/agent.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { viewHere } from "../support/subcommands.ts";

/** One entry in each scheduler, none of which has the word claude in it. */
function threeEntries(box) {
  fakeLaunchctl(box);
  fakeSystemctl(box);
  const script = box.script(`${box.home}/nightly.sh`, "claude -p hi");
  const agent = build({ Label: "mine", ProgramArguments: [script], StartInterval: 60 });
  const files = [
    withCrontab(box, ["0 5 * * * backup", `0 6 * * * ${script}`]).file,
    box.write(`${box.home}/Library/LaunchAgents/mine.plist`, agent),
    box.write(`${box.home}/.config/systemd/user/mine.service`, `[Service]\nExecStart=${script}\n`),
  ];
  return () => files.map((file) => box.read(file));
}

async function findings(box) {
  const { checks } = await viewHere(box, "health");
  return checks.filter(({ check }) => check === "own-entries");
}

e2e("health warns of an unguarded entry in each scheduler, until it is adopted", async (box) => {
  threeEntries(box);
  const { checks } = await viewOf(box, "health");
  const warnings = checks.filter(({ check }) => check === "own-entries");
  assert.deepEqual(
    warnings.map(({ level, fix }) => `${level} ${fix}`),
    Array(3).fill("WARN claude-quota-guard adopt"),
  );
  assertHas(
    JSON.stringify(warnings),
    "crontab line 2",
    "mine.plist",
    "mine.service",
    "~/nightly.sh",
  );
  await adoptHere(box);
  assert.deepEqual((await findings(box)).map(({ level }) => level), ["OK"]);
});

e2e("install shows the status line, and ends with how many could be adopted", async (box) => {
  const texts = threeEntries(box);
  const before = texts();
  const { stdout } = await box.run(["install", "--yes", "--scheduler=none"]);
  const line = JSON.parse(`{${/"statusLine".*/.exec(stdout)}}`).statusLine;
  assert.deepEqual(line, {
    type: "command",
    command: "~/.local/bin/claude-quota-guard statusline",
  });
  assert.match(stdout, /3 entries of your own could be adopted.*claude-quota-guard adopt\n$/);
  assert.deepEqual([texts(), statOf(`${box.home}/.claude/settings.json`)], [before, undefined]);
});

e2e("uninstall offers to put the adopted entries back", async (box) => {
  const texts = threeEntries(box);
  const before = texts();
  await adoptHere(box);
  const { stdout } = await box.run(["uninstall"]);
  assertHas(stdout, "adopt --undo", "Put back the entry of the job nightly");
  assert.doesNotMatch(stdout, /yours to edit/);
  assert.notDeepEqual(texts(), before);
  assert.equal((await box.run(["uninstall", "--yes"])).code, 0);
  assert.deepEqual([texts(), statOf(guard(box))], [before, undefined]);
});

e2e("what cannot be followed is named, and never said to be guarded", async (box) => {
  box.write(`${box.home}/site/Makefile`, "report:\n\tclaude -p hi\n");
  box.write(`${box.home}/app/package.json`, '{"scripts": {"tidy": "node tidy.js"}}');
  withCrontab(box, [
    "@daily make -C site report",
    "@daily cd app && timeout 1h npm run tidy",
    "@daily python3 -m agent",
    "@daily rsync -a site backup",
  ]);
  const found = (await findings(box)).map(({ level, message }) => `${level} ${message}`);
  assert.equal(found.length, 3);
  assert.match(found[0], /^WARN crontab line 1 .*through make, and ~\/site\/Makefile calls claude/);
  assert.match(found[1], /^OK crontab line 2 .*could not be followed through npm/);
  assert.match(found[2], /^OK crontab line 3 .*could not be followed through python3/);
  assertHas(
    await adoptHere(box),
    "Nothing to adopt.",
    "line 1: make",
    "line 2: npm",
    "--job LABEL",
  );
});
