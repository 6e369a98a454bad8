import { shortPath } from "../../base/files.ts";
import type { Settings } from "../../config/settings.ts";
import { configChanges } from "../../install/config_file.ts";
import { installChanges, isInstalled } from "../../install/program_files.ts";
import { planAdoptions } from "../../schedule/adopt/plan.ts";
import { planUndo } from "../../schedule/adopt/records.ts";
import { readOwnEntries } from "../../schedule/own/entries.ts";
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
claude, shows how it would wrap each in --job, and asks. Their schedules and
environment stay as they are, and no script is edited. It also mends an adopted
entry that goes around the guard, or does part of its work when it is skipped.`;

const CATCH_UP = "With --catch-up, a job may start that late after an outage. To change that, " +
  "or any\nother job option: claude-quota-guard schedule LABEL --catch-up=0";

function report(paragraphs: string[], exit: number): Plan {
  return { scope: READ_ONLY, run: () => (say(paragraphs.join("\n\n")), exit) };
}

async function planAdopt(setup: Setup): Promise<Plan> {
  const { settings } = setup;
  const wanted = ({ scheduler }: { scheduler: string }): boolean =>
    mayTouch(setup, { name: scheduler });
  const { entries: all, unreadable } = await readOwnEntries(settings);
  const { changes: adoptions, mends, left, advice, realBin } = await planAdoptions(settings, {
    all,
    wanted,
  });
  const unread = unreadable.filter(wanted);
  const hidden = all.filter((entry) => wanted(entry) && !entry.job && !entry.runsClaude)
    .flatMap(({ where, unfollowed: [first] }) => first ? `${where}: ${first.program}` : []);
  const notes = [
    ...listed("These run claude, and are left as they are:", left),
    ...listed("These could not be read:", unread.map((it) => `${it.where}: ${it.problem}`)),
    ...listed(
      "These could not be followed. If one runs claude, put claude-quota-guard --job LABEL -- " +
        "before its command:",
      hidden,
    ),
    ...listed("These are jobs already, but a call may still go around the guard:", advice),
  ];
  if (adoptions.length + mends.length === 0) {
    const why = left.length + unread.length + hidden.length > 0
      ? ""
      : all.some((entry) => entry.job && wanted(entry))
      ? ": each entry of yours that runs claude is a job already"
      : ": no crontab line, LaunchAgent or systemd user unit of yours runs claude";
    return report([`Nothing to adopt${why}.`, ...notes], unread.length > 0 ? 1 : 0);
  }

  if (adoptions.length > 0) notes.push(CATCH_UP);
  const installed = isInstalled();
  const changes = [
    ...installed ? [] : await installChanges(),
    ...realBin ? configChanges(settings, { real_bin: realBin }) : [],
    ...adoptions,
    ...mends,
  ];
  async function run(): Promise<number> {
    const stopped = await showAndApply(setup, { changes, notes });
    if (stopped !== undefined) return stopped;
    const backups = shortPath(settings.paths.adopted);
    if (adoptions.length > 0) say(`Adopted ${entriesCount(adoptions.length)}.`);
    if (mends.length > 0) say(`Mended ${entriesCount(mends.length)}.`);
    say(`The originals are kept in ${backups}.`);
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
