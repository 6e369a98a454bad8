// Everyday commands on jobs whose entries are the person's own.

import assert from "node:assert/strict";
import { guard, shareRuntime, withCrontab } from "../schedule/adopt/support.ts";
import { adoptHere, resultsIn, scheduleHere } from "../schedule/here.ts";
import { DAY, HOUR, WEEKLY_LIMIT } from "../support/replies.ts";
import { assertHas, e2e, repeat } from "../support/sandbox.ts";
import { runHere } from "../support/subcommands.ts";

async function adoptDigest(box) {
  const crontab = withCrontab(box, [`0 * * * * ${box.realClaude} -p hi >> digest.log 2>&1`]);
  await adoptHere(box);
  return crontab;
}

e2e("an adopted job is in status before it has fired, and gone after an undo", async (box) => {
  await adoptDigest(box);
  assert.deepEqual(await resultsIn(box), { digest: null });
  await adoptHere(box, "--undo");
  assert.deepEqual(await resultsIn(box), {});
});

e2e("a job that only its entry knows of can be named to any command", async (box) => {
  withCrontab(box, [`0 6 * * * ${guard(box)} --job morning -- $HOME/work.sh`]);
  const [job] = JSON.parse((await box.run(["jobs", "--json"])).stdout).jobs;
  assert.deepEqual(job.command, [`${box.home}/work.sh`]);
  assertHas((await box.run(["logs", "mor"])).stderr, 'Did you mean "morning"?');
  for (const name of ["history", "resume"]) {
    assert.equal((await box.run([name, "morning"])).code, 0);
  }
});

e2e("run says how it went, though the entry sends all output to a file", async (box) => {
  shareRuntime(box);
  await adoptDigest(box);
  await runHere(box, ["schedule", "digest", "--drop", "catch-up", "--yes"]);
  assertHas((await box.run(["run", "digest"])).stderr, "digest: ok");
  box.claude(WEEKLY_LIMIT);
  assertHas((await box.run(["run", "digest"])).stderr, "digest: deferred");
  assertHas((await box.run(["run", "digest"])).stderr, "digest was skipped (quota-message)");
});

e2e("an adopted line that is commented out is told once, and not as RED", async (box) => {
  const crontab = await adoptDigest(box);
  await repeat(6, () => (box.now += HOUR, box.job("digest", "true")));
  box.write(crontab.file, `# ${crontab.text()}`);
  box.now += 3 * HOUR;
  await box.run(["tick"]);
  box.now += 600;
  assertHas((await runHere(box, ["jobs", "digest"])).stdout, "commented out", "crontab -e");
  box.now += 2 * DAY;
  await box.run(["tick"]);
  assert.equal(box.alerts.length, 1, box.alerts.join("\n"));
  assertHas(box.alerts[0], "WARN", "commented out", "pause digest");
});

e2e("a command that cannot do its work says why, and sends no alert", async (box) => {
  withCrontab(box, []);
  Deno.mkdirSync(box.path("gone"));
  await scheduleHere(box, "cron", { cwd: box.path("gone") });
  Deno.removeSync(box.path("gone"));
  box.script(`${box.root}/bin/crontab`, "exit 127");
  const ran = await box.run(["run", "job"]);
  const scheduled = await box.run(["schedule", "k", "--every", "1h", "--yes", "--", "true"]);
  assert.deepEqual([ran.code, scheduled.code], [1, 1]);
  assert.match(ran.stderr, /guard: Its folder .* is gone/);
  // A Mac always has launchd, whose launchctl fails here.
  assertHas(
    scheduled.stderr,
    Deno.build.os === "darwin" ? "launchctl" : "guard: Found no scheduler",
  );
  assert.deepEqual(box.alerts, []);
});
