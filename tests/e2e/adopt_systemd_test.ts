import assert from "node:assert/strict";
import { adopt, guard, shim } from "../schedule/adopt/support.ts";
import { fakeSystemctl } from "../schedule/fakes.ts";
import { adoptHere, resultsIn } from "../schedule/here.ts";
import { execStarts, needs, verifyUnits } from "../schedule/tools.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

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
    "script": `WorkingDirectory=%h\nExecStart=-/bin/sh nightly.sh`,
    "wrapped": `ExecStart=/usr/bin/env FOO=1 ${real} -p hi`,
  };
  const files = Object.entries(cases).map(([name, lines]) => writeUnit(box, name, lines));
  const commandOf = (file) => execStarts(verifyUnits(box.home, [file])).at(-1);
  const [texts, before] = [files.map((file) => box.read(file)), files.map(commandOf)];

  await adopt(box);
  for (const [index, label] of Object.keys(cases).entries()) {
    const command = commandOf(files[index]);
    const expected = before[index].map((word) => word.replace(real, shim(box)));
    assert.deepEqual(command, [guard(box), "--job", label, "--catch-up=6h", "--", ...expected]);
    await box.launch(command, { cwd: box.home, env: { CLAUDE_REAL_BIN: undefined } }).done;
  }
  assert.deepEqual(Object.values(await resultsIn(box)), files.map(() => "ok"));
  assertHas(box.read(files[3]), `ExecStart=-${guard(box)}`);
  assert.ok(systemctl.calls.includes("--user daemon-reload"));

  assertHas(await adoptHere(box), "Nothing to adopt");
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
    "variable": ["ExecStartPre", `ExecStartPre=/bin/rm \${OLD}\n${call}`],
    "empties": ["append:", `${call}\nStandardOutput=truncate:/tmp/report`],
    "brief": ["time limit", `${call}\nTimeoutStartSec=500ms`],
    "each@": ["template", call],
    "hidden": ["home folder", `${call}\nProtectHome=yes`],
    "overridden": ["override.conf", "ExecStart=/bin/true"],
  };
  for (const [name, [, lines]] of Object.entries(cases)) writeUnit(box, name, lines);
  const folder = `${box.home}/.config/systemd/user`;
  box.write(`${folder}/overridden.service.d/override.conf`, `[Service]\nExecStart=\n${call}\n`);
  const before = box.everythingIn(folder);
  const said = await adoptHere(box);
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

e2e("a unit's earlier commands run inside its job, in order, or not at all", async (box) => {
  fakeSystemctl(box);
  const file = writeUnit(
    box,
    "steps",
    [
      `ExecStartPre=/bin/sh -c "echo \\"it's 100%%\\" $$0 >> steps" \\\n  %h`,
      "ExecStartPre=-/bin/false",
      "ExecStart=/bin/sh -c 'echo second >> steps'",
      `ExecStart=${box.realClaude} -p hi`,
    ].join("\n"),
  );
  const original = box.read(file);
  box.claude("echo claude >> steps; echo OK");
  await adoptHere(box);
  const commands = execStarts(verifyUnits(box.home, [file]));
  assert.equal(commands.length, 1);
  const steps = `it's 100% ${box.home}\nsecond\nclaude\n`;
  await box.launch(commands[0]).done;
  assert.equal(box.read("steps"), steps);
  await runHere(box, ["pause", "steps"]);
  await box.launch(commands[0]).done;
  assert.equal(box.read("steps"), steps);
  await adoptHere(box, "--undo");
  assert.equal(box.read(file), original);
}, needs("systemd-analyze"));

e2e("a unit's time limit becomes the job's, which does not count a wait", async (box) => {
  fakeSystemctl(box);
  const cases = {
    "start": ["TimeoutStartSec=1h 30min", "--timeout 90m", "\nTimeoutStartSec=infinity\n"],
    "both": ["TimeoutSec=45", "--timeout 45s", "\nTimeoutSec=45\nTimeoutStartSec=infinity\n"],
    "simple": ["Type=simple\nRuntimeMaxSec=2 hours", "--timeout 2h", "RuntimeMaxSec=infinity"],
  };
  const files = Object.entries(cases)
    .map(([name, [limit]]) => writeUnit(box, name, `${limit}\nExecStart=claude -p hi`));
  const texts = files.map((file) => box.read(file));
  await adoptHere(box);
  Object.values(cases).forEach(([, ...parts], at) => assertHas(box.read(files[at]), ...parts));
  await adoptHere(box, "--undo");
  assert.deepEqual(files.map((file) => box.read(file)), texts);
});
