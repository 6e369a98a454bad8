// What `review` says of a job's work.

import { shortPath } from "../../base/files.ts";
import { safeLine } from "../../base/redact.ts";
import { count } from "../../base/text.ts";
import { commandFor } from "../../run/alerts.ts";
import type { Unlanded } from "../../worktree/gathered.ts";
import { KEPT_DAYS, type KeptBranch } from "../../worktree/kept.ts";
import type { Conflict } from "../../worktree/merge.ts";
import type { Worktree } from "../../worktree/worktree.ts";

export function workHeading({ label, branch }: Worktree, work: Unlanded, base: string): string {
  return `${label} has ${count(work.commits.length, "commit")} on ${branch}, for ${base}`;
}

export function commitLines({ commits }: Unlanded): string[] {
  return commits.map(({ hash, subject }) => `  ${hash.slice(0, 7)} ${subject}`);
}

export function checkLine(check: string | undefined, hasPassed: boolean): string {
  if (!check) return "The job has no --check.";
  const outcome = hasPassed
    ? "Its check passed on exactly this"
    : "Its check has not passed on exactly this, and runs before it lands";
  return `${outcome}: ${safeLine(check, 200)}`;
}

export function conflictLines({ label, path }: Worktree, conflict: Conflict): string[] {
  return [
    `${conflict.message}. To keep the work, run this, and mend and commit it in ${
      shortPath(path)
    }:`,
    `  ${conflict.fix}`,
    `To drop the work instead, run: ${commandFor("review", label)} --discard`,
    `If the job is held, then run: ${commandFor("resume", label)}`,
  ];
}

export function keptLines(kept: KeptBranch[]): string[] {
  if (kept.length === 0) return [];
  return [
    `Work that was set aside or discarded is kept for ${KEPT_DAYS} days, on:`,
    ...kept.map(({ name, why }) => `  ${name} (${safeLine(why, 160)})`),
  ];
}
