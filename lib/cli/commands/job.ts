import { isOutboxEmpty } from "../../alert/outbox_file.ts";
import { beginFiring } from "../../job/firing.ts";
import { skipAtOnce } from "../../job/gate.ts";
import type { JobOptions } from "../../job/definition/options.ts";
import { isLabel } from "../../job/definition/label.ts";
import { UsageError } from "../../base/errors.ts";
import { realPath } from "../../base/files.ts";
import { tryLockOrDoWithout } from "../../store/lock.ts";
import { warn } from "../../base/output.ts";
import { dirname } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import type { Exit } from "../../process/signals.ts";
import { type Plan, stateScope } from "../command.ts";
import {
  JOB_OPTIONS,
  JOB_OPTIONS_HELP,
  splitJobLine,
  toJobOptions,
} from "../../job/definition/parse.ts";

export const help = `Example:
  claude-quota-guard --job nightly --timeout 30m --catch-up -- ./nightly.sh

Runs a command as a guarded job: skipped during an outage, one at a time,
logged, and alerted when it fails.

Use: claude-quota-guard --job LABEL [options] -- COMMAND [ARG...]

${JOB_OPTIONS_HELP}`;

/** The user's own files that a job edits. A task list is replaced by rename, within its folder. */
function userFiles({ askFile, tasks }: JobOptions): string[] {
  const list = tasks && (realPath(tasks) ?? tasks);
  const folder = list && dirname(list);
  return folder ? [askFile, folder] : [askFile];
}

async function fire(settings: Settings, options: JobOptions): Promise<Exit | number> {
  const firing = await beginFiring(settings, options);
  const lock = tryLockOrDoWithout(firing.files.lock);
  const skipped = lock && await skipAtOnce(firing);
  if (skipped && isOutboxEmpty(settings)) return 0;
  const { flush, supervise } = await import("../job_engine.ts");
  const exit = skipped ? 0 : await supervise(firing, lock !== undefined);
  // A slow alert must not make the next firing look like an overlap.
  lock?.[Symbol.dispose]();
  await flush(settings);
  return exit;
}

/** Tells of a command line that cannot be used: a broken plist is otherwise silent for ever. */
async function reject(settings: Settings, label: string, error: unknown): Promise<number> {
  if (!(error instanceof UsageError)) throw error;
  warn(error.message);
  const { flush, tellBroken } = await import("../job_engine.ts");
  await tellBroken(settings, isLabel(label) ? label : "(no label)", error.message);
  await flush(settings);
  return error.exitCode;
}

export function plan(args: string[], settings: Settings): Plan {
  try {
    const options = toJobOptions(splitJobLine(args, JOB_OPTIONS), settings);
    return {
      scope: stateScope(settings, userFiles(options)),
      run: () => fire(settings, options).catch((error) => reject(settings, options.label, error)),
    };
  } catch (error) {
    return { scope: stateScope(settings), run: () => reject(settings, args[0], error) };
  }
}
