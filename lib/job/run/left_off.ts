// A conversation that one firing leaves unfinished, and that the next takes up.

import { statOf } from "../../base/files.ts";
import type { Progress } from "../../call/progress.ts";
import { isSameLine } from "../definition/line.ts";
import type { JobOptions } from "../options.ts";
import type { Job } from "../state.ts";
import type { RunContext } from "./context.ts";

/** With --repo, unfinished work is half applied once the run ends, and is for a person to judge. */
export function keepsConversation({ launch, options, deadline }: RunContext): boolean {
  return launch.isResumable && Boolean(deadline) && !options.repo;
}

/** What a run that an outage has deferred leaves for the next firing. */
export function leftOffBy({ tally, resume }: RunContext): Job["left_off"] {
  const last = tally.reports.findLast(({ kind }) => kind !== "refused");
  const progress = last ? last.progress : resume;
  const size = progress && statOf(progress.transcript)?.size;
  return progress && size ? { progress, size } : undefined;
}

/** A transcript that has grown since was continued by hand. */
export function toTakeUp({ owed, left_off, line }: Job, options: JobOptions): Progress | undefined {
  if (owed?.resumable) return owed.progress;
  const isAsLeft = left_off && statOf(left_off.progress.transcript)?.size === left_off.size &&
    isSameLine(line, options);
  return isAsLeft ? left_off.progress : undefined;
}
