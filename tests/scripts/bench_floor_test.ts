import assert from "node:assert/strict";
import { besideFloor, missedMusts } from "../../scripts/bench/report.ts";

Deno.test("a ratio is shown beside its floor, and fails the benchmark only at a tenth below", () => {
  assert.deepEqual([2.5, 2, 1.81, 1.8, NaN].map((ratio) => besideFloor("Call", ratio, 2)), [
    "2.50×, floor 2×: met",
    "2.00×, floor 2×: met",
    "1.81×, floor 2×: under by less than a tenth",
    "1.80×, floor 2×: **MISSED**",
    "–, floor 2×: **MISSED**",
  ]);
  assert.deepEqual(missedMusts, ["Call: 1.80×, floor 2×", "Call: –, floor 2×"]);
});
