import { flush } from "../../alert/outbox.ts";
import { UsageError } from "../../base/errors.ts";
import { dirname, realPath } from "../../base/files.ts";
import { warn } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { type Asleep, watchStore } from "../../db/watch.ts";
import { alertOfBrokenJob } from "../../job/alerts/alerts.ts";
import { fire } from "../../job/firing.ts";
import { isLabel } from "../../job/label.ts";
import { finishOneOff, removeOneOff } from "../../job/one_off.ts";
import {
  JOB_OPTIONS,
  type JobOptions,
  requireNoClash,
  splitJobLine,
  toJobOptions,
} from "../../job/options.ts";
import { beginFiring } from "../../job/state.ts";
import type { Exit } from "../../process/signals.ts";
import { type CommandDefinition, jobOptionGroups, type Plan, stateScope } from "../command.ts";

export const definition = {
  name: "--job",
  summary: "Run a command as a guarded job",
  operands: "<LABEL>",
  form: "--job LABEL -- COMMAND",
  options: jobOptionGroups(),
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard --job nightly --timeout 30m --catch-up -- ./nightly.sh

Runs a command as a guarded job: skipped during an outage, one at a time,
logged, and alerted when it fails.`;

/** The user's own files that a job edits. A task list is replaced by rename, within its folder. */
function userFiles({ askFile, tasks }: JobOptions): string[] {
  const list = tasks && (realPath(tasks) ?? tasks);
  const folder = list && dirname(list);
  return folder ? [askFile, folder] : [askFile];
}

async function run(settings: Settings, options: JobOptions): Promise<Exit> {
  // Now, since an upgrade removes our files while a job waits.
  if (options.tasks) await import("../../job/tasks/checklist.ts");
  const asleep = (): Asleep => watchStore(settings).read().asleep;
  const exit = await fire(await beginFiring(settings, options, asleep));
  const isOver = options.at !== undefined && await finishOneOff(settings, options.label);
  // With the lock let go, a slow alert cannot make the next firing look like an overlap.
  await flush(settings);
  // This comes last, since launchd ends the job whose entry is removed.
  if (isOver) await removeOneOff(settings, options.label);
  return exit;
}

/** Tells of a command line that cannot be used: a broken plist is otherwise silent for ever. */
async function reject(settings: Settings, label: string, error: unknown): Promise<number> {
  if (!(error instanceof UsageError)) throw error;
  warn(error.message);
  alertOfBrokenJob(settings, isLabel(label) ? label : "(no label)", error.message);
  await flush(settings);
  return error.exitCode;
}

export function plan(args: string[], settings: Settings): Plan {
  try {
    const line = splitJobLine(args, JOB_OPTIONS);
    const options = toJobOptions(line, settings);
    requireNoClash(line.options);
    return {
      scope: stateScope(settings, userFiles(options)),
      run: () => run(settings, options).catch((error) => reject(settings, options.label, error)),
    };
  } catch (error) {
    return { scope: stateScope(settings), run: () => reject(settings, args[0], error) };
  }
}
