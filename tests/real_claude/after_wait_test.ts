// Scripts and entries as people have them, when a limit cuts the real claude short.

import assert from "node:assert/strict";
import { PINNED_CLAUDE } from "../../scripts/pinned_claude.ts";
import { adopt, fire, withCrontab } from "../schedule/adopt/support.ts";
import { untilState } from "../support/agent.ts";
import { assertHas, until } from "../support/sandbox.ts";
import { hoursFromNow, limit, say } from "./support/answers.ts";
import { withClaude } from "./support/real.ts";

const fiveHour = () => limit("five_hour", hoursFromNow(3));

withClaude("the alert of a cut call around the shim names the line to change", async (box, api) => {
  api.answer = fiveHour();
  box.script("nightly.sh", `echo start\n${PINNED_CLAUDE} -p hi`);
  await box.run(["--job", "j", "--catch-up", "--", "./nightly.sh"]);
  assertHas(
    box.alerts[0],
    "could not wait",
    `Line 3 of ${box.work}/nightly.sh`,
    "bin/claude there",
  );
});

withClaude(
  "an adopted login shell waits, and does not return to a rewritten script",
  async (box, api) => {
    Deno.mkdirSync(`${box.root}/real-bin`);
    Deno.symlinkSync(PINNED_CLAUDE, `${box.root}/real-bin/claude`);
    box.write(`${box.home}/.profile`, `PATH=${box.root}/real-bin:/usr/bin:/bin\n`);
    const script = box.script("mail.sh", '#!/bin/bash\n"$CLAUDE_BIN" -p "Second call"\necho mail');
    const crontab = withCrontab(box, [`0 6 * * * bash -lc 'claude -p one; ${script}'`]);
    await adopt(box);

    api.answer = fiveHour();
    const job = fire(box, crontab.text().trim());
    await untilState(box, "waiting");
    api.answer = (request) =>
      (request.text.includes("Second call") ? fiveHour() : say("One."))(request);
    await box.run(["--reset"]);
    await until(() => box.titles.filter((title) => title.includes("OPEN")).length === 2);
    await untilState(box, "waiting");
    Deno.writeTextFileSync(script, `#!/bin/bash\n# A comment\n${box.read(script)}`);
    api.answer = say("Two.");
    await box.run(["--reset"]);
    assert.equal((await job).stdout, "One.\nTwo.\n");
    assertHas(box.alerts.at(-1), "mail.sh was rewritten");
  },
);
