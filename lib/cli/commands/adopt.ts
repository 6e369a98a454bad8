import { shortPath } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import { configChanges } from "../../install/config_file.ts";
import { installChanges, isInstalled } from "../../install/program_files.ts";
import { planAdoptions } from "../../schedule/adopt/adoption.ts";
import { planUndo } from "../../schedule/adopt/undo.ts";
import { readOwnEntries } from "../../schedule/own/own_entries.ts";
import { type CommandDefinition, type Input, type Plan, READ_ONLY } from "../command.ts";
import {
  entriesCount,
  listed,
  mayTouch,
  readSetup,
  say,
  type Setup,
  SETUP_OPTIONS,
  setupScope,
  showAndApply,
} from "../setup.ts";

export const definition = {
  name: "adopt",
  summary: "Guard the scheduled jobs that you already have",
  options: [
    { name: "undo", kind: "flag", help: "Put the adopted entries back as they were" },
    ...SETUP_OPTIONS,
  ],
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard adopt

Finds your own crontab lines, LaunchAgents and systemd user units that run
claude, shows how it would wrap each in --job, and asks. Their schedules,
redirections and environment stay as they are, and no script is edited.`;

const CATCH_UP = "A job is skipped while Claude is unavailable. To have one wait and run " +
  "afterwards,\nadd --catch-up after its label: --job LABEL --catch-up -- COMMAND";

function report(paragraphs: string[], exit: number): Plan {
  return { scope: READ_ONLY, run: () => (say(paragraphs.join("\n\n")), exit) };
}

async function planAdopt(setup: Setup): Promise<Plan> {
  const { settings } = setup;
  const wanted = ({ scheduler }: { scheduler: string }): boolean =>
    mayTouch(setup, { name: scheduler });
  const { entries: all, unreadable } = await readOwnEntries(settings);
  const { changes: adoptions, left, advice, realBin } = await planAdoptions(settings, {
    all,
    wanted,
  });
  const unread = unreadable.filter(wanted);
  const notes = [
    ...listed("These run claude, and are left as they are:", left),
    ...listed("These could not be read:", unread.map((it) => `${it.where}: ${it.problem}`)),
    ...listed("These are jobs already, but a call may still go around the guard:", advice),
  ];
  if (adoptions.length === 0) {
    const why = left.length + unread.length > 0
      ? ""
      : all.some((entry) => entry.job && wanted(entry))
      ? ": each entry of yours that runs claude is a job already"
      : ": no crontab line, LaunchAgent or systemd user unit of yours runs claude";
    return report([`Nothing to adopt${why}.`, ...notes], unread.length > 0 ? 1 : 0);
  }

  const installed = isInstalled();
  const changes = [
    ...installed ? [] : await installChanges(),
    ...realBin ? configChanges(settings, realBin, "real_bin") : [],
    ...adoptions,
  ];
  async function run(): Promise<number> {
    const stopped = await showAndApply(setup, { changes, notes: [...notes, CATCH_UP] });
    if (stopped !== undefined) return stopped;
    const backups = shortPath(settings.paths.adopted);
    say(`Adopted ${entriesCount(adoptions.length)}. The originals are kept in ${backups}.`);
    say("To see them: claude-quota-guard jobs\nTo go back:  claude-quota-guard adopt --undo");
    if (!installed) say("For alerts and the watchdog, now run: claude-quota-guard install");
    return 0;
  }
  return { scope: setupScope(setup, changes), run };
}

async function planPutBack(setup: Setup): Promise<Plan> {
  const { changes, left } = await planUndo(
    setup.settings,
    ({ scheduler }) => mayTouch(setup, { name: scheduler }),
  );
  const [notes, exit] = [listed("These stay as they are:", left), left.length > 0 ? 1 : 0];
  if (changes.length === 0) return report(["Nothing to undo.", ...notes], exit);
  async function run(): Promise<number> {
    const stopped = await showAndApply(setup, { changes, notes });
    if (stopped === undefined) say(`Put back ${entriesCount(changes.length)}.`);
    return stopped ?? exit;
  }
  return { scope: setupScope(setup, changes), run };
}

export function plan({ options }: Input<typeof definition>, settings: Settings): Promise<Plan> {
  const setup = readSetup(options, settings);
  return "undo" in options ? planPutBack(setup) : planAdopt(setup);
}
