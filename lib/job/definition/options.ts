import { realPath } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";

/** One `--job` command line. Times are in seconds, and paths are absolute. */
export interface JobOptions {
  label: string;
  command: string[];
  /** All the words after the label, as they were given. */
  words: string[];
  /** The folder that it was started in. */
  folder: string;
  timeout?: number;
  retry: boolean;
  retryDelay: number;
  /** The longest that it waits for a circuit. Absent if it is skipped instead. */
  catchUp?: number;
  /** From 0 to 1. */
  yieldAt?: number;
  /** Whether it runs only on quota that nobody else will need. */
  spare: boolean;
  /** The most that a run may cost, in dollars. */
  budget?: number;
  /** 0 for never. */
  degradeAfter: number;
  onStreak: "explain" | "hold";
  /** 0 for no limit. */
  spendFactor: number;
  repo?: string;
  maxStarts?: { count: number; seconds: number };
  then?: string;
  tasks?: string;
  askFile: string;
  expectEvery?: number;
}

/** The ASK.md of work done in `folder`. launchd starts jobs in `/`, where none belongs, and a folder may be gone. */
export function askFileIn(settings: Settings, folder: string): string {
  return folder === "/" || !realPath(folder) ? settings.paths.spareAsk : `${folder}/ASK.md`;
}

/** The files that we ourselves change, which are no half-applied work. */
export function ourFiles({ stateDir }: Settings, { askFile, tasks }: JobOptions): string[] {
  return [stateDir, askFile, ...tasks ? [tasks] : []];
}
