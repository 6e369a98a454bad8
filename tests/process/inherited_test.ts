// The compiled form has no header, and finds out for itself what it has inherited.

import assert from "node:assert/strict";
import { ROOT } from "../../scripts/run.ts";
import { e2e } from "../support/sandbox.ts";

e2e("with no header, ignored signals, joined streams and odd variables pass on", async (box) => {
  box.write(
    "run.ts",
    `import { runInPlace } from "${ROOT}/lib/process/child.ts";
    import { inherited } from "${ROOT}/lib/process/inherited.ts";
    console.log(JSON.stringify(inherited()));
    await runInPlace(["/bin/bash", "-c", "kill -HUP $$; printenv a.b"], { output: "relay" });
    Deno.exit();`,
  );
  const run = `env a.b=kept ${Deno.execPath()} run -A --config ${ROOT}/deno.json run.ts`;
  const env = { DENO_NO_UPDATE_CHECK: "1" };
  const { stdout } = await box.shell(`trap '' HUP; ${run} 2>&1`, { env });
  assert.equal(stdout, '{"ignored":["SIGHUP"],"joined":true}\nkept\n');
  assert.equal((await box.shell(run, { env })).stdout, '{"ignored":[],"joined":false}\n');
});
