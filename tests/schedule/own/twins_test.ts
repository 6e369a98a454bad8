import assert from "node:assert/strict";
import { twinWarnings } from "../../../lib/schedule/own/entries.ts";
import { e2e } from "../../support/sandbox.ts";
import { withCrontab } from "../adopt/support.ts";
import { callInside } from "../inside.ts";

e2e("a twin has the same prompt, the same script and arguments, or the same label", async (box) => {
  const script = box.script(`${box.home}/report.sh`, "claude -p hi");
  box.write(`${box.home}/env.sh`, "A=1");
  withCrontab(box, [
    `0 1 * * * . ~/env.sh && /opt/claude --model opus -p "Sum up" >> log`,
    "0 2 * * * sh ~/report.sh weekly",
    "0 3 * * * claude-quota-guard --job digest -- true",
  ]);
  // They come back as JSON, without their functions.
  const entries = (await callInside(box, "own/entries", "ownEntries")).map((entry) => ({
    ...entry,
    timings: () => [],
  }));
  const twinsOf = (label, ...command) =>
    twinWarnings(entries, { label, command, folder: box.home }).map((text) =>
      /line \d/.exec(text)[0]
    );
  assert.deepEqual(twinsOf("a", "claude", "-p", "Sum up"), ["line 1"]);
  assert.deepEqual(twinsOf("a", "/bin/claude-quota-guard", "claude", "-p", "Sum up"), ["line 1"]);
  assert.deepEqual(twinsOf("a", "./report.sh", "weekly"), ["line 2"]);
  assert.deepEqual(twinsOf("a", "sh", "-c", ". ./env.sh; claude -p other"), []);
  assert.deepEqual(twinsOf("digest", "false"), ["line 3"]);
  assert.deepEqual([twinsOf("a", script, "daily"), twinsOf("a", "claude", "-p", "hi")], [[], []]);
});
