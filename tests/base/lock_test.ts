import assert from "node:assert/strict";
import { isLocked, tryLockOrDoWithout } from "../../lib/base/lock.ts";
import { until } from "../support/sandbox.ts";

const OPTIONS = { sanitizeOps: false, sanitizeResources: false };

Deno.test(
  "a lock that could not be made is taken once it can, unless let go",
  OPTIONS,
  async () => {
    // A file stands where the locks' folder belongs.
    const folder = Deno.makeTempFileSync();
    const dropped = tryLockOrDoWithout(`${folder}/dropped.lock`);
    const kept = tryLockOrDoWithout(`${folder}/kept.lock`);
    dropped[Symbol.dispose]();
    Deno.removeSync(folder);
    try {
      await until(() => isLocked(`${folder}/kept.lock`));
      assert.equal(isLocked(`${folder}/dropped.lock`), false);
      kept[Symbol.dispose]();
      assert.equal(isLocked(`${folder}/kept.lock`), false);
    } finally {
      Deno.removeSync(folder, { recursive: true });
    }
  },
);
