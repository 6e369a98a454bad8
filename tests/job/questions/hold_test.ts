import assert from "node:assert/strict";
import { statePaths } from "../../../lib/config/state_paths.ts";
import { isHoldTicked } from "../../../lib/job/questions/hold.ts";
import { e2e } from "../../support/sandbox.ts";

e2e("a hold is over when its own entry is ticked or deleted, and only then", async (box) => {
  await box.job("j", "exit 1", ["--on-streak", "hold", "--degrade-after", "1"]);
  const settings = { paths: statePaths(`${box.home}/.claude/state`) };
  const job = JSON.parse(box.read(`${box.dataDir}/jobs/j.json`));
  const open = box.read("ASK.md");
  const ticked = open.replace("[ ]", "[X]");
  for (
    const [text, expected] of [
      [open, false],
      [`${open}  Not yet.\n`, false],
      [ticked + open, false],
      [open + ticked.replace("(j)", "(other)"), false],
      ["", false],
      [ticked.replaceAll("\n", "\r\n"), true],
      [open.split("- [ ]")[0], true],
    ]
  ) {
    box.write("ASK.md", text);
    assert.equal(isHoldTicked(settings, job), expected, text);
  }
  Deno.removeSync(box.path("ASK.md"));
  assert.equal(isHoldTicked(settings, job), false);
});
