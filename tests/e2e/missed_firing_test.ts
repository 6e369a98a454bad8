// systemd starts a firing that fell in a run as soon as that run ends.

import assert from "node:assert/strict";
import { withSchedulers } from "../schedule/real_schedulers.ts";
import { schedule } from "../schedule/scheduling.ts";
import { untilState, viewOf } from "../support/agent.ts";
import { conversations, endLimit, meetLimit } from "../support/limit.ts";
import { until } from "../support/sandbox.ts";

async function results(box) {
  const { records } = await viewOf(box, "history");
  return records.filter(({ type }) => type !== "call" && type !== "probe" && type !== "incident")
    .map(({ result }) => result).filter(Boolean);
}

for (const [result, steps] of [["ok", "aa"], ["stopped", "a"]]) {
  withSchedulers(`a missed firing does not follow a run that waited and is ${result}`, async (box) => {
    meetLimit(box);
    const command = ["claude", "-p", "hi"];
    await schedule(box, "systemd", { flags: ["--every", "1h"], command });
    // Its first firing, and the one that it misses. No third comes.
    const timer = "claude-quota-guard-job.timer";
    box.write(
      `${box.home}/.config/systemd/user/${timer}.d/soon.conf`,
      "[Timer]\nOnCalendar=\nOnActiveSec=1\nOnActiveSec=3\nAccuracySec=1ms\n",
    );
    await box.sh(`systemctl --user daemon-reload; systemctl --user restart ${timer}; sleep 3`);
    await untilState(box, "waiting");
    if (result === "ok") await endLimit(box);
    else await box.guard("stop", "job");
    await until(async () => (await results(box)).length === 2);
    assert.deepEqual([await results(box), conversations(box)], [[result, "skipped"], steps]);
  });
}
