import assert from "node:assert/strict";
import { untilState } from "../support/agent.ts";
import { endLimit, meetLimit, useClock } from "../support/limit.ts";
import { HOUR } from "../support/replies.ts";
import { makeRepository } from "../support/repository.ts";
import { assertHas, e2e, until } from "../support/sandbox.ts";

const CHANGED = "job j: its work tree has CHANGED";

for (const ending of ["its reset", "--reset"]) {
  e2e(
    `a limit that ends by ${ending}, and the run that cannot go on, are one alert`,
    async (box) => {
      await makeRepository(box);
      box.write(".git/info/exclude", "limit\nsteps\n");
      meetLimit(box);
      const clock = useClock(box);
      box.start(["--job", "j", "--catch-up", "--", "sh", "-c", "claude -p hi; true"]);
      await untilState(box, "waiting");
      await until(() => box.alerts.length === 1);
      box.write("mine", "draft");
      if (ending === "--reset") await endLimit(box);
      else clock.advance(4 * HOUR);
      await clock.during(until(() => box.titles.includes(CHANGED)));

      assert.equal(box.alerts.length, 2, box.alerts.join("\n\n"));
      assertHas(box.alerts[1], "j waits for you", "Also: Work has resumed", "circuit CLOSED");
      assert.doesNotMatch(box.alerts[1], /is now continued/);
    },
  );
}
