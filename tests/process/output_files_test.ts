import assert from "node:assert/strict";
import { teesBeside } from "../../lib/process/output_files.ts";

Deno.test("only a tee that a shell above us has started can be writing our output", () => {
  const table = `
      1     0 launchd
     10     1 sh
     11    10 /usr/bin/tee
     12    10 bash
     13    12 claude
     14    12 bash
     15    14 tee
     16    12 vim
     20     1 zsh
     21    20 tee
     22     1 tee`;
  assert.deepEqual(teesBeside(13, table), [11, 15]);
});
