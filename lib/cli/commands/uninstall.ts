import { attempt } from "../../base/errors.ts";
import { dirname, installedShim, readText, shortPath } from "../../base/files.ts";
import { here, userSettingsFile } from "../../claude/surroundings.ts";
import type { Settings } from "../../config/settings.ts";
import { allJobs } from "../../db/jobs.ts";
import { findDependents, uninstallChanges } from "../../install/program_files.ts";
import { planUndo } from "../../schedule/adopt/records.ts";
import { WATCHDOG } from "../../schedule/entry.ts";
import { holdersOf, removal } from "../../schedule/placement.ts";
import { type CommandDefinition, type Input, type Plan, READ_ONLY } from "../command.ts";
import {
  listed,
  mayTouch,
  readSetup,
  say,
  SETUP_OPTIONS,
  setupScope,
  showAndApply,
} from "../setup.ts";
import { worktreeRemoval } from "./unschedule.ts";

export const definition = {
  name: "uninstall",
  summary: "Take the guard away",
  options: SETUP_OPTIONS,
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard uninstall

Removes the executable, the link that stands in for claude, and the watchdog.
It offers to put back the entries that "adopt" changed. It keeps your config,
state and other jobs, and first names the jobs that need it.`;

const PUTS_BACK =
  "The adopted entries would fail without the guard, so they are put back first.\n" +
  "To do only that, run: claude-quota-guard adopt --undo";

/** Claude's settings are the person's own, so we only say what to take out. */
function statusLineNote(): string[] {
  const file = userSettingsFile(here());
  const usesUs = attempt(() => readText(file))?.includes("claude-quota-guard statusline");
  return usesUs ? [`the statusLine in ${shortPath(file)}`] : [];
}

export async function plan(
  { options }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const setup = readSetup(options, settings);
  const holders = await holdersOf(settings, WATCHDOG);
  const undo = await planUndo(settings, ({ scheduler }) => mayTouch(setup, { name: scheduler }));
  const changes = [
    ...undo.changes,
    ...holders.filter((holder) => mayTouch(setup, holder))
      .map((holder) => removal(settings, holder, WATCHDOG)),
    ...await uninstallChanges(),
  ];
  if (changes.length === 0) {
    return { scope: READ_ONLY, run: () => (say("The guard is not installed: nothing to do."), 0) };
  }

  // An adopted job's worktree goes as its entry is put back.
  const withWorktree = allJobs(settings)
    .filter(({ label, worktree }) => worktree && !undo.labels.includes(label));
  changes.unshift(...withWorktree.map((job) => worktreeRemoval(settings, job)));

  async function run(): Promise<number> {
    const { ours, others } = await findDependents(settings, undo.labels);
    const spared = holders.filter((holder) => !mayTouch(setup, holder))
      .map((holder) => `the watchdog (${shortPath(holder.where(WATCHDOG.name))})`);
    const notes = [
      ...undo.labels.length > 0 ? [PUTS_BACK] : [],
      ...listed("These adopted entries cannot be put back:", undo.left),
      ...listed(
        "These jobs depend on the guard, and will fail without it. To remove one, first\n" +
          "run: claude-quota-guard unschedule LABEL",
        ours,
      ),
      ...listed("These depend on the guard, and are yours to edit:", [
        ...spared,
        ...others,
        ...statusLineNote(),
      ]),
    ];
    const stopped = await showAndApply(setup, { changes, notes });
    if (stopped !== undefined) return stopped;
    say(`Uninstalled. Take ${shortPath(dirname(installedShim()))} off your PATH. Kept:`);
    for (const path of [settings.configPath, settings.stateDir]) say(`  ${shortPath(path)}`);
    return 0;
  }
  return { scope: setupScope(setup, changes), run };
}
