import assert from "node:assert/strict";
import { statOf } from "../../lib/base/files.ts";
import { adopt, guard, shim } from "../schedule/adopt/support.ts";
import { fakeLaunchctl } from "../schedule/fakes.ts";
import { adoptHere, resultsIn } from "../schedule/here.ts";
import { needs, python, readPlists } from "../schedule/tools.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { runHere, viewHere } from "../support/subcommands.ts";

const strings = (...words) => words.map((word) => `\n\t\t<string>${word}</string>`).join("");
const runs = (...words) => `<key>ProgramArguments</key>\n\t<array>${strings(...words)}\n\t</array>`;

function writeAgent(box, name, body, saved = (text) => text) {
  const text = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
\t<!-- was: <key>ProgramArguments</key><array><string>old</string></array> -->
\t<key>Label</key><string>com.me.${name}</string>
\t${body}
\t<key>StartCalendarInterval</key>
\t<dict><key>Hour</key><integer>6</integer><key>Minute</key><integer>0</integer></dict>
</dict>
</plist>
`;
  return box.write(`${box.home}/Library/LaunchAgents/com.me.${name}.plist`, saved(text));
}

e2e("an agent is wrapped in place, runs as a job, and comes back byte for byte", async (box) => {
  const launchctl = fakeLaunchctl(box);
  const [real, script] = [box.realClaude, box.script(`${box.home}/nightly.sh`, "claude -p hi")];
  const cases = {
    "direct": [runs(real, "-p", "a &amp; b"), [shim(box), "-p", "a & b"]],
    "shell": [
      runs("/bin/sh", "-c", `cd /tmp &amp;&amp; ${real} -p "日本語"`),
      ["/bin/sh", "-c", `cd /tmp && ${shim(box)} -p "日本語"`],
    ],
    "cdata": [
      runs("/bin/sh", "-c", `<![CDATA[true && ${real} -p x </dev/null]]>`),
      ["/bin/sh", "-c", `true && ${shim(box)} -p x </dev/null`],
    ],
    "program": [`<key>Program</key>\n\t<string>${script}</string>`, [script]],
    "both": [
      `${runs("claude", "-p", "x")}\n\t<key>Program</key><string>${real}</string>`,
      [shim(box), "-p", "x"],
    ],
    "windows": [runs(script), [script], (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  };
  const files = Object.entries(cases).map(([name, [body, , saved]]) =>
    writeAgent(box, name, body, saved)
  );
  const [bytes, before] = [files.map((file) => Deno.readFileSync(file)), readPlists(...files)];
  box.write(`${launchctl.state}/com.me.direct`, "0");

  await adopt(box);
  const after = readPlists(...files);
  for (const [index, [label, [, command]]] of Object.entries(cases).entries()) {
    const { Program, ProgramArguments, ...rest } = after[index];
    assert.deepEqual(ProgramArguments, [
      guard(box),
      "--job",
      label,
      "--catch-up=23h59m",
      "--",
      ...command,
    ]);
    assert.equal(Program ?? guard(box), guard(box));
    assert.deepEqual({ ...before[index], Program, ProgramArguments }, {
      ...rest,
      Program,
      ProgramArguments,
    });
    assertHas(box.read(files[index]), "<!-- was:");
    await box.launch(ProgramArguments, { env: { CLAUDE_REAL_BIN: undefined } }).done;
  }
  assert.deepEqual(Object.values(await resultsIn(box)), files.map(() => "ok"));
  const reloads = [
    `bootout gui/${Deno.uid()}/com.me.direct`,
    `bootstrap gui/${Deno.uid()} ${files[0]}`,
  ];
  assert.deepEqual(launchctl.calls.filter((call) => call.startsWith("boot")), reloads);

  assertHas(await adoptHere(box), "Nothing to adopt");
  await adopt(box, "--undo");
  assert.deepEqual(files.map((file) => Deno.readFileSync(file)), bytes);
  assert.deepEqual([statOf(files[0]).mode & 0o777, launchctl.loaded()], [0o644, ["com.me.direct"]]);
}, needs("python3"));

e2e("an agent that a job would harm is left, with the reason", async (box) => {
  const launchctl = fakeLaunchctl(box);
  launchctl.set("list", "printf '77\\t0\\tcom.me.busy\\n'; exit");
  const call = runs(box.realClaude, "-p", "hi");
  const cases = {
    "kept": ["KeepAlive", `${call}<key>KeepAlive</key><true/>`],
    "abandons": ["AbandonProcessGroup", `${call}<key>AbandonProcessGroup</key><true/>`],
    "tilde": ["neither ~", runs("~/bin/claude", "-p", "hi")],
    "renamed": [
      "Program",
      `${runs("-sh", "-c", "claude -p hi")}<key>Program</key><string>/bin/sh</string>`,
    ],
    "busy": ["running", call],
    "binary": ["plutil -convert xml1", call],
    "locked": ["read-only", call],
  };
  const files = Object.entries(cases).map(([name, [, body]]) => writeAgent(box, name, body));
  python(
    "p = sys.argv[1]; d = plistlib.load(open(p, 'rb'))\n" +
      "open(p, 'wb').write(plistlib.dumps(d, fmt=plistlib.FMT_BINARY))",
    files[5],
  );
  Deno.chmodSync(files[6], 0o444);
  const before = box.everythingIn(`${box.home}/Library`);
  const said = await adoptHere(box);
  for (const [name, [reason]] of Object.entries(cases)) {
    assert.match(said, new RegExp(`${name}.plist: .*${reason}`));
  }
  assert.equal(box.everythingIn(`${box.home}/Library`), before);
}, needs("python3"));

e2e("if launchd will not load the new file, the old one is put back", async (box) => {
  const launchctl = fakeLaunchctl(box);
  const file = writeAgent(box, "x", runs(box.realClaude, "-p", "hi"));
  const before = box.read(file);
  box.write(`${launchctl.state}/com.me.x`, "0");
  launchctl.set("bootstrap", `grep -q -e --job "$3" && { echo refused >&2; exit 1; }`);
  const { code, stderr } = await box.run(["adopt", "--yes"]);
  assertHas(stderr, "refused", "as it was");
  assert.deepEqual([code, box.read(file), launchctl.loaded()], [1, before, ["com.me.x"]]);
});

e2e("adopt and health warn of a protected folder, until a run there goes well", async (box) => {
  fakeLaunchctl(box);
  const folder = `${box.home}/Documents/notes`;
  writeAgent(box, "notes", runs(box.script(`${folder}/go.sh`, "claude -p hi")));
  assertHas(await adoptHere(box), "macOS protects ~/Documents", "Full Disk Access");
  const schedule = ["schedule", "ours", "--every=1h", "--scheduler=launchd", "--yes", "--", "true"];
  await runHere(box, schedule, { cwd: folder });
  const warnings = async () =>
    (await viewHere(box, "health")).checks
      .filter(({ check }) => check === "macos").map(({ message }) => message.split(":")[0]);
  assert.deepEqual(await warnings(), ["~/Library/LaunchAgents/com.me.notes.plist", "job ours"]);
  await box.job("notes", "true");
  assert.deepEqual(await warnings(), ["job ours"]);
});

e2e("over ssh, health asks for our agents in the desktop's domain", async (box) => {
  const launchctl = fakeLaunchctl(box);
  await runHere(box, [
    "schedule",
    "j",
    "--every=1h",
    "--scheduler=launchd",
    "--yes",
    "--",
    "true",
  ]);
  const finding = async () =>
    (await viewHere(box, "health")).checks
      .find(({ check }) => check === "scheduler");
  launchctl.set("list", "printf 'PID\\tStatus\\tLabel\\n'; exit");
  assert.equal((await finding()).level, "OK");
  assert.equal(launchctl.calls.at(-1), `print gui/${Deno.uid()}/claude-quota-guard.j`);
  launchctl.set("print", "printf '\\tlast exit code = 78: EX_CONFIG\\n'; exit");
  assertHas((await finding()).message, "last exited with 78");
  launchctl.set("print", "echo 'Could not find domain for user gui' >&2; exit 112");
  assertHas(Object.values(await finding()).join(), "WARN", "nobody is logged in");
});
