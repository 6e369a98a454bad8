import { paragraph } from "../report.ts";
import { fortnight } from "./fortnight.ts";
import { overhead } from "./overhead.ts";

export async function worktree(seed: number, quick: boolean): Promise<void> {
  paragraph("## A job in a repository");
  await fortnight(seed, quick);
  await overhead(quick);
}
