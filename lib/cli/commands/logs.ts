import { localTime, sleep } from "../../base/clock.ts";
import { UsageError } from "../../base/errors.ts";
import { namesIn, shortPath, statOf } from "../../base/files.ts";
import { warn } from "../../base/output.ts";
import { here, userFolder } from "../../claude/surroundings.ts";
import { findTranscript } from "../../claude/transcript.ts";
import type { Settings } from "../../config/settings.ts";
import { hasHistory } from "../../db/history.ts";
import { isIdle, lastWorkingRuns } from "../../db/idle.ts";
import { lastRunWith } from "../../db/jobs.ts";
import { howFarBack, runBack } from "../../db/past_runs.ts";
import { callsOf, findRun, hookEventsOf } from "../../db/runs.ts";
import type { Run } from "../../db/schema.ts";
import { type JobFiles, jobFiles, storedJob } from "../../job/state.ts";
import { commandFor } from "../../run/alerts.ts";
import { asItStands } from "../../run/standing.ts";
import {
  type CommandDefinition,
  fromDatabase,
  type Input,
  type Plan,
  viewScope,
} from "../command.ts";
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
  }, { name: "back", kind: "value", example: "1", help: "The run so many before the last" }],
} as const satisfies CommandDefinition;

export const help = `Examples:
  claude-quota-guard logs digest
  claude-quota-guard logs digest --follow
  claude-quota-guard logs digest --back 2

Prints what a job's last run wrote, after the steps that its agent took. Secrets
are redacted. For Claude Code's own "logs", run: claude-quota-guard claude logs`;

const POLL_SECONDS = 0.25;

function outcomeOf(settings: Settings, run: Run): string {
  const reason = !run.live && run.reason ? ` (${run.reason})` : "";
  const state = isIdle(settings, run.id) ? "idle, with no call of claude" : run.state;
  return `Run of ${localTime(run.at)}: ${state}${reason}`;
}

/** An idle run's log says little, so the person is led to the last run that did work. */
function pointToWork(settings: Settings, label: string): void {
  const [run] = lastWorkingRuns(settings, label, 1);
  if (!run) return;
  const command = `${commandFor("logs", label)} --back ${howFarBack(settings, label, run.id)}`;
  warn(`It last did work on ${localTime(run.at)}. For that run: ${command}`);
}

/** The transcripts of a run, oldest first. That of a call under way is found by its id. */
function transcriptsOf(settings: Settings, run: Run): string[] {
  const { id, live } = run;
  const conversation = run.live ? undefined : run.conversation;
  const transcripts = run.live ? [] : run.transcripts ?? [];
  const recorded = (callsOf(settings, id) ?? []).flatMap(({ transcript }) => transcript ?? []);
  const seen = hookEventsOf(settings, id).map(({ mark }) => mark.transcript);
  const ids = [
    conversation?.id,
    ...Object.values(live?.calls ?? {}).map((call) => call.conversation),
  ];
  const found = ids.flatMap((id) =>
    id && findTranscript(conversation?.config_dir ?? userFolder(here()), "", id) || []
  );
  return [...new Set([...transcripts, ...recorded, ...seen, ...found])];
}

function show(settings: Settings, run: Run, nextLog?: string): number {
  const { log } = run;
  const view = new RunView(run, nextLog);
  view.update(transcriptsOf(settings, run), { ended: true });
  if (log && statOf(log)) {
    if (view.isEmpty) warn(`Its log, ${shortPath(log)}, is empty`);
    return 0;
  }
  warn(log ? "Its log has been pruned" : "It has no log, since none could be written");
  return view.isEmpty ? 1 : 0;
}

function showRun(settings: Settings, label: string, files: JobFiles, run: Run): number {
  warn(outcomeOf(settings, run));
  const logs = namesIn(files.logs).map((name) => `${files.logs}/${name}`);
  const exit = show(settings, run, logs.find((log) => log > (run.log ?? log)));
  if (isIdle(settings, run.id)) pointToWork(settings, label);
  return exit;
}

function showEarlier(
  settings: Settings,
  label: string,
  files: JobFiles,
  which: { back: number; failed: boolean },
): number {
  const run = runBack(settings, label, which);
  if (run) return showRun(settings, label, files, run.live ? asItStands(settings, run) : run);
  const runs = which.failed ? "failures" : "runs";
  warn(`${label} has no ${runs} that far back. To list its runs: ${commandFor("history", label)}`);
  return 1;
}

function showLast(settings: Settings, label: string, files: JobFiles, failed = false): number {
  const { job: { broken }, current, parked, runs } = storedJob(settings, label);
  if (broken) warn(`Its last firing could not start: ${broken.message}`);
  const open = [current, ...parked].find((run) => run?.log);
  if (open && !failed) {
    const state = open === current ? "under way; --follow shows the rest" : "parked";
    warn(`Run of ${localTime(open.at)}: ${state}`);
    return show(settings, open);
  }
  const results = ["failed", "vanished", ...failed ? [] : ["ok", "deferred", "stopped"]];
  const run = runs.findLast(({ state }) => results.includes(state)) ??
    lastRunWith(settings, label, results);
  if (run) return showRun(settings, label, files, run);
  if (failed) warn(`None of the recent runs of ${label} has failed`);
  else warn(`${label} has not run yet. To fire it now, run: ${commandFor("run", label)}`);
  return 1;
}

async function follow(settings: Settings, label: string, files: JobFiles): Promise<number> {
  const underWay = (): Run | undefined => storedJob(settings, label).current;
  let run = underWay();
  if (run && run.began_at === undefined) {
    warn(`${label} is waiting for Claude; its log follows once it runs`);
  }
  for (; run && run.began_at === undefined; run = underWay()) await sleep(POLL_SECONDS);
  if (!run) {
    warn(`No run of ${label} is under way`);
    return showLast(settings, label, files);
  }
  const [{ id }, view] = [run, new RunView(run)];
  for (; run?.id === id; run = underWay()) {
    view.update(transcriptsOf(settings, run), { ended: false });
    await sleep(POLL_SECONDS);
  }
  const ended = findRun(settings, id);
  view.update(ended ? transcriptsOf(settings, ended) : [], { ended: true });
  if (ended) warn(outcomeOf(settings, asItStands(settings, ended)));
  return 0;
}

function backFrom(text = "0"): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new UsageError(
    `Cannot read --back "${text}": use 1 for the run before the last, and so on`,
  );
}

export async function plan(
  { options, operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const [failed, follows] = ["failed" in options, "follow" in options];
  if (failed && follows) {
    throw new UsageError("A run under way has not failed: use one of --failed and --follow");
  }
  const back = backFrom(options.back);
  if (back > 0 && follows) {
    throw new UsageError("An earlier run is not under way: use one of --back and --follow");
  }
  const files = await jobFiles(settings, label);
  if (!hasHistory(settings, label)) await knownJob(settings, label);
  function run(): number | Promise<number> {
    if (follows) return follow(settings, label, files);
    if (back > 0) return showEarlier(settings, label, files, { back, failed });
    return showLast(settings, label, files, failed);
  }
  return { scope: viewScope(settings), run: () => fromDatabase(settings, run) };
}
