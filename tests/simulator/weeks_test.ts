import assert from "node:assert/strict";
import { transform } from "esbuild";
import { ON_STAND_IN, ROOT } from "../../scripts/run.ts";
import { loadGuard } from "../../scripts/simulator/guard.ts";
import { MUTATIONS } from "../../scripts/simulator/mutations.ts";
import { playWeek } from "../../scripts/simulator/week.ts";

// The simulated computer is always Linux, and on the stand-in esbuild would look for a Mac's binary.
const OPTIONS = { sanitizeOps: false, sanitizeResources: false, ignore: ON_STAND_IN };

const guard = ON_STAND_IN ? undefined : await loadGuard();

Deno.test("the guard keeps its promises through random weeks", OPTIONS, async () => {
  const mishaps = ["crashes", "full disks", "locks", "edits during a wait", "failed checks"];
  const work = [
    "continuations",
    "restarts",
    "runs parked",
    "calls around the shim",
    "endless runs",
  ];
  const missing = new Set([...mishaps, ...work]);
  // Any change to the code changes what a seed plays, so a rare event may take a few more weeks.
  for (let seed = 11; seed <= 50 || (missing.size > 0 && seed <= 150); seed++) {
    const { world, failure } = await playWeek(guard, seed);
    assert.equal(failure, undefined, `${failure}. Replay it: deno task simulate --seed ${seed}`);
    for (const what of Object.keys(world.counts)) missing.delete(what);
  }
  assert.deepEqual([...missing], [], "No week had any of these");
});

Deno.test("a seed plays the same week every time", OPTIONS, async () => {
  const [first, second] = [await playWeek(guard, 7), await playWeek(guard, 7)];
  assert.deepEqual(first.world.story, second.world.story);
});

Deno.test("each rule that --mutate breaks is still in the code", OPTIONS, async () => {
  for (const [rule, { file, from, to }] of Object.entries(MUTATIONS)) {
    const source = Deno.readTextFileSync(`${ROOT}/${file}`);
    assert.ok(source.includes(from), `${file} lacks the code for: ${rule}`);
    await assert.doesNotReject(transform(source.replace(from, to), { loader: "ts" }), rule);
  }
  await assert.doesNotReject(loadGuard(Object.values(MUTATIONS)[0]));
});
