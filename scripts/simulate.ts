// Plays random weeks on the real guard, and checks its promises. `--seed N` replays one in full,
// and `--mutate` shows that broken rules are caught.

import { parseArgs } from "node:util";
import { loadGuard } from "./simulator/guard.ts";
import { MUTATIONS } from "./simulator/mutations.ts";
import { playWeek } from "./simulator/week.ts";
import { BrokenPromise } from "./simulator/world.ts";

function describe(seed: number, failure: Error): string {
  return `--seed ${seed}: ${failure instanceof BrokenPromise ? failure.message : failure.stack}`;
}

/** Each of these gives how many things went wrong. */
async function play(seeds: number[], { tells }: { tells: boolean }): Promise<number> {
  const guard = await loadGuard();
  const counts = new Map<string, number>();
  let failures = 0;
  for (const [index, seed] of seeds.entries()) {
    const { world, failure } = await playWeek(guard, seed);
    for (const [what, times] of Object.entries(world.counts)) {
      counts.set(what, (counts.get(what) ?? 0) + times);
    }
    if (tells) console.log(world.story.join("\n"));
    if (failure) console.log(describe(seed, failure));
    failures += Number(failure !== undefined);
    if ((index + 1) % 500 === 0) console.log(`${index + 1} weeks, ${failures} failed`);
  }
  console.log([...counts].sort().map(([what, times]) => `${what}: ${times}`).join(", "));
  console.log(`${seeds.length} weeks played, ${failures} failed`);
  return failures;
}

async function mutate(seeds: number[]): Promise<number> {
  let missed = 0;
  for (const [name, mutation] of Object.entries(MUTATIONS)) {
    const guard = await loadGuard(mutation);
    let caught: string | undefined;
    for (const seed of seeds) {
      const { failure } = await playWeek(guard, seed);
      if (!failure) continue;
      caught = describe(seed, failure);
      break;
    }
    console.log(`${name}\n  ${caught ?? "NOT CAUGHT"}`);
    missed += Number(!caught);
  }
  return missed;
}

const { values } = parseArgs({
  args: Deno.args,
  options: {
    seed: { type: "string" },
    from: { type: "string", default: "1" },
    weeks: { type: "string", default: "10000" },
    mutate: { type: "boolean" },
  },
});
const [first, length] = values.seed ? [Number(values.seed), 1] : [+values.from, +values.weeks];
if (!Number.isInteger(first) || !(length > 0)) {
  console.error("Use whole numbers: deno task simulate [--seed N | --from N --weeks N] [--mutate]");
  Deno.exit(2);
}
const seeds = Array.from({ length }, (_, index) => first + index);
const wrong = values.mutate ? await mutate(seeds) : await play(seeds, { tells: "seed" in values });
Deno.exit(wrong > 0 ? 1 : 0);
