// Whether a job that is being scheduled already has an entry of the person's own.

import { split } from "../../claude/arguments.ts";
import { home } from "../../base/paths.ts";
import { pathFolders } from "../../process/programs.ts";
import { type OwnEntry, scheduleOf } from "./own_entry.ts";
import type { Survey } from "../survey/scope.ts";
import { survey } from "../survey/survey.ts";
import { plainWord } from "../word.ts";

/** What a command is for: its scripts with their arguments, and the prompts that it spells out. */
function workOf({ scripts, calls }: Survey): string[] {
  const prompts = calls.filter(({ script }) => !script)
    .map(({ args }) => split(args[0] === "claude" ? args.slice(1) : args))
    .flatMap((words) => words.find(({ flag }) => !flag)?.value ?? []);
  return [...scripts.map((words) => words.join("\0")), ...prompts];
}

/** A sentence for each entry that does the same work, or runs as a job of the same label. */
export function twinWarnings(
  entries: OwnEntry[],
  { label, command, folder }: { label: string; command: string[]; folder: string },
): string[] {
  const env = { HOME: home(), PATH: pathFolders().join(":") };
  const work = workOf(survey(command.map(plainWord), { folder, env, readsScripts: true }));
  return entries.flatMap((entry) => {
    const { where, job, runsClaude } = entry;
    const twin = `Your own entry, ${where} (${scheduleOf(entry)}), already runs`;
    if (job?.label === label) return `${twin} a job named ${label}. Remove it, or both will fire.`;
    if (!workOf(entry).some((item) => work.includes(item))) return [];
    const instead = runsClaude && !job ? ", or guard it with: claude-quota-guard adopt" : ".";
    return `${twin} the same command, so the work would be done twice. Remove that twin${instead}`;
  });
}
