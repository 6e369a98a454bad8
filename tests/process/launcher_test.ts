import assert from "node:assert/strict";
import { faithful, START_HINT, undoShell } from "../../lib/process/inherited.ts";
import { e2e } from "../support/sandbox.ts";

// Or an oddly named variable of the test runner's would have `env` start the script, not the shell.
undoShell(`PWD=${Deno.cwd()}\0`);

// /bin/sh is bash on macOS.
for (const shell of [["/bin/sh"], ["/bin/bash", "--posix"]]) {
  e2e(`${shell[0]} names the likely cause once, and only if a script cannot start`, async (box) => {
    const start = (text) => {
      const { command } = faithful({ command: [box.script("run", text)], env: {} }, [":"]);
      return box.launch([...shell, ...command.slice(1)]).done;
    };
    const broken = await start("#!/bin/sh\r\ntrue\r\n");
    assert.equal(broken.stderr.split(START_HINT).length, 2, broken.stderr);
    assert.ok([126, 127].includes(broken.code));
    const { code, stderr } = await start("exit 127");
    assert.deepEqual([code, stderr], [127, ""]);
  });
}
