import { flush } from "../../alert/outbox.ts";
import { fire, tellBroken } from "../../job/firing.ts";
import type { JobOptions } from "../../job/options.ts";
import { UsageError } from "../../system/errors.ts";
import { realPath } from "../../system/files.ts";
import { warn } from "../../system/output.ts";
import { dirname } from "../../system/paths.ts";
import type { Settings } from "../../system/settings.ts";
import { type Plan, stateScope } from "../command.ts";
import {
  isLabel,
  JOB_OPTIONS,
  JOB_OPTIONS_HELP,
  splitJobLine,
  toJobOptions,
} from "../job_options.ts";

export const help = `Example:
  claude-quota-guard --job nightly --timeout 30m --catch-up -- ./nightly.sh

Runs a command as a guarded job: skipped during an outage, one at a time, logged,
and alerted when it fails.

Use: claude-quota-guard --job LABEL [options] -- COMMAND [ARG...]

${JOB_OPTIONS_HELP}`;

/** The user's own files that a job edits. A task list is replaced by rename, within its folder. */
function userFiles({ askFile, tasks }: JobOptions): string[] {
  const list = tasks && (realPath(tasks) ?? tasks);
  const folder = list && dirname(list);
  return [askFile, realPath(askFile) ?? askFile, ...folder ? [folder] : []];
}

export function plan(args: string[], settings: Settings): Plan {
  // A broken plist is otherwise silent for ever.
  async function refuse(error: unknown): Promise<number> {
    if (!(error instanceof UsageError)) throw error;
    warn(error.message);
    await tellBroken(settings, isLabel(args[0]) ? args[0] : "(no label)", error.message);
    await flush(settings);
    return error.exitCode;
  }

  let options: JobOptions;
  try {
    options = toJobOptions(splitJobLine(args, JOB_OPTIONS), settings);
  } catch (error) {
    return { scope: stateScope(settings), run: () => refuse(error) };
  }
  return {
    scope: stateScope(settings, userFiles(options)),
    run: () => fire(settings, options).then((exit) => flush(settings).then(() => exit), refuse),
  };
}
