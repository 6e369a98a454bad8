// Entries that an earlier release adopted, with part of their work outside the job. That release
// wrote the fixtures, and only the name of the home folder has been changed.

import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { ROOT } from "../../scripts/run.ts";
import { adopt, fire, withCrontab } from "../schedule/adopt/support.ts";
import { fakeSystemctl } from "../schedule/fakes.ts";
import { adoptHere } from "../schedule/here.ts";
import { assertHas, e2e } from "../support/sandbox.ts";
import { viewHere } from "../support/subcommands.ts";

const FIXTURES = `${ROOT}/tests/fixtures/adopted_early`;
const FILES = ["crontab", "pre.service", "retries.service"];

function fixture(box, path) {
  return Deno.readTextFileSync(`${FIXTURES}/${path}`).replaceAll("/home/me", box.home);
}

function adoptedEarly(box) {
  fakeSystemctl(box);
  box.script(`${box.home}/.local/bin/claude`, `exec ${box.realClaude} "$@"`);
  box.script(`${box.home}/fetch`, "cat ~/queue; : > ~/queue");
  for (const name of namesIn(`${FIXTURES}/records`)) {
    box.write(`${box.dataDir}/adopted/${name}`, fixture(box, `records/${name}`));
  }
  const paths = FILES.map((name) =>
    name === "crontab"
      ? withCrontab(box, fixture(box, "adopted/crontab")).file
      : box.write(`${box.home}/.config/systemd/user/${name}`, fixture(box, `adopted/${name}`))
  );
  box.write(box.configFile, `real_bin = "${box.home}/.local/bin/claude"\n`, 0o600);
  return { crontab: paths[0], texts: () => paths.map((path) => box.read(path)) };
}

async function flagged(box) {
  const { checks } = await viewHere(box, "health");
  return checks.filter(({ check, level }) => check === "own-entries" && level === "WARN")
    .map(({ message }) => /^job (\w+)/.exec(message)[1]);
}

e2e("health flags them, adopt mends them, and undo gives the original bytes", async (box) => {
  const { crontab, texts } = adoptedEarly(box);
  box.write(crontab, box.read(crontab).replace("--job report", "$& --then 'cp -- a ~/b'"));
  assert.deepEqual(await flagged(box), ["queue", "reset", "report", "inline", "pre", "retries"]);
  assertHas(await adopt(box), "Mended 6 entries");
  assert.deepEqual(await flagged(box), []);
  const [lines, pre, retries] = texts();
  assertHas(lines, "--job report --then 'cp -- a ~/b' -- /bin/sh", "--job fine -- claude");
  assert.doesNotMatch(pre, /ExecStartPre/);
  assertHas(retries, "--timeout 20m", "--catch-up=8d", "TimeoutStartSec=infinity");
  assertHas(await adoptHere(box), "Nothing to adopt");
  await adoptHere(box, "--undo");
  assert.deepEqual(texts(), FILES.map((name) => fixture(box, `original/${name}`)));
});

e2e("once mended, a skipped line drains, wipes and empties nothing", async (box) => {
  const { crontab } = adoptedEarly(box);
  const files = ["queue", "project/steps", "report.md"].map((name) => `${box.home}/${name}`);
  await adoptHere(box);
  async function afterFiring() {
    for (const file of files) box.write(file, "kept\n");
    for (const line of box.read(crontab).match(/^0 .*/gm)) {
      assert.equal((await fire(box, line)).code, 0);
    }
    return files.map((file) => box.read(file));
  }
  assert.deepEqual(await afterFiring(), ["", undefined, "OK\n"]);
  await box.run(["--open", "3600", "maintenance"]);
  assert.deepEqual(await afterFiring(), files.map(() => "kept\n"));
});

e2e("undo needs no mending first", async (box) => {
  const { texts } = adoptedEarly(box);
  await adoptHere(box, "--undo");
  assert.deepEqual(texts(), FILES.map((name) => fixture(box, `original/${name}`)));
});

e2e("an entry that cannot be mended is left, with the reason, and stays flagged", async (box) => {
  const { crontab } = adoptedEarly(box);
  const edited = box.read(crontab).replace("--job report --", "--job report -- nice")
    .replace(/--job reset (.*) # reset/, "--job reset --repo . $1; date # reset");
  box.write(crontab, edited);
  assert.match(await adoptHere(box), /line 3: part of it runs.*would not mean the same/);
  assertHas(box.read(crontab), edited.split("\n")[2], "--job report -- /bin/sh -c 'nice claude");
  assertHas((await flagged(box)).join(), "reset");
});
