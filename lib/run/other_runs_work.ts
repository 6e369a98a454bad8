// While a run stands in line, others work in its work tree. This tells their files from a person's.

import { MINUTE, now } from "../base/clock.ts";
import { basename, readText, statOf } from "../base/files.ts";
import { here, userFolder } from "../claude/surroundings.ts";
import { findTranscript } from "../claude/transcript.ts";
import { pathsAndCommandsIn } from "../claude/written_names.ts";
import type { Settings } from "../config/settings.ts";
import { readJob } from "../db/jobs.ts";
import { openCalls } from "../db/run_facts.ts";
import { callsOf, findRun } from "../db/runs.ts";
import type { LeftTrees, Run } from "../db/schema.ts";

/** Waiters that go on a few seconds apart are all at work within this time. */
const TOGETHER_SECONDS = 2 * MINUTE;
const SCRIPT_BYTES = 256 * 1024;

function transcriptsOf(settings: Settings, run: Run): string[] {
  const ended = (callsOf(settings, run.id) ?? []).map(({ transcript }) => transcript);
  const underWay = openCalls(run, "running").map(({ conversation }) =>
    conversation && findTranscript(userFolder(here()), run.live?.command.folder ?? "", conversation)
  );
  return [...new Set([...ended, ...underWay].flatMap((path) => path || []))];
}

/** A job's command line, and the text of the scripts that it names. */
function commandOf(settings: Settings, label: string): string[] {
  const { folder = "", words = [] } = readJob(settings, label).line ?? {};
  const scripts = words.flatMap((word) => {
    const path = word.startsWith("/") ? word : `${folder}/${word}`;
    const file = statOf(path);
    return file?.isFile && file.size <= SCRIPT_BYTES ? readText(path) ?? [] : [];
  });
  return [...words, ...scripts];
}

/** Whether the text has the file's name, other than as a part of a longer name. */
export function namesFile(text: string, path: string): boolean {
  const namePart = "[\\p{L}\\p{N}._-]";
  const name = RegExp.escape(basename(path));
  return new RegExp(`(?<!${namePart})${name}(?!${namePart})`, "u").test(text);
}

/**
 * A test for the files that these runs have changed: those that their agents or their commands name.
 * Runs that go on together work side by side in any case, so there every file passes.
 */
export function workOfOtherRuns(
  settings: Settings,
  { runs, since }: NonNullable<LeftTrees["shared"]>,
): (path: string) => boolean {
  if (now() - since < TOGETHER_SECONDS) return () => true;
  const text = runs.flatMap((id) => findRun(settings, id) ?? []).flatMap((run) => [
    ...run.job === undefined ? [] : commandOf(settings, run.job),
    ...transcriptsOf(settings, run).flatMap(pathsAndCommandsIn),
  ]).join("\n");
  return (path) => namesFile(text, path);
}
