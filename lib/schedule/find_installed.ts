import type { Settings } from "../config/settings.ts";
import { entriesOnDisk, type Scheduler, type SchedulerName, type Standing } from "./scheduler.ts";
import { schedulers } from "./schedulers.ts";

export interface EntryState extends Standing {
  /** Null for the tick entry. */
  label: string | null;
  scheduler: SchedulerName;
  /** The command that loads it again. */
  reload: string;
}

async function statesIn(scheduler: Scheduler): Promise<EntryState[]> {
  const ids = await entriesOnDisk(scheduler);
  const standings = ids.length > 0 ? await scheduler.ask(ids) : [];
  return ids.map(({ label, name }, index) => ({
    label,
    scheduler: scheduler.name,
    ...standings[index],
    reload: scheduler.loadCommand(name),
  }));
}

/** Every scheduler entry of ours. Writes nothing, and asks once each scheduler that has any. */
export async function entryStates(settings: Settings): Promise<EntryState[]> {
  return (await Promise.all(Object.values(schedulers(settings)).map(statesIn))).flat();
}
