// The ways back from `adopt`: undoing it, declining it, and a crontab that fails.

import assert from "node:assert/strict";
import { namesIn, statOf } from "../../lib/base/files.ts";
import { adopt, withCrontab } from "../schedule/adopt/support.ts";
import { adoptHere, resultsIn } from "../schedule/here.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

e2e("undo gives back the same bytes, whatever the other lines hold", async (box) => {
  const text =
    "# caf\xe9\r\n\n0 6 * * * claude -p hi\r\n0 6 * * * claude -p hi\r\n  @daily claude -p z";
  const bytes = Uint8Array.from(text, (sign) => sign.charCodeAt(0));
  const crontab = withCrontab(box, bytes);
  assertHas(await adopt(box), "Adopted 3 entries");
  const backup = `${box.dataDir}/adopted/hi.crontab`;
  assert.deepEqual([Deno.readFileSync(backup), statOf(backup).mode & 0o777], [bytes, 0o600]);
  await adopt(box, "--undo");
  assert.deepEqual(Deno.readFileSync(crontab.file), bytes);
  assertHas(await adoptHere(box, "--undo"), "Nothing to undo");
});

e2e("undo keeps what has been changed since, and forgets the jobs", async (box) => {
  const crontab = withCrontab(box, [
    "0 1 * * * claude -p one",
    "0 2 * * * claude -p two",
    "0 3 * * * claude -p three | cat",
    "0 4 * * * claude -p four",
  ]);
  await adoptHere(box);
  await box.job("one", "true");
  const changed = crontab.text().replace("0 1 ", "5 1 ").replace(
    "--job two",
    "--job two --retry",
  )
    .replace("-p two", "-p deux").replace("| cat", "| sort").replace(/0 4 .*/, "0 9 * * * backup");
  box.write(crontab.file, changed);
  const { code, stdout } = await box.run(["adopt", "--undo", "--yes"]);
  assertHas(stdout, "three, in the crontab: you have changed", "Forget the job four");
  assert.deepEqual(crontab.text().split("\n"), [
    "5 1 * * * claude -p one",
    "0 2 * * * claude -p deux",
    ...changed.split("\n").slice(2),
  ]);
  assert.deepEqual([code, await resultsIn(box)], [1, { three: null }]);
});

e2e("without consent nothing changes, and the preview hides secrets", async (box) => {
  const token = "sk-ant-oat01-abcdefghijklmnop";
  const crontab = withCrontab(box, [
    `0 6 * * * CLAUDE_CODE_OAUTH_TOKEN=${token} claude -p ${token}`,
  ]);
  const runs = [await box.run(["adopt"]), await box.run(["adopt", "--dry-run"])];
  assert.deepEqual(runs.map(({ code }) => code), [2, 0]);
  assertHas(runs[1].stdout, "--job");
  assert.doesNotMatch(runs[1].stdout, /abcdefghijklmnop/);
  assertHas(await adoptHere(box, "--scheduler", "systemd"), "Nothing to adopt");
  assert.deepEqual([crontab.calls.includes("-"), namesIn(box.home)], [false, []]);
});

e2e("a crontab that cannot be read or written is told, and nothing is lost", async (box) => {
  const crontab = withCrontab(box, ["0 6 * * * claude -p hi"]);
  crontab.set("write", "echo 'no room' >&2; exit 1");
  const unwritten = await box.run(["adopt", "--yes"]);
  assertHas(unwritten.stderr, "no room");
  assert.deepEqual([crontab.text(), namesIn(`${box.dataDir}/adopted`)], [
    "0 6 * * * claude -p hi\n",
    [],
  ]);
  crontab.set("list", "echo 'not allowed' >&2; exit 1");
  const unread = await box.run(["adopt", "--yes"]);
  assertHas(unread.stdout, "not allowed");
  assert.deepEqual([unwritten.code, unread.code], [1, 1]);
});
