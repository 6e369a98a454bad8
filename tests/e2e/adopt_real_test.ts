// Adopted entries under Debian's cron and a real systemd user manager.

import assert from "node:assert/strict";
import { shareRuntime } from "../schedule/adopt/support.ts";
import { withSchedulers } from "../schedule/real_schedulers.ts";
import { untilState } from "../support/agent.ts";
import { until } from "../support/sandbox.ts";

withSchedulers("cron runs all of an adopted line, or none of it", async (box) => {
  shareRuntime(box);
  box.claude("cat");
  const line = (name) =>
    `* * * * * cd ${name} && rm steps && ../fetch | ${box.realClaude} -p "it's 100\\%" > report # ${name}`;
  const files = ["queue", "steps", "report"];
  const contents = (name) => files.map((file) => box.read(`${box.home}/${name}/${file}`));
  for (const file of files) {
    for (const name of ["runs", "skips"]) box.write(`${box.home}/${name}/${file}`, `${file}\n`);
  }
  box.script(`${box.home}/fetch`, "cat queue; : > queue");
  const lines = ["runs", "skips"].map(line);
  box.write("lines", `MAILTO=""\n${lines.join("\n")}\n`);
  await box.sh("crontab lines");
  await box.guard("adopt", "--yes");
  await box.guard("pause", "skips");
  box.startCron();

  async function bothFired() {
    const [ran, skipped] = [
      await box.guard("history", "runs"),
      await box.guard("history", "skips"),
    ];
    return /\bok\b/.test(ran) && /skipped/.test(skipped);
  }
  await until(() => contents("runs")[0] === "");
  await until(bothFired);
  assert.deepEqual(contents("runs"), ["", undefined, "queue\n"]);
  assert.deepEqual(contents("skips"), ["queue\n", "steps\n", "report\n"]);
});

withSchedulers("an adopted unit waits past its time limit, and keeps its retries", async (box) => {
  const unit = (name, lines) =>
    box.write(
      `${box.home}/.config/systemd/user/${name}.service`,
      `[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=oneshot\nTimeoutStartSec=8\n${lines}\n`,
    );
  const show = async (name, property) =>
    (await box.sh(`systemctl --user show --value --property=${property} ${name}`)).trim();
  // It fails more often than a job's usual streak allows.
  const work = box.script("work", `[ $(wc -l < tries) -ge 5 ] && ${box.realClaude} -p hi > done`);
  unit(
    "report",
    `WorkingDirectory=${box.work}\nExecStartPre=/bin/sh -c 'echo >> tries'\nExecStart=${work}
Restart=on-failure\nRestartSec=100ms`,
  );
  unit("clock", "ExecStart=/bin/sleep 600");
  await box.guard("adopt", "--yes");
  await box.guard("--open", "3600", "pause");

  await box.sh("systemctl --user start --no-block report");
  await untilState(box, "waiting");
  await box.sh("systemctl --user start clock || true");
  assert.deepEqual(
    [
      await show("clock", "Result"),
      await show("report", "NRestarts"),
      await show("report", "SubState"),
      box.read("tries"),
    ],
    ["timeout", "0", "start", undefined],
  );

  await box.guard("--reset");
  await until(async () => await show("report", "ActiveState") === "inactive");
  assert.deepEqual([box.read("tries"), box.read("done")], ["\n".repeat(5), "OK\n"]);
});
