import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Relay } from "../../lib/process/relay.ts";
import { e2e, PAUSE } from "../support/sandbox.ts";

function streamOf(bytes, cuts) {
  const ends = [...new Set([...cuts.map((cut) => cut % bytes.length), bytes.length])]
    .filter((end) => end > 0).sort((a, b) => a - b);
  return new ReadableStream({
    type: "bytes",
    start(controller) {
      ends.forEach((end, index) => controller.enqueue(bytes.slice(ends[index - 1] ?? 0, end)));
      controller.close();
    },
  });
}

// The verdict is a function of the tail, so it too is the same however the output is split.
Deno.test("however output is split and written, the same bytes pass and the same tail is kept", () =>
  fc.assert(
    fc.asyncProperty(
      fc.string({ unit: "grapheme", minLength: 1 }),
      // Some are longer than the queue.
      fc.oneof(fc.integer({ min: 1, max: 20_000 }), fc.constant(200_000)),
      fc.array(fc.nat()),
      fc.integer({ min: 1000, max: 100_000 }),
      async (unit, times, cuts, mostPerWrite) => {
        const bytes = new TextEncoder().encode(unit.repeat(times));
        const [written, keepBytes] = [[], 70_000];
        const sink = (part) => {
          written.push(part.slice(0, mostPerWrite));
          return Promise.resolve(written.at(-1).length);
        };
        const relay = new Relay(streamOf(bytes, cuts), { sink, keepBytes });
        await relay.finish();
        assert.ok(Buffer.concat(written).equals(bytes));
        assert.ok(relay.tail() === new TextDecoder().decode(bytes.slice(-keepBytes)));
      },
    ),
    { seed: 20270101, numRuns: 100 },
  ));

e2e("bytes that arrive while a relay is held up and closing are not lost", async (box) => {
  const child = box.spawn(["sh", "-c", `${PAUSE}; echo late; touch written; exec sleep 600`]);
  // As on a busy machine, the wait for quiet is over before this process runs again.
  const holdUp = "touch go; until [ -f written ]; do sleep 0.05; done; sleep 0.1";
  const relay = new Relay(child.stdout, {
    handOver(close) {
      const closed = close();
      new Deno.Command("/bin/sh", { args: ["-c", holdUp], cwd: box.work }).outputSync();
      return closed;
    },
  });
  await relay.finish();
  assert.equal(relay.tail(), "late\n");
});
