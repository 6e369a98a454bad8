import { e2e } from "../support/sandbox.ts";
import { ROOT } from "../../scripts/run.ts";
import { secondsNeeded } from "../../lib/alert/queue.ts";
import assert from "node:assert/strict";

e2e("flushes share one send deadline, which is whole again after long work", async (box) => {
  const script = box.write(
    "spend.ts",
    `import { withinSendDeadline } from "${ROOT}/lib/alert/queue.ts";
    let clock = 1.8e12;
    Date.now = () => clock;
    for (const [works, sends] of [[0, 4], [60, 7], [60, 0], [3600, 8], [0, 0]]) {
      clock += works * 1000;
      await withinSendDeadline(async (timeLeft) => {
        console.log(String(timeLeft()));
        clock += sends * 1000;
      });
    }`,
  );
  box.now = undefined;

  const command = [Deno.execPath(), "run", "-A", "--no-config", script];
  const { stdout } = await box.launch(command, { env: { DENO_NO_UPDATE_CHECK: "1" } }).done;
  assert.equal(stdout, "10\n6\n0\n10\n2\n");
});

Deno.test("a slow channel needs more time left, and never more than a new process has", () => {
  assert.deepEqual([0, 3, 6, 8, 27].map(secondsNeeded), [5, 5, 7, 9, 9]);
});
