import assert from "node:assert/strict";
import { jobsOf } from "../support/agent.ts";
import { e2e, isAlive, PAUSE, until } from "../support/sandbox.ts";

e2e(
  "a call that an earlier run left in the background does not make that run the latest",
  async (box) => {
    const result = { type: "result", subtype: "success", result: "OK", total_cost_usd: 0.5 };
    box.claude(`echo $PPID > call; ${PAUSE}; echo '${JSON.stringify(result)}'`);
    const inBackground = "claude -p hi --output-format json > /dev/null 2>&1 &";
    await box.job("j", `${inBackground} until [ -f started ]; do sleep 0.05; done`);
    await box.job("j", "false");
    box.write("go", "");
    await until(() => !isAlive(box.read("call")));

    const { records } = JSON.parse((await box.run(["history", "--json"])).stdout);
    assert.equal(records.find(({ result }) => result === "ok").cost, 0.5);
    assert.equal((await jobsOf(box))[0].last_result, "failed");
  },
);
