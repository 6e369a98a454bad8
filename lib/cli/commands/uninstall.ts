import { findDependents } from "../../install/dependents.ts";
import { WATCHDOG } from "../../schedule/entry.ts";
import { holdersOf, removal } from "../../schedule/placement.ts";
import { uninstallChanges } from "../../install/program_files.ts";
import { dirname, installedShim, shortPath } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import { type Plan, READ_ONLY } from "../command.ts";
import { operandsOf, parseOptions } from "../../base/options.ts";
import {
  CONSENT_HELP,
  mayTouch,
  readSetup,
  say,
  SETUP_OPTIONS,
  setupScope,
  showAndApply,
} from "../setup.ts";

export const help = `Example:
  claude-quota-guard uninstall

Removes the executable, the link that stands in for claude, and the watchdog.
It keeps your config, state and jobs, and first names the jobs that need it.

Options:
  --scheduler NAME     Touch only launchd, systemd or cron, or none
${CONSENT_HELP}`;

function listed(heading: string, items: string[]): string[] {
  return items.length > 0 ? [[heading, ...items.map((item) => `  - ${item}`)].join("\n")] : [];
}

export async function plan(args: string[], settings: Settings): Promise<Plan> {
  const parsed = parseOptions(args, SETUP_OPTIONS);
  operandsOf(parsed, { usage: "uninstall [options]" });
  const setup = readSetup(parsed.options, settings);
  const holders = await holdersOf(settings, WATCHDOG);
  const changes = [
    ...holders.filter((holder) => mayTouch(setup, holder))
      .map((holder) => removal(settings, holder, WATCHDOG)),
    ...await uninstallChanges(),
  ];
  if (changes.length === 0) {
    return { scope: READ_ONLY, run: () => (say("The guard is not installed: nothing to do."), 0) };
  }

  async function run(): Promise<number> {
    const { ours, others } = await findDependents(settings);
    const spared = holders.filter((holder) => !mayTouch(setup, holder))
      .map((holder) => `the watchdog (${shortPath(holder.where(WATCHDOG.name))})`);
    const notes = [
      ...listed(
        "These jobs depend on the guard, and will fail without it. To remove one, first\n" +
          "run: claude-quota-guard unschedule LABEL",
        ours,
      ),
      ...listed("These depend on the guard, and are yours to edit:", [...spared, ...others]),
    ];
    const stopped = await showAndApply(setup, { changes, notes });
    if (stopped !== undefined) return stopped;
    say(`Uninstalled. Take ${shortPath(dirname(installedShim()))} off your PATH. Kept:`);
    for (const path of [settings.configPath, settings.stateDir]) say(`  ${shortPath(path)}`);
    return 0;
  }
  return { scope: setupScope(setup, changes), run };
}
