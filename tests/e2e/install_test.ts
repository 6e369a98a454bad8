import assert from "node:assert/strict";
import { namesIn, statOf } from "../../lib/base/files.ts";
import { SETTING_ROWS } from "../../lib/config/settings.ts";
import { fakeCrontab, fakeLaunchctl, fakeSystemctl } from "../schedule/fakes.ts";
import { needs } from "../schedule/tools.ts";
import { e2e, EXECUTABLE, until } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

const NO_WEBHOOK = { env: { CLAUDE_GUARD_WEBHOOK_URL: undefined } };

const guard = (box) => `${box.home}/.local/bin/claude-quota-guard`;
const shim = (box) => `${box.home}/.local/share/claude-quota-guard/bin/claude`;

function install(box, flags = [], options) {
  return box.run(["install", "--yes", "--scheduler", "none", ...flags], options);
}

function installDirect(box, flags = []) {
  return runHere(box, ["install", "--yes", "--scheduler", "none", ...flags]);
}

/** Runs the guard on a real terminal, typing each answer once its question has been shown. */
async function atTerminal(box, args, dialogue) {
  const driver = `import json, os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[2], sys.argv[2:])
dialogue, unread = json.loads(sys.argv[1]), b""
while True:
    try: chunk = os.read(terminal, 4096)
    except OSError: break
    if not chunk: break
    sys.stdout.buffer.write(chunk)
    unread += chunk
    if dialogue and dialogue[0][0].encode() in unread:
        os.write(terminal, dialogue.pop(0)[1].encode())
        unread = b""
sys.exit(os.WEXITSTATUS(os.waitpid(pid, 0)[1]))`;
  const command = ["python3", "-c", driver, JSON.stringify(dialogue), EXECUTABLE, ...args];
  return await box.launch(command, NO_WEBHOOK).done;
}

e2e("install makes a guard that works from the PATH line that it shows", async (box) => {
  const crontab = fakeCrontab(box);
  Deno.mkdirSync(`${box.home}/.local/bin`, { recursive: true });
  Deno.symlinkSync(box.realClaude, `${box.home}/.local/bin/claude`);
  const done = await install(box, ["--scheduler", "cron"]);
  assert.deepEqual([done.code, done.stderr], [0, ""]);
  assert.equal(Deno.readLinkSync(`${box.home}/.local/bin/claude`), box.realClaude);
  assert.deepEqual(box.calls.map(({ args }) => args), [["--version"]]);
  assert.match(crontab.text(), /^\*\/5 \* \* \* \* .*\/.local\/bin\/claude-quota-guard tick #/);
  assert.deepEqual(box.titles, ["test alert"]);
  assert.doesNotMatch(done.stdout + crontab.text(), /very-secret/);
  assert.equal(statOf(box.configFile).mode & 0o777, 0o600);

  const [line] = /export PATH=.*/.exec(done.stdout);
  const code = `${line}; claude-quota-guard --open 60 pause; claude -p hi`;
  assert.equal((await box.shell(code, NO_WEBHOOK)).code, 75);
  assert.match((await box.run(["test-alert"], NO_WEBHOOK)).stdout, /delivered/);
});

e2e("every key that the new config suggests is one that the guard takes", async (box) => {
  const done = await install(box, [], NO_WEBHOOK);
  assert.equal(done.code, 0);
  assert.match(done.stderr, /No alert channel is set up/);
  box.write(box.configFile, box.read(box.configFile).replace(/^# (?=\w+ = )/gm, ""));
  assert.equal(box.read(box.configFile).match(/^\w+ = /gm).length, SETTING_ROWS.length);
  assert.equal((await box.run(["--status"])).stderr, "");
});

e2e("in an existing config, install changes the webhook and nothing else", async (box) => {
  const url = `${box.webhook.origin}/hooks/new?a=$&`;
  const real = box.write("dotfiles/guard.toml", "");
  Deno.mkdirSync(`${box.home}/.config/claude-quota-guard`, { recursive: true });
  Deno.symlinkSync(real, box.configFile);
  for (
    const [before, after] of [
      ["\ufeffprobe_seconds = 5\r\n", `\ufeffwebhook_url = "${url}"\r\nprobe_seconds = 5\r\n`],
      ["# a\nwebhook_url='http://127.0.0.1:1' # b\n", `# a\nwebhook_url = "${url}" # b\n`],
    ]
  ) {
    box.write(real, before);
    assert.equal((await install(box, ["--webhook", url])).code, 0);
    assert.deepEqual(Deno.readFileSync(real), new TextEncoder().encode(after));
  }
  assert.equal(Deno.readLinkSync(box.configFile), real);
});

e2e("a webhook that does not answer well is reported, and never shown", async (box) => {
  box.webhook.answer = () => new Response("no such hook", { status: 404 });
  const { code, stdout, stderr } = await install(box);
  assert.equal(code, 1);
  assert.match(stdout, /FAILED, HTTP 404/);
  assert.doesNotMatch(stdout + stderr, /very-secret/);
});

e2e(
  "install changes nothing without consent, a working claude or a usable webhook",
  async (box) => {
    const crontab = fakeCrontab(box);
    const dry = await install(box, ["--dry-run", "--scheduler", "cron"]);
    assert.equal(dry.code, 0);
    assert.match(dry.stdout, /Copy[^]*Link[^]*private config[^]*watchdog[^]*Nothing was changed/);
    const unasked = await box.run(["install", "--scheduler", "cron"]);
    const badUrl = await install(box, ["--webhook", "discord.com/hunter2"]);
    box.claude({ stderr: "bad interpreter", exit: 126 });
    const broken = await install(box);
    assert.deepEqual([unasked.code, badUrl.code, broken.code], [2, 2, 1]);
    assert.match(unasked.stderr, /--yes/);
    assert.doesNotMatch(badUrl.stderr, /hunter2/);
    assert.match(broken.stderr, /does not run.*bad interpreter/);
    assert.deepEqual([namesIn(box.home), crontab.text(), box.alerts], [[], "", []]);
  },
);

e2e("a broken config is left for the user to mend", async (box) => {
  box.write(box.configFile, "probe_seconds = = 5");
  assert.match((await install(box)).stderr, /Cannot store the webhook/);
  assert.deepEqual([box.read(box.configFile), statOf(guard(box))], [
    "probe_seconds = = 5",
    undefined,
  ]);
});

e2e("on a terminal it asks for the webhook unseen, and then for consent", async (box) => {
  const args = ["install", "--scheduler", "none"];
  const refused = await atTerminal(box, args, [["Webhook URL", "\r"], ["[y/N]", "\n"]]);
  const interrupted = await atTerminal(box, args, [["Webhook URL", "htt\x03"]]);
  assert.deepEqual([refused.code, interrupted.code, namesIn(box.home)], [1, 130, []]);

  const done = await atTerminal(box, args, [
    ["Webhook URL", "nonsense\r"],
    ["Webhook URL", `${box.env.CLAUDE_GUARD_WEBHOOK_URL}x\x7f\r`],
    ["[y/N]", "y\n"],
  ]);
  assert.equal(done.code, 0, done.stdout);
  assert.doesNotMatch(done.stdout, /very-secret/);
  assert.ok(box.read(box.configFile).includes(`"${box.env.CLAUDE_GUARD_WEBHOOK_URL}"`));
  assert.deepEqual(box.titles, ["test alert"]);
}, needs("python3"));

e2e("installing again replaces the file by rename while a job runs", async (box) => {
  const crontab = fakeCrontab(box);
  await installDirect(box, ["--scheduler", "cron"]);
  const before = [statOf(guard(box)).ino, box.read(box.configFile), crontab.text()];
  const code = "touch started; until [ -f go ]; do sleep 0.05; done; claude -p after";
  const job = box.launch([guard(box), "--job", "long", "--", "sh", "-c", code]);
  await until(() => statOf(box.path("started")));
  assert.equal((await box.launch([guard(box), "install", "--yes"]).done).code, 0);
  box.write("go", "");
  assert.equal((await job.done).code, 0);
  assert.notEqual(statOf(guard(box)).ino, before[0]);
  assert.deepEqual([box.read(box.configFile), crontab.text()], before.slice(1));
  assert.deepEqual(namesIn(`${box.home}/.local/bin`), ["claude-quota-guard"]);
});

e2e("a file that is not ours is neither replaced nor removed", async (box) => {
  for (const path of [guard(box), shim(box)]) {
    box.script(path, "echo mine");
    assert.match((await install(box)).stderr, /is not ours/);
    assert.match((await runHere(box, ["uninstall", "--yes"])).stdout, /not installed/);
    assert.match(box.read(path), /echo mine/);
    Deno.removeSync(path);
  }
});

e2e("the classic guard is kept aside, and uninstall puts it back", async (box) => {
  const classic = "#!/usr/bin/env python3\nSTATE = 'claude-quota-circuit.json'\n";
  box.script(guard(box), classic);
  assert.equal((await install(box)).code, 0);
  assert.equal(box.read(`${guard(box)}.classic`), classic);
  await box.run(["uninstall", "--yes"]);
  assert.equal(box.read(guard(box)), classic);
});

for (const scheduler of ["launchd", "systemd", "cron"]) {
  e2e(`uninstall undoes an install on ${scheduler}, and keeps state and config`, async (box) => {
    const [crontab, launchctl, systemctl] = [
      fakeCrontab(box),
      fakeLaunchctl(box),
      fakeSystemctl(box),
    ];
    const loaded = () => [crontab.text(), ...launchctl.loaded(), ...systemctl.active()].join("");
    await install(box, ["--scheduler", scheduler]);
    assert.match(loaded(), /tick/);
    await box.call();
    const cache = `${box.home}/.cache/claude-quota-guard`;
    // Only once, since unpacking takes a while.
    const env = scheduler === "cron" ? { XDG_CACHE_HOME: undefined } : {};
    const done = await box.launch([guard(box), "uninstall", "--yes"], { env }).done;
    assert.deepEqual([done.code, done.stderr, loaded()], [0, "", ""]);
    const folders = [".local/bin", ".local/share", "Library/LaunchAgents", ".config/systemd/user"];
    assert.deepEqual(folders.flatMap((folder) => namesIn(`${box.home}/${folder}`)), []);
    assert.equal(statOf(cache), undefined);
    assert.ok(box.read(box.configFile) && box.read(box.stateFile));
  });
}

e2e("uninstall names all that depends on the guard before it asks", async (box) => {
  const crontab = fakeCrontab(box);
  box.write(crontab.file, `0 1 * * * ${shim(box)} -p hi\n0 2 * * * backup\n`);
  await installDirect(box, ["--scheduler", "cron"]);
  await runHere(box, [
    "schedule",
    "tick",
    "--every",
    "1h",
    "--scheduler=cron",
    "--yes",
    "--",
    "true",
  ]);
  await box.job("by-hand", "true");
  box.write(
    `${box.home}/.config/systemd/user/my.service`,
    `ExecStart=${guard(box)} --job unit -- x`,
  );
  box.write(
    `${box.home}/Library/LaunchAgents/my.plist`,
    `<plist><dict><key>Program</key><string>${shim(box)}</string></dict></plist>`,
  );
  Deno.symlinkSync(guard(box), `${box.home}/.local/bin/claude`);

  const { code, stdout } = await box.run(["uninstall"]);
  const names = [
    "tick (crontab)",
    "my.service (job unit)",
    "my.plist",
    "crontab: 0 1",
    "by-hand",
    "~/.local/bin/claude, a link",
  ];
  for (const name of names) assert.ok(stdout.includes(name), `${name} in ${stdout}`);
  assert.doesNotMatch(stdout, /backup/);
  assert.ok(code !== 0 && statOf(guard(box)));

  await box.run(["uninstall", "--yes"]);
  assert.match(crontab.text(), /backup\n[^\n]*job: tick\n$/);
});
