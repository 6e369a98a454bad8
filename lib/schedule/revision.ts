// An entry that `schedule` wrote, taken apart, changed in part, and compared. Pure.

import { attempt } from "../base/errors.ts";
import { shortPath } from "../base/paths.ts";
import { JOB_OPTIONS, type JobOptionName, splitJobLine } from "../job/options.ts";
import type { Launch } from "./entry.ts";
import type { JobEntry } from "./job_entries.ts";
import {
  defaultFlags,
  derivedNames,
  flagWords,
  type JobFlags,
  namesIn,
  typed,
} from "./job_flags.ts";
import { describeTiming, type Timing } from "./timing.ts";

/** What a person decides of a job. */
export interface Choices {
  timing?: Timing;
  flags: JobFlags;
  command: string[];
  folder: string;
}

export interface Written extends Choices {
  guard: Launch;
}

/** Undefined for an entry that is not ours, or that has been edited past our reading. */
export function takeApart(entry: JobEntry | undefined): Written | undefined {
  const [guard, line] = [entry?.ours?.guard, entry?.line];
  const parts = line && attempt(() => splitJobLine([entry!.label, ...line.words], JOB_OPTIONS));
  if (!guard || !parts) return undefined;
  const { options: flags, command } = parts;
  const [timing, another] = entry!.timings;
  return { timing: another ? undefined : timing, flags, command, folder: guard.folder, guard };
}

/** The options after an edit. Those that followed from the old timing follow from the new. */
export function editedFlags(
  old: Choices,
  { timing, given, dropped }: { timing: Timing; given: JobFlags; dropped: JobOptionName[] },
): JobFlags {
  const [flags, defaults] = [{ ...old.flags }, defaultFlags(timing)];
  for (const name of derivedNames(old.flags, old.timing)) flags[name] = defaults[name];
  for (const name of dropped) delete flags[name];
  return { ...flags, ...given };
}

/** The options of a replaced entry that a person chose, and that were not given again. */
export function droppedFlags(old: Choices, given: JobFlags): string[] {
  const derived = derivedNames(old.flags, old.timing);
  return namesIn(old.flags).filter((name) => !(name in given) && !derived.includes(name))
    .map((name) => typed(flagWords(old.flags, [name])));
}

function linesOf({ timing, flags, command, folder }: Choices): Map<string, string> {
  return new Map([
    ["timing", timing ? describeTiming(timing) : "at a time that cannot be read"],
    ...namesIn(flags).map((name) => [name, typed(flagWords(flags, [name]))] as const),
    ["command", `-- ${typed(command)}`],
    ["folder", `in ${shortPath(folder)}`],
  ]);
}

/** A `-` line for each thing that goes, and a `+` line for each that comes. */
export function differences(old: Choices, fresh: Choices): string[] {
  const [before, after] = [linesOf(old), linesOf(fresh)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((key) => before.get(key) !== after.get(key))
    .flatMap((key) => [
      ...before.has(key) ? [`- ${before.get(key)}`] : [],
      ...after.has(key) ? [`+ ${after.get(key)}`] : [],
    ]);
}
