// How long a late run stands back for an earlier one, and what follows a late run's end.

import assert from "node:assert/strict";
import { untilState } from "../support/agent.ts";
import { endLimit, meetLimit, useClock } from "../support/limit.ts";
import { DAY, HOUR } from "../support/replies.ts";
import { assertHas, e2e, PAUSE, until } from "../support/sandbox.ts";
import { untilBehind } from "../support/stored_runs.ts";

for (
  const [what, { worked, waited, line }] of Object.entries({
    "what a loop of four days has lost": { worked: 4 * DAY, waited: HOUR, line: HOUR },
    "its own next firing allows": { worked: 0, waited: 3 * DAY, line: 18 * HOUR },
  })
) {
  e2e(`a daily job stands back no longer than ${what}`, async (box) => {
    const clock = useClock(box);
    box.env.CLAUDE_GUARD_PROBE_SECONDS = "0";
    const code = `${PAUSE}; rm go; claude -p hi; ${PAUSE}`;
    box.start(["--job", "loop", "--catch-up", "--", "sh", "-c", code]);
    await until(() => box.read("started"));
    clock.advance(worked);
    await box.run(["--open", `${4 * DAY}`, "pause"]);
    box.write("go", "");
    await untilState(box, "waiting", "loop");
    clock.advance(waited);
    const daily = box.start([
      "--job",
      "daily",
      "--catch-up",
      "--expect-every=1d",
      "--",
      "echo",
      "ran",
    ]);
    await untilState(box, "waiting", "daily");
    await box.run(["--reset"]);
    await clock.during(untilBehind(box, "daily", "loop"));
    await clock.pass(line - HOUR / 2, () => daily.pid);
    clock.advance(HOUR / 2);
    assert.equal((await daily.done).stdout, "ran\n");
  });
}

for (const [options, next] of [["", "is skipped"], ["--degrade-after 0", "is a retry, and runs"]]) {
  e2e(`in a service, a start just after a run that waited and failed ${next}`, async (box) => {
    meetLimit(box);
    const firing = `"$GUARD" --job j --catch-up ${options} -- sh -c 'claude -p hi; false'`;
    const done = box.shell(`${firing}; ${firing}`, { env: { INVOCATION_ID: "1" } });
    await untilState(box, "waiting");
    await endLimit(box);
    const { stdout, stderr } = await done;
    assert.equal(stdout, options ? "Done\nDone\n" : "Done\n");
    if (!options) assertHas(stderr, "reason=already-running");
  });
}
