import assert from "node:assert/strict";
import { appendHistory, MOST_SEGMENTS, SEGMENT_BYTES, segments } from "../../lib/history/append.ts";
import { readHistory } from "../../lib/history/read.ts";
import { DAY, NOW } from "../support/replies.ts";
import { e2e } from "../support/sandbox.ts";

const call = (at, more) => ({ type: "call", at, kind: "ok", account: "default", ...more });
const FILLER = "x".repeat(SEGMENT_BYTES / 2);

e2e("history is bounded, and drops its oldest records", (box) => {
  for (let day = 0; day < 60; day++) appendHistory(box, call(NOW + day * DAY, { model: FILLER }));
  assert.equal(segments(box).length, MOST_SEGMENTS);
  assert.deepEqual([...readHistory(box, NOW + 58 * DAY)].flat().map(({ at }) => at), [
    NOW + 58 * DAY,
    NOW + 59 * DAY,
  ]);
  assert.ok([...readHistory(box, 0)].flat()[0].at > NOW);
});
