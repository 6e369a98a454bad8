import assert from "node:assert/strict";
import { UsageError } from "../../lib/base/errors.ts";
import { JOB_OPTIONS, splitJobLine, toJobOptions } from "../../lib/job/options.ts";
import { assertHas } from "../support/sandbox.ts";

for (
  const [args, message] of [
    [["j", "--timout", "5m", "--", "true"], 'Did you mean "--timeout"?'],
    [["j", "--timeout", "soon", "--", "true"], 'Cannot read --timeout "soon": use a duration'],
    [["j", "--timeout", "--", "true"], "--timeout needs a value"],
    [["j", "--catch-up", "6h", "--", "true"], "--catch-up=6h"],
    [["j", "--yield-at", "180%", "--", "true"], "such as 80%"],
    [["j", "--"], "The command is missing"],
    [["x".repeat(129), "--", "true"], "at most 128"],
  ]
) {
  Deno.test(`a job's line that cannot be used says "${message}"`, () => {
    assert.throws(() => toJobOptions(splitJobLine(args, JOB_OPTIONS), {}), (error) => {
      assertHas(error.message, message);
      return error instanceof UsageError && error.exitCode === 2;
    });
  });
}
