import assert from "node:assert/strict";
import { OPEN_FILES_SCRIPT, scriptsIn } from "../../lib/process/shell_scripts.ts";
import { needs } from "../schedule/tools.ts";
import { e2e } from "../support/sandbox.ts";

const WITHOUT_PROC = OPEN_FILES_SCRIPT.replace("[ -d /proc/$pid/fd ]", "false");

for (
  const [way, LIST, options] of [["as usual", OPEN_FILES_SCRIPT], [
    "by lsof, as on a Mac",
    WITHOUT_PROC,
    needs("lsof"),
  ]]
) {
  e2e(`the scripts of the shells above a process are found ${way}`, async (box) => {
    box.script("top.sh", 'export TOP=$$; "./my outer.sh"; exit');
    box.script(
      "my outer.sh",
      '#!/bin/bash\nexec 200> lock; cd /tmp; x=$(sh $OLDPWD/inner); echo "$x"',
    );
    box.write("inner", '/bin/sh -c "$LIST" $$ $TOP; exit\n');
    const { stdout } = await box.shell("./top.sh", { env: { LIST } });
    const paths = new Set(scriptsIn(stdout).map(({ path }) => path));
    assert.deepEqual([...paths], [box.path("inner"), box.path("my outer.sh")]);
  }, options);
}
