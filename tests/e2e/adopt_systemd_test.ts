import assert from "node:assert/strict";
import { adopt, guard, jobResults, shim } from "../schedule/adopt/support.ts";
import { fakeSystemctl } from "../schedule/fakes.ts";
import { execStarts, needs, verifyUnits } from "../schedule/tools.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

function writeUnit(box, name, lines) {
  const text = `[Unit]\nDescription=Mine\n\n[Service]\nType=oneshot\n# ExecStart=old\n${lines}\n`;
  return box.write(`${box.home}/.config/systemd/user/${name}.service`, text);
}

e2e("a unit is wrapped in place, runs as a job, and comes back byte for byte", async (box) => {
  const systemctl = fakeSystemctl(box);
  const real = box.script(`${box.home}/.local/bin/claude`, `exec ${box.realClaude} "$@"`);
  box.script(`${box.home}/nightly.sh`, "claude -p hi");
  const cases = {
    "direct": `ExecStart=%h/.local/bin/claude -p "100%% of it" \\\n# why\n  --model sonnet`,
    "shell": `ExecStart=/bin/sh -c 'cd /tmp && ${real} -p "$$(echo hi)" > /dev/null'`,
    "quoted": `ExecStart = "${real}" -p 'it is'\r\nEnvironment="FOO=a b"\r`,
    "script": `ExecStartPre=/bin/true\nWorkingDirectory=%h\nExecStart=-/bin/sh nightly.sh`,
    "second": `ExecStart=/bin/true\nExecStart=/usr/bin/env FOO=1 ${real} -p hi`,
  };
  const files = Object.entries(cases).map(([name, lines]) => writeUnit(box, name, lines));
  const commandOf = (file) =>
    execStarts(verifyUnits(box.home, [file])).findLast((argv) => argv[0] !== "/bin/true");
  const [texts, before] = [files.map((file) => box.read(file)), files.map(commandOf)];

  await adopt(box);
  for (const [index, label] of Object.keys(cases).entries()) {
    const command = commandOf(files[index]);
    const expected = before[index].map((word) => word.replace(real, shim(box)));
    assert.deepEqual(command, [guard(box), "--job", label, "--", ...expected]);
    await box.launch(command, { cwd: box.home, env: { CLAUDE_REAL_BIN: undefined } }).done;
  }
  assert.deepEqual(Object.values(await jobResults(box)), files.map(() => "ok"));
  assertHas(box.read(files[3]), `ExecStart=-${guard(box)}`);
  assert.ok(systemctl.calls.includes("--user daemon-reload"));

  assertHas(await adopt(box), "Nothing to adopt");
  await adopt(box, "--undo");
  assert.deepEqual(files.map((file) => box.read(file)), texts);
}, needs("systemd-analyze"));

e2e("a unit that a job would harm is left, with the reason", async (box) => {
  fakeSystemctl(box);
  const call = `ExecStart=${box.realClaude} -p hi`;
  const cases = {
    "loops": ["Restart=always", `${call}\nRestart=always`],
    "goes-on": ["later ExecStart", `${call}\nExecStart=/bin/true`],
    "post": ["ExecStartPost", `${call}\nExecStartPost=/bin/true`],
    "each@": ["template", call],
    "hidden": ["home folder", `${call}\nProtectHome=yes`],
    "overridden": ["override.conf", "ExecStart=/bin/true"],
  };
  for (const [name, [, lines]] of Object.entries(cases)) writeUnit(box, name, lines);
  const folder = `${box.home}/.config/systemd/user`;
  box.write(`${folder}/overridden.service.d/override.conf`, `[Service]\nExecStart=\n${call}\n`);
  const before = box.everythingIn(folder);
  const said = await adopt(box);
  for (const [name, [reason]] of Object.entries(cases)) {
    assert.match(said, new RegExp(`${name}.service: .*${reason}`));
  }
  assert.equal(box.everythingIn(folder), before);
});

e2e("a linked unit stays a link, and undo keeps a later change to its other lines", async (box) => {
  fakeSystemctl(box);
  const link = writeUnit(box, "linked", "ExecStart=claude -p hi");
  const [text, file] = [box.read(link), box.path("linked.service")];
  Deno.renameSync(link, file);
  Deno.symlinkSync(file, link);
  await adopt(box);
  box.write(file, `${box.read(file).replace("--job linked", "$& --timeout 1h")}Nice=5\n`);
  await adopt(box, "--undo");
  assert.deepEqual([Deno.readLinkSync(link), box.read(file)], [file, `${text}Nice=5\n`]);
});
