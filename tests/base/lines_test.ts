import assert from "node:assert/strict";
import * as fc from "fast-check";
import { LineSplitter } from "../../lib/base/bytes.ts";
import { property } from "../support/property.ts";

const CHUNKS = fc.array(fc.string({ unit: fc.constantFrom("a", "b", "c", "\n") }));
const decode = (bytes) => new TextDecoder().decode(bytes);

property(
  "however a stream is cut, no byte is lost and short lines come whole",
  [CHUNKS],
  (chunks) => {
    const splitter = new LineSplitter(5);
    const lines = chunks.flatMap((chunk) => [...splitter.push(new TextEncoder().encode(chunk))]);
    const text = chunks.join("");
    assert.equal(lines.map(({ bytes }) => decode(bytes)).join("") + decode(splitter.rest()), text);
    const short = (text.match(/.*\n/g) ?? []).filter(({ length }) => length <= 5);
    assert.deepEqual(lines.filter(({ whole }) => whole).map(({ bytes }) => decode(bytes)), short);
  },
);
