import assert from "node:assert/strict";
import fc from "fast-check";
import { LineSplitter } from "../../lib/base/lines.ts";
import { SEED } from "../support/property.ts";

Deno.test("however a stream is cut, no byte is lost and each short line comes whole", () => {
  const chunks = fc.array(fc.string({ unit: fc.constantFrom("a", "b", "c", "\n") }));
  const check = (chunks) => {
    const [splitter, decode] = [new LineSplitter(5), (bytes) => new TextDecoder().decode(bytes)];
    const lines = chunks.flatMap((chunk) => [...splitter.push(new TextEncoder().encode(chunk))]);
    const text = chunks.join("");
    assert.equal(lines.map(({ bytes }) => decode(bytes)).join("") + decode(splitter.rest()), text);
    const short = (text.match(/.*\n/g) ?? []).filter(({ length }) => length <= 5);
    assert.deepEqual(lines.filter(({ whole }) => whole).map(({ bytes }) => decode(bytes)), short);
  };
  fc.assert(fc.property(chunks, check), { seed: SEED });
});
