// systemd starts a firing that fell in a run as soon as that run ends.

import assert from "node:assert/strict";
import { closeCircuit, openCircuit } from "../circuit/here.ts";
import { withSchedulers } from "../schedule/real_schedulers.ts";
import { schedule, units } from "../schedule/scheduling.ts";
import { untilState, viewOf } from "../support/agent.ts";
import { endLimit, meetLimit } from "../support/limit.ts";
import { e2e, until } from "../support/sandbox.ts";

const TIMER = "claude-quota-guard-job.timer";

async function results(box) {
  const { records } = await viewOf(box, "history");
  return records.filter(({ type }) => type === "run").map(({ result }) => result);
}

for (
  const [result, timing] of [["ok", "OnUnitActiveSec=2"], ["failed", "OnCalendar=*:*:0/2"], [
    "stopped",
    "OnCalendar=*:*:0/2",
  ]]
) {
  withSchedulers(
    `no missed firing follows a run that waited and is ${result} (${timing})`,
    async (box) => {
      meetLimit(box);
      const command = ["sh", "-c", `claude -p hi && test ${result} = ok`];
      await schedule(box, "systemd", { flags: ["--every", "1h"], command });
      const often = `[Timer]\nOnCalendar=\nOnActiveSec=1\n${timing}\nAccuracySec=1ms\n`;
      box.write(`${units(box)}/${TIMER}.d/often.conf`, often);
      await box.sh(`systemctl --user daemon-reload; systemctl --user restart ${TIMER}`);
      await untilState(box, "waiting");
      await box.sh("sleep 2");
      if (result !== "stopped") await endLimit(box);
      else await box.guard("stop", "job");
      await until(async () => (await results(box)).length >= 2);
      assert.deepEqual((await results(box)).slice(0, 2), [result, "skipped"]);
    },
  );
}

const FIRING = '"$GUARD" --job j --catch-up --';

for (
  const [what, next, printed] of [
    ["nothing new is skipped", `${FIRING} sh -c 'echo ran; cat' one`, "ran\n"],
    ["other words runs", `${FIRING} sh -c 'echo ran; cat' two`, "ran\nran\n"],
    ["input runs", `echo two | ${FIRING} sh -c 'echo ran; cat' one`, "ran\nran\ntwo\n"],
  ]
) {
  e2e(`in a service, just after a run that waited, a firing with ${what}`, async (box) => {
    await openCircuit(box, 3600);
    const env = { INVOCATION_ID: "1" };
    const done = box.shell(`${FIRING} sh -c 'echo ran; cat' one; ${next}`, { env });
    await untilState(box, "waiting");
    await closeCircuit(box);
    assert.equal((await done).stdout, printed);
  });
}
