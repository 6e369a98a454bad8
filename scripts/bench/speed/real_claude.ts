// What the guard adds in front of the real Claude Code.

import { messageOf } from "../../../lib/base/errors.ts";
import { isolation } from "../../isolation.ts";
import { installClaude, VERSION } from "../../pinned_claude.ts";
import { paragraph, table, times } from "../report.ts";
import { timeCell } from "./cells.ts";
import type { Rounds, Timing } from "./timing.ts";

export async function timeRealClaude(rounds: Rounds): Promise<void> {
  paragraph(`### In front of Claude Code ${VERSION}`);
  let prefix: string[];
  try {
    prefix = await isolation();
    await installClaude();
  } catch (error) {
    return paragraph(`Not measured. ${messageOf(error)}.`);
  }
  const inside = `${import.meta.dirname}/real_claude_isolated.ts`;
  const [program, ...args] = [...prefix, Deno.execPath(), "run", "-A", inside];
  const { success, stdout } = await new Deno.Command(program, {
    args: [...args, JSON.stringify(rounds)],
    env: { DENO_NO_UPDATE_CHECK: "1" },
    stderr: "inherit",
  }).output();
  if (!success) throw new Error("Cannot time the real claude");
  const rows: [string, Timing][] = JSON.parse(new TextDecoder().decode(stdout));
  const [[, alone]] = rows;

  paragraph(
    `Medians of ${rounds.timed} rounds, with a fake login and a loopback API that answers at once.`,
  );
  table(
    ["Command", "Time", "Beside claude alone"],
    rows.map(([name, timing]) => [
      name,
      timeCell(name, timing),
      timing.problem ? "" : times(timing.ms / alone.ms),
    ]),
  );
}
