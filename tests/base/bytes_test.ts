import assert from "node:assert/strict";
import * as fc from "fast-check";
import { exactText, forPrintf } from "../../lib/base/bytes.ts";

Deno.test("any bytes come back from their text through the shell's printf", () =>
  fc.assert(
    fc.property(fc.uint8Array({ min: 1 }), fc.string({ unit: "grapheme" }), (stray, text) => {
      const bytes = Buffer.concat([Buffer.from(text), stray, Buffer.from("\\c7")]);
      const args = ["-c", 'printf %b "$0"', forPrintf(exactText(bytes))];
      assert.ok(bytes.equals(new Deno.Command("/bin/sh", { args }).outputSync().stdout));
    }),
    { seed: 20270101, numRuns: 100 },
  ));
