import assert from "node:assert/strict";
import { untilState, viewOf } from "../support/agent.ts";
import { agent } from "./support/answers.ts";
import { AGENT, job, priceOfOne, weekly } from "./support/key.ts";
import { FORMATS, withClaude } from "./support/real.ts";

withClaude(
  "a call that is started anew after a limit has what is left of the budget",
  async (box, api) => {
    const price = await priceOfOne(box);
    let answered = 0;
    let isLimited = true;
    api.answer = agent(9, (done) => {
      if (isLimited && (done ?? 3) >= 3) return weekly();
      if (done !== undefined) answered++;
    });
    const options = ["--budget", (4.5 * price).toFixed(6), "--retry", "--catch-up"];
    const run = box.start(job(options, [...AGENT, "--no-session-persistence", ...FORMATS.json]));
    await untilState(box, "waiting");
    isLimited = false;
    await box.run(["recover"]);
    await run.done;
    assert.equal(answered, 5);
    assert.equal((await viewOf(box, "history")).totals.runs, 1);
  },
);
