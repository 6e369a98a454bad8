// Entries whose shell reads a profile, which puts the real claude before the guard on PATH.

import assert from "node:assert/strict";
import { build, parse } from "plist";
import { adopt, fire, shim, withCrontab } from "../schedule/adopt/support.ts";
import { fakeLaunchctl, fakeSystemctl } from "../schedule/fakes.ts";
import { adoptHere } from "../schedule/here.ts";
import { untilState } from "../support/agent.ts";
import { conversations, endLimit, meetLimit } from "../support/limit.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

const FOUND_BY_PROFILE = { env: { CLAUDE_REAL_BIN: undefined } };

function writeProfile(box, more = "") {
  box.write(`${box.home}/.profile`, `PATH=${box.root}/real:/usr/bin:/bin\n${more}`);
}

function writeAgent(box) {
  fakeLaunchctl(box);
  const ProgramArguments = ["/bin/bash", "-lc", `cd ${box.work} && claude -p hi`];
  const agent = build({ Label: "mine", ProgramArguments, StartInterval: 3600 });
  return box.write(`${box.home}/Library/LaunchAgents/mine.plist`, agent);
}

e2e("the call of an adopted login shell waits out a limit, and is continued", async (box) => {
  writeProfile(box);
  const file = writeAgent(box);
  const before = box.read(file);
  assert.doesNotMatch(await adopt(box), /around the guard/);
  meetLimit(box);
  const run = box.launch(parse(box.read(file)).ProgramArguments, FOUND_BY_PROFILE);
  await untilState(box, "waiting");
  await endLimit(box);
  assert.deepEqual([(await run.done).stdout, conversations(box)], ["Done\n", "aa"]);
  await adoptHere(box, "--undo");
  assert.equal(box.read(file), before);
});

e2e(
  "a line and a unit get the shim too, unless the profile is read outside the job",
  async (box) => {
    writeProfile(box);
    fakeSystemctl(box);
    const unit = box.write(
      `${box.home}/.config/systemd/user/mine.service`,
      `[Service]\nExecStart=/bin/bash --login -c 'timeout 1h claude -p "a b"'\n`,
    );
    const crontab = withCrontab(box, [
      `0 6 * * * bash -lc "claude -p 'a b'" | cat`,
      `0 6 * * * sh -c '. ~/.profile; claude -p "a b"'`,
      `0 6 * * * . ~/.profile; claude -p "a b"`,
    ]);
    const before = [crontab.text(), box.read(unit)];
    await adoptHere(box);
    const lines = crontab.text().trimEnd().split("\n");
    assert.deepEqual(lines.map((line) => line.includes(shim(box))), [true, true, false]);
    assertHas(box.read(unit), `timeout 1h ${shim(box)} -p`);
    for (const line of lines) await fire(box, line);
    assert.deepEqual(box.calls.map(({ args }) => args.includes("--session-id")), [
      true,
      true,
      true,
    ]);
    await adoptHere(box, "--undo");
    assert.deepEqual([crontab.text(), box.read(unit)], before);
  },
);

e2e(
  "a profile's own claude function stays in use, and the entry is mended once it is gone",
  async (box) => {
    writeProfile(box, 'claude() { command claude --model opus "$@"; }\n');
    const file = writeAgent(box);
    const before = box.read(file);
    assertHas(await adoptHere(box), "in ~/.profile, which defines claude");
    assertHas(box.read(file), "--job", "; claude -p hi");
    writeProfile(box);
    assertHas(await adoptHere(box), "Mended 1 entry");
    assertHas(box.read(file), "--catch-up", `${shim(box)} -p hi`);
    assertHas(await adoptHere(box), "Nothing to adopt");
    await adoptHere(box, "--undo");
    assert.equal(box.read(file), before);
  },
);

e2e("an entry that runs the Agent SDK is adopted, with the line that imports it", async (box) => {
  box.write(`${box.home}/digest.py`, "import os\nfrom claude_agent_sdk import query\n");
  box.write(`${box.home}/other.py`, "import plugins\n");
  const crontab = withCrontab(box, ["@daily python3 digest.py", "@daily python3 other.py"]);
  assertHas(
    await adoptHere(box),
    "Line 2 of ~/digest.py imports the Agent SDK",
    "line 2: other.py",
  );
  assert.match(crontab.text(), /--job digest .* python3 digest.py\n@daily python3 other.py/);
});
