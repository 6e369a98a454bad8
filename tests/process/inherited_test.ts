// The compiled form has no header, and finds out for itself what it has inherited.

import assert from "node:assert/strict";
import { ROOT } from "../../scripts/run.ts";
import { denoDir } from "../schedule/inside.ts";
import { e2e } from "../support/sandbox.ts";

e2e("with no header, ignored signals, joined streams and odd variables pass on", async (box) => {
  box.write(
    "run.ts",
    // Unlike the compiled form, `deno run` stops ignoring SIGHUP after half a second, so ask first.
    `import { inherited } from "${ROOT}/lib/process/inherited.ts";
    console.log(JSON.stringify(inherited()));
    const { runInPlace } = await import(String("${ROOT}/lib/process/child.ts"));
    await runInPlace(["/bin/bash", "-c", "kill -HUP $$; printenv a.b"], { output: "relay" });
    Deno.exit();`,
  );
  const run = `env a.b=kept ${Deno.execPath()} run -A --config ${ROOT}/deno.json run.ts`;
  const env = { DENO_DIR: denoDir(), DENO_NO_UPDATE_CHECK: "1" };
  // The tests themselves may have been started by `nohup` or `&`.
  const afresh = ["perl", "-e", '$SIG{$_} = "DEFAULT" for qw(HUP INT QUIT); exec @ARGV'];
  const shell = (code) => box.launch([...afresh, "/bin/sh", "-c", code], { env }).done;
  const { stdout } = await shell(`trap '' HUP; ${run} 2>&1`);
  assert.equal(stdout, '{"ignored":["SIGHUP"],"joined":true}\nkept\n');
  assert.equal((await shell(run)).stdout, '{"ignored":[],"joined":false}\n');
});
