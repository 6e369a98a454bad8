// A script's own `timeout` ends a waiting call, and the script would go on to publish.

import assert from "node:assert/strict";
import { jobsOf, untilState } from "../support/agent.ts";
import { meetLimit } from "../support/limit.ts";
import { makeRepository } from "../support/repository.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

const SCRIPT =
  "echo $$ > ../shell; claude -p hi & echo $! > ../call; wait $!\necho > ../published\n";

async function startWaiting(box) {
  await makeRepository(box);
  meetLimit(box);
  const job = box.start(["--job", "j", "--catch-up", "--", "bash", box.write("../job", SCRIPT)]);
  await untilState(box, "waiting");
  return job;
}

for (
  const [what, change, cause] of [
    ["a work tree that was changed", "echo draft > mine", "was changed while the run waited"],
    ["a script that was rewritten", "echo '# A note' >> ../job", "was rewritten"],
  ]
) {
  e2e(`a script that ends its waiting call goes no further in ${what}`, async (box) => {
    const job = await startWaiting(box);
    await box.shell(change);
    Deno.kill(Number(box.read("../call")), "SIGTERM");
    await job.done;
    const [{ last_result }] = await jobsOf(box);
    assert.deepEqual([last_result, box.read("../published")], ["failed", undefined]);
    assertHas(box.alerts.join("\n"), cause, "--resume");
  });
}

e2e("a shutdown still parks the run, whatever has changed", async (box) => {
  const job = await startWaiting(box);
  box.write("mine", "draft");
  job.kill("SIGTERM");
  await job.done;
  assert.equal((await jobsOf(box))[0].state, "parked");
});
