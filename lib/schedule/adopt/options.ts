// The job options of an adopted entry, changed where they are written.

import { UsageError } from "../../base/errors.ts";
import { parseOptions } from "../../base/options.ts";
import type { Settings } from "../../config/settings.ts";
import { JOB_OPTIONS } from "../../job/options.ts";
import type { Change } from "../change.ts";
import { flagWords, type JobFlags, optionNames } from "../compose.ts";
import { cronWord, fitsInCrontab, LINE_BYTES } from "../cron.ts";
import { secretIn } from "../environment.ts";
import { stringElement } from "../own/agent_xml.ts";
import { CannotAdopt, cannotAdopt, ownEntries, type OwnEntry, withSource } from "../own/entries.ts";
import { commandLine } from "../systemd.ts";
import { edited } from "../word.ts";
import {
  type AdoptionRecord,
  difference,
  optionsIn,
  readRecords,
  recordFor,
  rewriteEntry,
  whyNotWritable,
  writesOf,
} from "./records.ts";
import { unitFault } from "./wrap_file.ts";

/** The name of each word's option. A value has the name of the option before it. */
function ownersOf(words: string[]): string[] {
  let awaitsValue = "";
  return words.map((word) => {
    const [, name = "", sign] = /--([\w-]+)(=?)/.exec(word.replace(/<!--[^]*?-->/g, "")) ?? [];
    const own = awaitsValue || name;
    awaitsValue = !awaitsValue && !sign && Object(JOB_OPTIONS)[name] === "value" ? name : "";
    return own;
  });
}

/** `kept` are words as they were written, so that a `~` or a variable keeps its meaning. */
export function withOptions(
  source: string,
  record: AdoptionRecord,
  { kept, added }: { kept: string[]; added: JobFlags },
): string {
  const held = ownersOf(kept);
  const words = flagWords(added, optionNames(added).filter((name) => !held.includes(name)));
  const written = words.map((word) => {
    if (record.scheduler === "launchd") return /^\s*/.exec(record.tail)![0] + stringElement(word);
    if (record.scheduler === "systemd") return commandLine(["-", word]).slice(1);
    return word.includes("\n")
      ? cannotAdopt("a crontab line cannot hold a newline")
      : ` ${cronWord(word)}`;
  });
  const after = edited(source, [{
    ...optionsIn(source, record),
    text: [...kept, ...written].join(""),
  }]);
  if (record.scheduler !== "cron" || fitsInCrontab(after)) return after;
  cannotAdopt(`it would be over cron's ${LINE_BYTES} bytes. Move its command into a script`);
}

export interface AdoptedJob {
  entry: OwnEntry;
  record: AdoptionRecord;
  flags: JobFlags;
}

export async function adoptedJob(
  settings: Settings,
  label: string,
): Promise<AdoptedJob | undefined> {
  const records = readRecords(settings).filter((record) => record.label === label);
  const entries = records.length > 0 ? await ownEntries(settings, { readsScripts: false }) : [];
  const entry = entries.find((entry) => recordFor(records, entry));
  return entry &&
    { entry, record: records[0], flags: parseOptions(entry.job!.flags, JOB_OPTIONS).options };
}

/** No change if the entry has these options already. */
export async function optionChanges(
  settings: Settings,
  { entry, record, flags }: AdoptedJob,
  { given, dropped }: { given: JobFlags; dropped: string[] },
): Promise<Change[]> {
  const leaving = [...dropped, ...optionNames(given).filter((name) => given[name] !== flags[name])];
  if (leaving.length === 0) return [];
  try {
    const secret = secretIn(flagWords(given).join(" "), settings);
    if (secret) {
      cannotAdopt(`an option contains ${secret}. Have a script read it from a private file`);
    }
    const reason = await whyNotWritable(entry);
    if (reason) cannotAdopt(reason);
    const { words } = optionsIn(entry.source, record);
    const owners = ownersOf(words);
    const kept = words.filter((_, at) => !leaving.includes(owners[at]));
    const source = withOptions(entry.source, record, { kept, added: given });
    const fault = entry.unit && unitFault(withSource(settings, entry, source));
    return [{
      summary: `Change the options of the job ${record.label} in ${entry.where}`,
      details: difference(entry.source, source) +
        (fault ? `\nThen ${fault}. To mend that, run: claude-quota-guard adopt` : ""),
      writes: writesOf(entry),
      apply: () => rewriteEntry(settings, entry, { source }),
    }];
  } catch (error) {
    if (!(error instanceof CannotAdopt)) throw error;
    throw new UsageError(`Cannot change ${entry.where}: ${error.message}`);
  }
}
