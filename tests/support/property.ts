import * as fc from "fast-check";

/** A seeded property test, so that a failure comes back on every run. */
export function property(name, arbitraries, check, numRuns = 200) {
  Deno.test(name, () => fc.assert(fc.property(...arbitraries, check), { seed: 20270101, numRuns }));
}

/** Text put together from these pieces, with any other text between. */
export function madeOf(...pieces) {
  const piece = fc.oneof(
    { weight: 4, arbitrary: fc.constantFrom(...pieces) },
    fc.string({ unit: "binary" }),
  );
  return fc.array(piece, { maxLength: 12 }).map((parts) => parts.join(""));
}
