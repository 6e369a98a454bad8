import { localTime, sleep } from "../../base/clock.ts";
import { UsageError } from "../../base/errors.ts";
import { namesIn, shortPath, statOf } from "../../base/files.ts";
import { warn } from "../../base/output.ts";
import { entriesOf, readLedger, transcriptsIn } from "../../call/ledger.ts";
import { here, userFolder } from "../../claude/surroundings.ts";
import { findTranscript } from "../../claude/transcript.ts";
import type { Settings } from "../../config/settings.ts";
import { commandFor } from "../../job/condition_words.ts";
import { type Job, type JobFiles, jobFiles, type Run } from "../../job/state.ts";
import { isLocked } from "../../store/lock.ts";
import { type CommandDefinition, type Input, type Plan, READ_ONLY } from "../command.ts";
import { knownJob } from "../known_jobs.ts";
import { RunView } from "../views/run_view.ts";

export const definition = {
  name: "logs",
  summary: "The output and the steps of a run",
  operands: "<LABEL>",
  options: [{ name: "failed", kind: "flag", help: "The last run that failed" }, {
    name: "follow",
    kind: "flag",
    help: "The run under way, until it ends",
  }],
} as const satisfies CommandDefinition;

export const help = `Examples:
  claude-quota-guard logs digest
  claude-quota-guard logs digest --follow

Prints what a job's last run wrote, after the steps that its agent took. Secrets
are redacted. For Claude Code's own "logs", run: claude-quota-guard claude logs`;

const POLL_SECONDS = 0.25;
/** The entries of a ledger that name a transcript. */
const NAMING = ["sighted", "ended"];

function isFailure({ result }: Run): boolean {
  return result === "failed" || result === "vanished";
}

function outcomeOf({ at, result, cause }: Run): string {
  return `Run of ${localTime(at)}: ${result}${cause ? ` (${cause})` : ""}`;
}

/** The firing that holds the job's lock now. */
function underWay({ store, lock }: JobFiles): Job["running"] {
  const { running } = store.load().value;
  return running && isLocked(lock) ? running : undefined;
}

/** Where no hook has named a call's transcript yet, it is found by the id that the call gave it. */
function transcriptsSoFar({ ledger }: NonNullable<Job["running"]>): string[] {
  const entries = readLedger(ledger);
  const unnamed = entriesOf(entries, "began").flatMap(({ call }) =>
    call && !entries.some((other) => other.call === call && NAMING.includes(other.type))
      ? findTranscript(userFolder(here()), "", call) ?? []
      : []
  );
  return [...transcriptsIn(ledger), ...unnamed];
}

/** Logs are named by when they began. */
function newestLog({ logs }: JobFiles): string | undefined {
  const name = namesIn(logs).findLast((name) => name.endsWith(".log"));
  return name && `${logs}/${name}`;
}

function show(log: string | undefined, transcripts: string[] = [], nextLog?: string): number {
  const view = new RunView(log, nextLog);
  view.update(transcripts, { ended: true });
  if (log && statOf(log)) {
    if (view.isEmpty) warn(`Its log, ${shortPath(log)}, is empty`);
    return 0;
  }
  warn(log ? "Its log has been pruned" : "It has no log, since none could be written");
  return view.isEmpty ? 1 : 0;
}

function showLast(label: string, files: JobFiles, { failed }: { failed: boolean }): number {
  const { runs, running, broken } = files.store.read();
  if (broken) warn(`Its last firing could not start: ${broken.message}`);
  if (running?.log && !failed) {
    const state = isLocked(files.lock) ? "under way; --follow shows the rest" : "vanished";
    warn(`Run of ${localTime(running.at)}: ${state}`);
    return show(running.log, transcriptsSoFar(running));
  }
  const index = failed ? runs.findLastIndex(isFailure) : runs.length - 1;
  if (index >= 0) {
    warn(outcomeOf(runs[index]));
    return show(runs[index].log, runs[index].transcripts, runs[index + 1]?.log);
  }
  // An unscheduled job has only its logs left, and they do not say how each run ended.
  const kept = runs.length === 0 && newestLog(files);
  if (kept && !failed) return show(kept);
  if (kept) warn(`Which runs of ${label} failed is forgotten. See ${shortPath(files.logs)}`);
  else if (failed) warn(`None of the recent runs of ${label} has failed`);
  else warn(`${label} has not run yet. To fire it now, run: ${commandFor("run", label)}`);
  return 1;
}

async function follow(label: string, files: JobFiles): Promise<number> {
  let running = underWay(files);
  if (running?.waiting) warn(`${label} is waiting for Claude; its log follows once it runs`);
  for (; running?.waiting; running = underWay(files)) await sleep(POLL_SECONDS);
  if (!running) {
    warn(`No run of ${label} is under way`);
    return showLast(label, files, { failed: false });
  }
  const { log, pid } = running;
  const view = new RunView(log);
  for (; running?.pid === pid && running.log === log; running = underWay(files)) {
    view.update(transcriptsSoFar(running), { ended: false });
    await sleep(POLL_SECONDS);
  }
  const run = files.store.read().runs.findLast((run) => run.log === log);
  view.update(run?.transcripts ?? [], { ended: true });
  warn(run ? outcomeOf(run) : "The run has vanished");
  return 0;
}

export async function plan(
  { options, operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const [failed, follows] = ["failed" in options, "follow" in options];
  if (failed && follows) {
    throw new UsageError("A run under way has not failed: use one of --failed and --follow");
  }
  const files = await jobFiles(settings, label);
  if (!statOf(files.store.path) && !newestLog(files)) await knownJob(settings, label);
  return {
    scope: READ_ONLY,
    run: () => follows ? follow(label, files) : showLast(label, files, { failed }),
  };
}
