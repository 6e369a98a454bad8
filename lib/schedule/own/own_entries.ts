// The one reader of the entries that a person wrote, in all three schedulers. It writes nothing.

import { realClaudeFile } from "../../claude/locate.ts";
import { home } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import { agentEntries } from "./agent_entries.ts";
import { cronEntries } from "./cron_entries.ts";
import type { OwnEntry, Reading } from "./own_entry.ts";
import { survey } from "../survey/survey.ts";
import { unitEntries } from "./unit_entries.ts";

export async function readOwnEntries(
  settings: Settings,
  { readsScripts = true } = {},
): Promise<Reading<OwnEntry>> {
  const readings = await Promise.all([cronEntries(), agentEntries(), unitEntries()]);
  const written = readings.flatMap(({ entries }) => entries);
  const real = written.length > 0 ? realClaudeFile(settings.realBin) : undefined;
  const entries = written.map((entry): OwnEntry => {
    const { words, launch: { folder, env: own }, path, logs } = entry;
    const env = { HOME: home(), ...own, PATH: path };
    const found = survey(words, { folder, env, real, readsScripts });
    return {
      ...entry,
      ...found,
      paths: [...found.paths, ...logs],
      runsClaude: found.calls.length > 0,
    };
  });
  return { entries, unreadable: readings.flatMap(({ unreadable }) => unreadable) };
}

/** Those that can be read. Entries that `schedule` wrote are not among them. */
export async function ownEntries(
  settings: Settings,
  options?: { readsScripts: boolean },
): Promise<OwnEntry[]> {
  return (await readOwnEntries(settings, options)).entries;
}
