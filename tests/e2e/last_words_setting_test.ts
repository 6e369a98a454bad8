import assert from "node:assert/strict";
import { fakeCrontab } from "../schedule/fakes.ts";
import { e2e } from "../support/sandbox.ts";

e2e("an entry keeps the empty variable that turns the reading of last words off", async (box) => {
  const crontab = fakeCrontab(box);
  const line = ["schedule", "j", "--yes", "--scheduler", "cron", "--every", "1h", "--", "true"];
  await box.run(line, { env: { CLAUDE_GUARD_LAST_WORDS_MODEL: "" } });
  assert.match(crontab.text(), / CLAUDE_GUARD_LAST_WORDS_MODEL=('')? /);
});
