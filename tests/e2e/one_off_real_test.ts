import assert from "node:assert/strict";
import { namesIn } from "../../lib/base/files.ts";
import { withSchedulers } from "../schedule/real_schedulers.ts";
import { schedule, units } from "../schedule/scheduling.ts";
import { until } from "../support/sandbox.ts";

const COMMAND = ["sh", "-c", "echo >> starts"];
const isForgotten = async (box) => JSON.parse(await box.guard("jobs", "--json")).jobs.length === 0;

withSchedulers("a one-off job under systemd runs once, and removes its own units", async (box) => {
  await schedule(box, "systemd", { flags: ["--at", "now"], command: COMMAND });
  await until(() => box.read("starts"));
  await until(() => isForgotten(box));
  assert.doesNotMatch(namesIn(units(box)).join(), /quota/);
  assert.doesNotMatch(await box.sh("systemctl --user list-timers --all"), /quota/);
  assert.equal(box.read("starts"), "\n");
});

withSchedulers("cron fires a one-off job, which removes only its own line", async (box) => {
  await box.sh("echo '0 0 1 1 * true # theirs' | crontab -");
  await schedule(box, "cron", { flags: ["--at", "+30s"], command: COMMAND });
  // Every minute in place of its own, so that the test need not wait for that.
  await box.sh("crontab -l | sed -E '/--job/s/^([^ ]+ ){5}/* * * * * /' | crontab -");
  box.startCron();
  await until(() => box.read("starts"));
  await until(() => isForgotten(box));
  assert.equal(await box.sh("crontab -l"), "0 0 1 1 * true # theirs\n");
  assert.equal(box.read("starts"), "\n");
});
