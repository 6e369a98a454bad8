// What can happen to a run, and what that can call for.

import type {
  Blocker,
  CallRecord,
  LeftTrees,
  OpenCall,
  Outcome,
  Run,
  RunningRun,
  TreeChange,
  WaitingRun,
} from "../db/schema.ts";
import type { Commit } from "../git/commits.ts";

export type RunEvent =
  /** The gate refuses a run that is to begin or to repeat an attempt. See `RunProgress.latest`. */
  | { type: "blocked"; blocker: Blocker; latest?: string }
  /** The gate lets it begin. */
  | { type: "admitted"; log?: string; account?: string; reflogMark?: string }
  /** It has come to the task with this key. */
  | { type: "task"; key: string; afterFailure: boolean }
  /** Another attempt is about to start its command. */
  | { type: "attempt" }
  /** Its command could not continue a parked run, and starts again without that run's work. */
  | { type: "afresh" }
  /** Says whether a restart would repeat nothing. During a --check, it would repeat the command. */
  | { type: "one-call"; oneCall: boolean }
  /** A command has started, in this process group. */
  | { type: "command"; group: number }
  /** A call has changed its state or, with no `call`, is over. */
  | { type: "call"; id: string; call?: OpenCall }
  /** An invocation has ended. With no `next`, so has its call. An unguarded call has no `id`. */
  | { type: "invocation"; id?: string; record: CallRecord; next?: OpenCall }
  /** A call was refused. With `couldWait`, the run has time to see this blocker pass. */
  | { type: "refused"; id?: string; blocker: Blocker; gaveUp?: boolean; couldWait?: boolean }
  /** A call's process has exited without recording its end. */
  | { type: "call-gone"; id: string }
  /** A call that was left cannot be continued, and its work starts anew. */
  | { type: "call-dropped"; id: string }
  /** The run begins to wait, and this is the state of its work trees, to be compared afterwards. */
  | { type: "trees-left"; trees: LeftTrees }
  /** The guard writes to these files while the run waits. */
  | { type: "output"; files: string[] }
  /**
   * The marks with this id were compared with the trees. With no `change`, all is as it was. With
   * `shared`, the comparison has allowed for the work of other runs.
   */
  | { type: "trees-checked"; marks: string; change?: TreeChange; shared?: boolean }
  /** Its trees are as these marks say, and other runs go to work in them while it waits for its turn. */
  | { type: "trees-shared"; marks: string; runs: string[] }
  /** A person has run `resume`. */
  | { type: "resume" }
  /** The script that made a call must not go on. */
  | { type: "unsafe"; why: string }
  /** An attempt has met its --timeout, so the calls that it has left are not continued. */
  | { type: "timed-out" }
  /** The work is over. With `goesOn`, its --then follows. With `signalled`, we were told to end. */
  | { type: "ended"; outcome: Outcome; goesOn?: boolean; signalled?: boolean }
  /** Its process has gone. With `held`, its job is being held, and that alert is enough. */
  | { type: "gone"; held?: boolean }
  /** For a parked run: a later firing, the run `by`, takes it up. */
  | { type: "continued"; by: RunningRun | WaitingRun }
  /** For a parked run: a later firing does something else, though it may be this run's restart. */
  | { type: "superseded"; restarted?: boolean; held?: boolean }
  /** For a parked run that may be about to end: it has made these commits. */
  | { type: "committed"; commits: Commit[] }
  /** For a parked run: the watchdog looks at it. `canWork` says that nothing is in its way. */
  | { type: "tick"; canWork: boolean }
  /** For a parked run: the restart that `tick` asked for has come, or has failed. */
  | { type: "restart"; succeeded: boolean }
  /** Work in its worktree has been set aside on this branch. */
  | { type: "set-aside"; branch: string }
  /** We have taken the work tree at `root` back to its good work, which is no person's change. */
  | { type: "tree-reset"; root: string }
  /** A person has run `stop`. */
  | { type: "stop" };

export type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;

/** What an event can give rise to an alert of. `alerts.ts` has the words for each. */
export type RunNews =
  | "gave-up"
  | "cut-off"
  | "calls-failing"
  | "left-unfinished"
  | "call-ended"
  | "tree-changed"
  | "vanished"
  | "then-vanished"
  | "not-restartable"
  | "no-entry"
  | "too-late"
  | "superseded"
  | "not-the-same";

/** News, or that the job's scheduler must be asked to start it again. */
export type RunEffect = RunNews | "restart";

/** A run after an event, and what is now to be done. */
export interface Advance {
  run: Run;
  effects: RunEffect[];
}
