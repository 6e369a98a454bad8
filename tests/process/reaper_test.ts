import assert from "node:assert/strict";
import { REAPER_SCRIPT } from "../../lib/process/reaper.ts";
import { e2e } from "../support/sandbox.ts";

e2e("where ps shows no sessions, an hour's wait lists the processes seldom", async (box) => {
  box.script(
    `${box.root}/bin/ps`,
    `case "$*" in *sid*) exit 1 ;; esac; echo >> listed; exec /bin/ps "$@"`,
  );
  const waiter = box.spawn(["sleep", "600"], { detached: true });
  const input = `${waiter.pid}\n${"look\n".repeat(3600)}`;
  await box.launch(["/bin/sh", "-c", REAPER_SCRIPT], { input }).done;
  assert.equal((await waiter.status).signal, "SIGTERM");
  assert.ok(box.read("listed").length < 200, `${box.read("listed").length} times`);
});
