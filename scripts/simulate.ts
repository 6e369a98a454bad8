// Plays random weeks on the real guard, and checks its promises. `--seed N` replays one, in full.

import { parseArgs } from "node:util";
import { loadGuard } from "./simulator/guard.ts";
import { BrokenPromise } from "./simulator/promises.ts";
import { playWeek } from "./simulator/week.ts";

const { values } = parseArgs({
  args: Deno.args,
  options: {
    seed: { type: "string" },
    from: { type: "string", default: "1" },
    weeks: { type: "string", default: "10000" },
  },
});
const [first, weeks] = values.seed ? [Number(values.seed), 1] : [+values.from, +values.weeks];
if (!Number.isInteger(first) || !(weeks > 0)) {
  console.error("Use: deno task simulate [--seed N | --from N --weeks N], with whole numbers");
  Deno.exit(2);
}

const guard = await loadGuard();
const counts = new Map<string, number>();
let failures = 0;
for (let seed = first; seed < first + weeks; seed++) {
  const { world, failure } = await playWeek(guard, seed);
  for (const [what, times] of Object.entries(world.promises.counts)) {
    counts.set(what, (counts.get(what) ?? 0) + times);
  }
  if (values.seed) console.log(world.story.join("\n"));
  if (failure) {
    failures++;
    console.log(`--seed ${seed}:`, failure instanceof BrokenPromise ? failure.message : failure);
  }
  if ((seed - first + 1) % 1000 === 0) console.log(`${seed - first + 1} weeks, ${failures} failed`);
}
console.log([...counts].sort().map(([what, times]) => `${what}: ${times}`).join(", "));
console.log(`${weeks} weeks played, ${failures} failed`);
Deno.exit(failures > 0 ? 1 : 0);
