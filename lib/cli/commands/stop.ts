import { localTime, now } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { count, printable } from "../../base/text.ts";
import { conversationLines } from "../../claude/continuation.ts";
import type { Settings } from "../../config/settings.ts";
import { isPaused, readJob } from "../../db/jobs.ts";
import { canContinueByHand, checkpointsOf } from "../../db/run_facts.ts";
import { callsOf, findRun, unfinishedRuns } from "../../db/runs.ts";
import type { UnfinishedRun } from "../../db/schema.ts";
import { leftoverList } from "../../job/alerts/alerts.ts";
import { stopRuns } from "../../job/control.ts";
import { holdIfHalfDone, repoBefore } from "../../job/half_applied.ts";
import { setAsideAfter } from "../../job/worktree/state.ts";
import { commandFor, keptLines } from "../../run/alerts.ts";
import { callOffRestart } from "../../schedule/job_entries.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";
import { knownJob } from "../known_jobs.ts";

export const definition = {
  name: "stop",
  summary: "End a job's run that is under way, waiting or parked",
  operands: "<LABEL>",
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard stop nightly

Ends the job's run with all that it started, and says what was left half done.
That is no failure, and sends no alert. The job runs again at its next firing,
unless you pause it. For Claude Code's own "stop", run:
claude-quota-guard claude stop`;

/** The conversations that were waiting, and those that were at work. */
function halfDoneLines(settings: Settings, run: UnfinishedRun): string[] {
  const waiting = checkpointsOf(run).filter(canContinueByHand);
  const atWork = (callsOf(settings, run.id) ?? []).filter(({ call = "", kind }) =>
    kind === "killed" && run.live.calls[call]?.state === "running"
  ).flatMap(({ conversation }) => conversation ?? []);
  return [
    ...waiting.filter(({ conversation }) => !atWork.some(({ id }) => id === conversation.id))
      .flatMap(({ conversation, by_hand }) => [
        `A conversation is left after ${count(conversation.steps, "step")}.`,
        `To continue it by hand, run: ${by_hand}`,
      ]),
    ...atWork.flatMap(conversationLines),
  ];
}

export async function plan(
  { operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  // A run that has begun outlives the removal of its job.
  if (!unfinishedRuns(settings).some(({ job }) => job === label)) await knownJob(settings, label);
  const { ask_file } = repoBefore(settings, label).read();
  return {
    scope: { ...stateScope(settings, ask_file ? [ask_file] : []), network: false },
    async run() {
      const runs = await stopRuns(settings, label);
      if (runs.length === 0) return print(`No run of ${label} is under way, waiting or parked.`), 0;
      for (const run of runs) {
        const how = run.began_at === undefined ? "It had not begun." : `It was ${run.state}.`;
        print(`Stopped the run of ${label} that fired ${localTime(run.at)}. ${how}`);
        for (const line of halfDoneLines(settings, run)) print(printable(line));
        await setAsideAfter(settings, run, "its run was stopped");
        for (const line of keptLines(findRun(settings, run.id))) print(line);
      }
      const leftovers = await holdIfHalfDone(settings, label);
      await callOffRestart(settings, runs.at(-1)!);
      if (leftovers.length > 0) {
        print(`It left its repository half changed:\n${printable(leftoverList(leftovers))}`);
        print(`The job is held. Check its work, then run: ${commandFor("resume", label)}`);
      } else if (isPaused(readJob(settings, label), now())) {
        print(`The job is paused. To let it fire again, run: ${commandFor("resume", label)}`);
      } else if (readJob(settings, label).one_off) {
        print(`It does not fire again. To start it anew, run: ${commandFor("run", label)}`);
      } else {
        print(`It starts anew at its next firing, or now with: ${commandFor("run", label)}`);
      }
      return 0;
    },
  };
}
