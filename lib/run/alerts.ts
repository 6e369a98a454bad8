// What the person is told of a run that could not go its usual way.

import type { Alert } from "../alert/alert.ts";
import { zonedTime } from "../base/clock.ts";
import { shortPath } from "../base/files.ts";
import { count, shellWord } from "../base/text.ts";
import { canContinueByHand, checkpointsOf, waitOf } from "../db/run_facts.ts";
import type { Checkpoint, Run, UnfinishedRun } from "../db/schema.ts";
import { isInWorktree } from "../worktree/worktree.ts";
import type { RunNews } from "./events.ts";
import { logTail } from "./log.ts";
import { MOST_REFUSALS } from "./machine.ts";

/** With `failed`, the command still shows this run after a later one has gone well. */
export function logsLine(label: string, { failed = false } = {}): string {
  return `Log: ${commandFor("logs", label)}${failed ? " --failed" : ""}`;
}

/** Where a run with --worktree has its work that was set aside. */
export function keptLines({ kept = [] }: Pick<Run, "kept"> = {}): string[] {
  const branches = kept.length === 1 ? "the branch" : "the branches";
  return kept.length > 0 ? [`Its work is set aside on ${branches} ${kept.join(", ")}`] : [];
}

/** One of our commands on one job, as a person would type it. */
export function commandFor(name: string, label: string): string {
  return `claude-quota-guard ${name} ${shellWord(label)}`;
}

const WHY_NOT_CONTINUED = {
  "not-restartable": "It is not started again by itself, since that could repeat work. With " +
    "--retry, it would be.",
  "no-entry": "No scheduler could be made to start it again.",
  "too-late": "Its time to wait has run out, so it is not started again.",
  "superseded": "The job has now fired anew, and cannot go on from there.",
  "not-the-same": "It was started again, but its command line, input or work tree had changed, " +
    "so nothing was done.",
};

function whyNotContinued(news: keyof typeof WHY_NOT_CONTINUED, { live }: UnfinishedRun): string {
  if (news !== "not-restartable" || live.command.scheduled) return WHY_NOT_CONTINUED[news];
  return "It is not started again by itself, since it was started by hand.";
}

function byHandLines(checkpoints: Checkpoint[]): string[] {
  return checkpoints.slice(0, 8).flatMap(({ conversation, by_hand }) => [
    `It was cut short after ${count(conversation.steps, "step")}.`,
    `Next: to continue it by hand, run: ${by_hand}`,
  ]);
}

/** Neither `run` nor `review` knows a job that was removed, and nothing sets its work aside. */
function removedJobLines(run: UnfinishedRun): string[] {
  const { folder } = run.live.command;
  const next = isInWorktree(folder)
    ? [`Next: take what you want of its work, which stays in ${shortPath(folder)}`]
    : byHandLines(checkpointsOf(run));
  return ["Its job has been removed, so it is not started again.", ...keptLines(run), ...next];
}

/** How far its conversations had come, and how a person goes on. */
export function unfinishedLines(run: Run, checkpoints = checkpointsOf(run)): string[] {
  const lines = byHandLines(checkpoints);
  const anew = `Next: to run it now: ${commandFor("run", run.job ?? "LABEL")}`;
  // Its work is no longer in the worktree, so continuing its conversation would make no sense.
  if (run.kept) return [...keptLines(run), anew];
  if (!checkpoints.every(canContinueByHand)) {
    const review = commandFor("review", run.job ?? "LABEL");
    return [`Work that is not continued is set aside. For its branch, run: ${review}`, anew];
  }
  return lines.length > 0 ? lines : [anew];
}

/** The conversations that were left before an event, and that the run has let go of since. */
function droppedCheckpoints(before: UnfinishedRun, after: Run): Checkpoint[] {
  return Object.entries(before.live.calls)
    .filter(([id, { state }]) => state === "left" && !after.live?.calls[id])
    .flatMap(([, { checkpoint }]) => checkpoint ?? []);
}

/** `run` is as it was before the event, and `after` as it is now. */
export function runAlert(
  news: RunNews,
  run: UnfinishedRun,
  after: Run,
  { isJobRemoved }: { isJobRemoved: boolean },
): Alert {
  const { job, at, log } = run;
  const failures = after.live?.streaks.failures;
  const name = job === undefined ? "a call" : `job ${job}`;
  const who = job ?? "A call";
  switch (news) {
    case "gave-up":
      return {
        headline: `${who} gave up waiting for Claude`,
        needsYou: true,
        title: `${name} GAVE UP waiting for Claude`,
        lines: [
          `It fired ${zonedTime(at)}, and its --give-up-after time is over. The run is deferred.`,
          ...unfinishedLines(run),
        ],
      };
    case "cut-off":
      return {
        headline: `${who} was ended: it kept calling while Claude was stopped`,
        title: `${name} was CUT OFF after ${MOST_REFUSALS} refusals in a row`,
        lines: [
          `Its script went on calling claude, though ${after.live?.cut_off}.`,
          "A job that repeats runs again as usual.",
          "Next: to have it wait, call claude by name, and give the job no --catch-up=0.",
        ],
        topic: name,
        cause: "cut-off",
      };
    case "calls-failing":
      return {
        headline: `${who} is running, but ${failures} calls in a row have failed`,
        needsYou: true,
        title: `${name}: calls are FAILING (${failures} in a row)`,
        lines: [
          "Its run is still under way. This is told once.",
          `Next: see why with: ${commandFor("logs", who)}`,
        ],
        log,
      };
    case "left-unfinished":
      return {
        headline: `${who} left a conversation unfinished`,
        needsYou: true,
        title: `${name} left a conversation UNFINISHED`,
        lines: [
          "A call was ended while it waited for Claude, and the run has not continued it.",
          ...unfinishedLines(run, droppedCheckpoints(run, after)),
        ],
      };
    case "call-ended":
      return {
        headline: `${who} does not go on by itself: its call was ended while it waited for Claude`,
        needsYou: true,
        title: `${name} was ENDED while it waited for Claude`,
        lines: [
          "It is continued only if the same call comes again, in this run or the next.",
          "If its script has a timeout, give the job --timeout instead, which counts no wait.",
          ...unfinishedLines(run),
        ],
      };
    case "tree-changed":
      return treeChangedAlert(who, after);
    case "vanished":
      return {
        headline: `${who} was killed in the middle of a run`,
        needsYou: true,
        title: `${name} VANISHED`,
        lines: [
          `Its run of ${zonedTime(at)} has no end on record: the guard was killed, ` +
          "the machine stopped, or the disk was full.",
          logsLine(who, { failed: true }),
          ...keptLines(run),
          "Next: check what that run left half done. A job that repeats runs again as usual.",
        ],
        quote: logTail(log),
        log,
      };
    case "then-vanished":
      return thenAlert(who, { cause: "it vanished", log, kept: run.kept, wasCutShort: true });
    default:
      return {
        headline: `${who} was ended while it waited for Claude`,
        needsYou: true,
        title: `${name} was ENDED while it waited for Claude`,
        lines: [
          `It had waited since ${zonedTime(waitOf(run)?.since ?? at)}, when it was ended.`,
          ...isJobRemoved
            ? removedJobLines(run)
            : [whyNotContinued(news, run), ...unfinishedLines(run)],
        ],
      };
  }
}

function treeChangedAlert(label: string, run: Run): Alert {
  const { live } = run;
  const tree = shortPath(live?.tree_change?.root ?? "its work tree");
  return {
    headline: `${label} waits for you: ${tree} was changed while it waited`,
    needsYou: true,
    title: `job ${label}: its work tree has CHANGED`,
    subject: { kind: "change", job: label, marks: live?.left_trees?.id },
    // This is sent as part of the alert that the outage is over, whose topic is the circuit's key.
    qualifies: waitOf(run)?.blocker.circuit,
    lines: [
      "Claude works again, but the run could commit or overwrite what is not its own.",
      "Next: put the work tree right and resume the run, or stop it.",
    ],
    commands: [
      `To let it go on in the tree as it then is: ${commandFor("resume", label)}`,
      `To end it: ${commandFor("stop", label)}`,
    ],
    quote: live?.tree_change?.changes.join("\n"),
    keep: "start",
  };
}

interface ThenEnding extends Pick<Run, "log" | "kept"> {
  cause: string;
  /** The guard itself was ended, so the command may have no fault. */
  wasCutShort: boolean;
}

export function thenAlert(label: string, { cause, log, kept, wasCutShort }: ThenEnding): Alert {
  const ending = wasCutShort ? "was cut short" : "failed";
  return {
    headline: `${label} ran well, but its --then command ${ending}: ${cause}`,
    needsYou: true,
    listing: { kind: "failed" },
    title: `job ${label}: its --then command FAILED`,
    lines: [
      `The job ran well, but the command after it did not: ${cause}.`,
      logsLine(label),
      ...keptLines({ kept }),
      wasCutShort
        ? "Next: check what that command left undone. It runs again after the job's next work."
        : "Next: fix that command, which runs again after the job's next work.",
      "This is told again only after it has worked once.",
    ],
    quote: logTail(log),
    log,
  };
}

export function unsavedWaitAlert(job: string | undefined, checkpoint?: Checkpoint): Alert {
  const byHand = checkpoint && canContinueByHand(checkpoint) &&
    `If it is ended first, continue it by hand: ${checkpoint.by_hand}`;
  return {
    headline: `${job ?? "A call"} waits, and the guard's database cannot be written`,
    needsYou: true,
    title: `${job ? `job ${job}` : "a call"} waits UNSAVED`,
    lines: [
      "It may have to wait until that can be written again, so that no work is done twice.",
      "Next: make room on the disk, or close the program that has state.db open.",
      byHand || "",
    ],
    topic: checkpoint?.conversation.id ?? job,
  };
}
