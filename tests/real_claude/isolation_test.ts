import assert from "node:assert/strict";
import { VERSION } from "../../scripts/pinned_claude.ts";
import { withClaude } from "./support/real.ts";

Deno.test("only loopback exists", { ignore: Deno.build.os !== "linux" }, () => {
  const names = Deno.networkInterfaces().map(({ name }) => name);
  assert.deepEqual([...new Set(names)], ["lo"]);
});

withClaude("the claude behind the guard is the pinned one", async (box) => {
  assert.equal((await box.run(["claude", "--version"])).stdout, `${VERSION} (Claude Code)\n`);
});
