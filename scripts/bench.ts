// Measures the built executable beside the classic guard, and prints Markdown.

import { parseArgs } from "node:util";
import { messageOf } from "../lib/base/errors.ts";
import { CAPTURES } from "./bench/corpus.ts";
import { describeMachine } from "./bench/machine.ts";
import { replay } from "./bench/replay/replay.ts";
import { missedMusts, paragraph } from "./bench/report.ts";
import { spare } from "./bench/spare/spare.ts";
import { speed } from "./bench/speed/speed.ts";
import { verdicts } from "./bench/verdicts.ts";
import { worktree } from "./bench/worktree/worktree.ts";

const USAGE = `Usage: deno task bench [speed|replay|spare|verdicts|worktree]... [options]
  --corpus FILE   Judge these recordings instead of our own
  --seed N        Other weeks for replay, spare and worktree: seeds N, N+1 and so on (default 1)
  --daily         Of the replay, only the daily agents
  --quick         Small sizes, to try the benchmark itself; no target is enforced`;

async function main(): Promise<number> {
  const { values: { corpus, seed, quick, daily, help }, positionals } = parseArgs({
    args: Deno.args,
    allowPositionals: true,
    options: {
      corpus: { type: "string", default: CAPTURES },
      seed: { type: "string", default: "1" },
      quick: { type: "boolean", default: false },
      daily: { type: "boolean", default: false },
      help: { type: "boolean", short: "h" },
    },
  });
  const parts: Record<string, () => void | Promise<void>> = {
    speed: () => speed(quick),
    replay: () => replay(Number(seed), { quick, dailyOnly: daily }),
    spare: () => spare(Number(seed), quick),
    verdicts: () => verdicts(corpus),
    worktree: () => worktree(Number(seed), quick),
  };
  if (help || !/^\d+$/.test(seed) || !positionals.every((name) => Object.hasOwn(parts, name))) {
    console.error(USAGE);
    return help ? 0 : 2;
  }

  paragraph(`# Benchmarks\n\n${await describeMachine()}`);
  for (const name of positionals.length > 0 ? positionals : Object.keys(parts)) await parts[name]();
  if (quick) paragraph("This was a --quick run: its figures are not results.");
  else if (missedMusts.length === 0) paragraph("Every must is met.");
  else paragraph(["Musts missed:", "", ...missedMusts.map((name) => `- ${name}`)].join("\n"));
  return quick || missedMusts.length === 0 ? 0 : 1;
}

try {
  Deno.exitCode = await main();
} catch (error) {
  console.error(`bench: ${messageOf(error)}`);
  Deno.exitCode = 2;
}
