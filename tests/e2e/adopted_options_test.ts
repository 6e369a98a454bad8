// `schedule LABEL` with only job options, on an adopted entry.

import assert from "node:assert/strict";
import { build } from "plist";
import { shareRuntime, withCrontab } from "../schedule/adopt/support.ts";
import { fakeLaunchctl, fakeSystemctl } from "../schedule/fakes.ts";
import { adoptHere } from "../schedule/here.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { refusalOf, runHere } from "../support/subcommands.ts";

const THEN = `printf '%s\\n' "100% $HOME <a & b>" -- x > ~/then.out`;

const ENTRIES = {
  cron: (box) => withCrontab(box, [`0 6 * * * ${box.realClaude} -p hi > out # mine`]).file,
  launchd: (box) =>
    box.write(
      `${box.home}/Library/LaunchAgents/mine.plist`,
      build({ Label: "mine", ProgramArguments: [box.realClaude, "-p", "hi"], StartInterval: 60 }),
    ),
  systemd: (box) =>
    box.write(
      `${box.home}/.config/systemd/user/mine.service`,
      `[Service]\n# --job mine --retry\nExecStart=${box.realClaude} -p hi\n`,
    ),
};

for (const [scheduler, write] of Object.entries(ENTRIES)) {
  e2e(`an adopted ${scheduler} entry gains and loses options, and is still undone`, async (box) => {
    fakeLaunchctl(box);
    fakeSystemctl(box);
    shareRuntime(box);
    const file = write(box);
    const original = box.read(file);
    await adoptHere(box);
    async function change(...args) {
      const { code, stdout, stderr } = await runHere(box, ["schedule", "mine", "--yes", ...args]);
      assert.equal(code, 0, stderr);
      return stdout;
    }
    const options = ["--timeout", "30m", "--then", THEN, "--retry"];
    const first = await box.run(["schedule", "mine", "--yes", ...options]);
    assert.equal(first.code, 0, first.stderr);
    await change("--timeout", "1h", "--drop", "catch-up,retry");
    assertHas(await change("--timeout=1h"), "Nothing to change");
    const shown = (await runHere(box, ["jobs", "mine"])).stdout;
    assertHas(shown, "--timeout 1h");
    assert.doesNotMatch(shown, /30m|--retry|--catch-up/);
    assertHas((await box.run(["run", "mine"])).stderr, "mine: ok");
    assert.equal(box.read(`${box.home}/then.out`), `100% ${box.home} <a & b>\n--\nx\n`);
    await adoptHere(box, "--undo");
    assert.equal(box.read(file), original);
  });
}

e2e(
  "an option that the person wrote keeps its spelling, and a bad one changes nothing",
  async (box) => {
    const crontab = withCrontab(box, ["0 6 * * * claude -p hi # mine"]);
    await adoptHere(box);
    box.write(crontab.file, crontab.text().replace("--job mine", '$& --ask-file "$HOME"/ASK.md'));
    const before = crontab.text();
    const { code, stderr } = await box.run(["schedule", "mine", "--yes", "--timeout", "soon"]);
    assertHas(stderr, "Cannot read --timeout");
    assert.deepEqual([code, crontab.text()], [2, before]);
    const refusals = {
      "no such option": ["--drop", "budget"],
      "newline": ["--then", "a\nb"],
      "990 bytes": ["--then", "x".repeat(990)],
      "crontab -e": ["--every", "1h"],
    };
    for (const [reason, args] of Object.entries(refusals)) {
      const { code, message } = await refusalOf(box, ["schedule", "mine", "--yes", ...args]);
      assertHas(message, reason);
      assert.deepEqual([code, crontab.text()], [2, before]);
    }
    await runHere(box, ["schedule", "mine", "--yes", "--budget", "2"]);
    assert.equal(crontab.text(), before.replace(" -- ", " --budget 2 -- "));
  },
);
