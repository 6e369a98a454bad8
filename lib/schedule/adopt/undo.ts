// Takes out of each adopted entry what `adopt` put in, and nothing that the person has done since.

import { forgetJob, jobFiles } from "../../job/state.ts";
import { messageOf } from "../../base/errors.ts";
import { dirname, shortPath } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import type { Change } from "../change.ts";
import type { SchedulerName } from "../entry.ts";
import { difference } from "./difference.ts";
import { type Adopted, backupPath, dropRecord, readRecords, withoutAdoption } from "./records.ts";
import { obstacleAt, type Pieces, readPieces, writePieces, writesOf } from "./sources.ts";

function restored(pieces: Pieces, record: Adopted): Pieces {
  return pieces.map((piece) => typeof piece === "string" ? withoutAdoption(piece, record) : piece);
}

function textOf(pieces: Pieces): string {
  return pieces.filter((piece) => typeof piece === "string").join("");
}

function whereOf({ file }: Adopted): string {
  return file ? shortPath(file) : "the crontab";
}

async function undoOf(settings: Settings, record: Adopted): Promise<Change> {
  const pieces = await readPieces(record);
  const [now, then] = [pieces, restored(pieces, record)].map(textOf);
  const { label } = record;
  const isJob = new RegExp(String.raw`--job(\s+|</string>\s*<string>)${RegExp.escape(label)}[\s<]`);
  if (now === then && isJob.test(now)) {
    const backup = shortPath(backupPath(settings, record));
    throw new Error(
      `you have changed what adopt wrote, so take --job out yourself. It was: ${backup}`,
    );
  }
  const obstacle = now !== then && await obstacleAt(record);
  if (obstacle) throw new Error(obstacle);
  const files = await jobFiles(settings, label);
  return {
    summary: now === then
      ? `Forget the job ${label}, which is no longer in ${whereOf(record)}`
      : `Put back the entry of the job ${label} in ${whereOf(record)}, and forget the job`,
    details: difference(now, then),
    writes: [
      settings.paths.adopted,
      dirname(files.store.path),
      dirname(files.snapshot),
      ...writesOf(record),
    ],
    async apply() {
      const before = await readPieces(record);
      if (now !== then) await writePieces(record, before, restored(before, record));
      // Otherwise the watchdog would report it overdue.
      forgetJob(files);
      dropRecord(settings, record);
    },
  };
}

export async function planUndo(
  settings: Settings,
  wanted: (place: { scheduler: SchedulerName }) => boolean,
): Promise<{ changes: Change[]; left: string[]; labels: string[] }> {
  const [changes, left, labels]: [Change[], string[], string[]] = [[], [], []];
  for (const record of readRecords(settings).filter(wanted)) {
    try {
      changes.push(await undoOf(settings, record));
      labels.push(record.label);
    } catch (error) {
      left.push(`${record.label}, in ${whereOf(record)}: ${messageOf(error)}`);
    }
  }
  return { changes, left, labels };
}
