// A run that has waited goes on only in work trees that are as it left them. Otherwise a script's
// `git add -A; git push` would publish what a person began there meanwhile.

import { now } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { home, realPath, shortPath } from "../base/files.ts";
import { circuitStore } from "../circuit/file.ts";
import { keyOf, openCircuits } from "../circuit/state.ts";
import type { Settings } from "../config/settings.ts";
import { openCalls, restartsAnew, waitOf } from "../db/run_facts.ts";
import { unfinishedRuns } from "../db/runs.ts";
import {
  type Blocker,
  type LeftTrees,
  newId,
  TREE_CHANGED,
  type TreeChange,
  type UnfinishedRun,
} from "../db/schema.ts";
import { workTreeOf } from "../git/leftovers.ts";
import { changesSince, markTree, type TreeMark } from "../git/tree_mark.ts";
import { outputFiles } from "../process/output_files.ts";
import { sharesFolder } from "./earlier_runs.ts";
import { workOfOtherRuns } from "./other_runs_work.ts";
import { StoredRun } from "./stored_run.ts";

const CHANGES_KEPT = 20;

/** This process's handles on the runs whose trees it has checked for them, by their ids. */
const checkedRuns = new Map<string, StoredRun>();
/** The marks that `findChangedTrees` has compared, each with the outage after which it did so. */
const comparedMarks = new Set<string>();

/** A handle keeps what cannot be saved yet. With a new one, every poll would ask git again. */
function keptHandleOn(settings: Settings, { id }: UnfinishedRun): StoredRun {
  const stored = checkedRuns.get(id) ?? new StoredRun(settings, id);
  checkedRuns.set(id, stored);
  stored.saveAgain();
  return stored;
}

/** The work trees of a run and of these folders. */
export function workTreesOf(
  run: UnfinishedRun | undefined,
  folders: (string | undefined)[],
): string[] {
  const started = run?.live.command.folder;
  // Schedulers start everything in the home folder, which says nothing of where a job works.
  const chosen = started && realPath(started) !== realPath(home()) ? started : undefined;
  const all = [...folders, run?.live.repository.repo, chosen];
  return [...new Set(all.flatMap((folder) => (folder && workTreeOf(folder)) || []))];
}

export async function markTrees(
  roots: string[],
  { ours, onlyBranch }: { ours: string[]; onlyBranch?: boolean },
): Promise<LeftTrees> {
  const unwatched = { paths: ours, outputs: outputFiles() };
  const marks: TreeMark[] = [];
  for (const root of roots) {
    // Where git cannot read the tree, the run cannot commit in it either.
    const mark = await markTree(root, unwatched).catch(() => undefined);
    if (mark) marks.push(onlyBranch ? { root, branch: mark.branch } : mark);
  }
  return { id: newId(), marks, unwatched };
}

export function changeBlocker({ root }: TreeChange): Blocker {
  return { reason: TREE_CHANGED, why: `${shortPath(root)} has changed`, passes: true };
}

/** A tree that cannot be read counts as changed, unless `ifReadable` is set. */
export async function changeIn(
  settings: Settings,
  { marks, unwatched, shared }: LeftTrees,
  { ifReadable = false } = {},
): Promise<TreeChange | undefined> {
  const isOtherRuns = shared && workOfOtherRuns(settings, shared);
  for (const mark of marks) {
    const changes = await changesSince(mark, unwatched, isOtherRuns)
      .catch((error) => ifReadable ? [] : [`it cannot be checked: ${messageOf(error)}`]);
    const more = changes.splice(CHANGES_KEPT).length;
    if (more > 0) changes.push(`and ${more} more`);
    if (changes.length > 0) return { root: mark.root, changes };
  }
}

/**
 * Compares a run's trees with how it left them, and records and gives what differs. Trees in which
 * other runs are at work are left for `checkTreesAtTurn`.
 */
export async function checkTrees(
  settings: Settings,
  stored: StoredRun,
): Promise<TreeChange | undefined> {
  const { left_trees, tree_change } = stored.read()?.live ?? {};
  if (tree_change || !left_trees || left_trees.shared) return tree_change;
  const change = await changeIn(settings, left_trees);
  if (change) stored.send({ type: "trees-checked", marks: left_trees.id, change });
  // Another process may have looked first and gone to work, and then its finding counts.
  return stored.read()?.live?.tree_change;
}

/** The last look, as a run leaves the line. If it finds no change, the marks are dropped. */
export async function checkTreesAtTurn(
  settings: Settings,
  stored: StoredRun,
): Promise<TreeChange | undefined> {
  const { left_trees, tree_change } = stored.read()?.live ?? {};
  if (tree_change || !left_trees) return tree_change;
  const change = await changeIn(settings, left_trees);
  const shared = left_trees.shared !== undefined;
  stored.send({ type: "trees-checked", marks: left_trees.id, change, shared });
  return stored.read()?.live?.tree_change;
}

function shareTrees(stored: StoredRun, others: UnfinishedRun[]): void {
  const left = stored.read()?.live?.left_trees;
  const runs = others.map(({ id }) => id).filter((id) => !left?.shared?.runs.includes(id));
  if (left && runs.length > 0) stored.send({ type: "trees-shared", marks: left.id, runs });
}

/** For a run that stands in line behind the others in its folder. */
export function letNeighboursWork(settings: Settings, stored: StoredRun): void {
  const own = stored.read();
  if (own?.live?.left_trees) shareTrees(stored, neighboursOf(settings, own));
}

function neighboursOf(settings: Settings, own: UnfinishedRun): UnfinishedRun[] {
  return unfinishedRuns(settings).filter((run) => run.id !== own.id && sharesFolder(own, run));
}

/**
 * The first run to go on after an outage checks for all that wait in its folder, since its own work
 * would then look like a person's change.
 */
export async function checkNeighbours(settings: Settings, own: UnfinishedRun): Promise<void> {
  for (const run of neighboursOf(settings, own)) {
    if (!isOutageOver(settings, run)) continue;
    const stored = keptHandleOn(settings, run);
    if (!await checkTrees(settings, stored)) shareTrees(stored, [own]);
  }
}

/**
 * Call it before sending the news that an outage is over, so that one alert says so and that a run
 * cannot go on. A tree that has not changed is looked at again when its run has its turn.
 */
export async function findChangedTrees(settings: Settings): Promise<void> {
  for (const run of unfinishedRuns(settings)) {
    if (!isOutageOver(settings, run)) continue;
    const stored = keptHandleOn(settings, run);
    const { left_trees, tree_change } = stored.read()?.live ?? {};
    if (!left_trees || left_trees.shared || tree_change) continue;
    // Once is enough. An alert that cannot be stored is raised again at every poll, and leads here.
    const comparison = `${left_trees.id} ${waitOf(run)?.blocker.incident}`;
    if (comparedMarks.has(comparison)) continue;
    comparedMarks.add(comparison);
    // On a Mac, this process may be kept out of a folder that the run itself can read.
    const change = await changeIn(settings, left_trees, { ifReadable: true });
    if (change) stored.send({ type: "trees-checked", marks: left_trees.id, change });
  }
}

/** Whether a run has left work trees to wait for a circuit that is no longer open. */
function isOutageOver(settings: Settings, run: UnfinishedRun): boolean {
  const willStartAnew = run.state === "parked" && restartsAnew(run);
  if ((run.state !== "waiting" && !willStartAnew) || !run.live.left_trees) return false;
  const { circuit } = run.wait.blocker;
  if (!circuit) return false;
  return !openCircuits(circuitStore(settings).read(), now()).map(keyOf).includes(circuit);
}

/**
 * Whether a waiting run must mark its trees again: after another of its calls has worked, or when a
 * second outage begins before its turn. Not while another run in its folder has a call at work.
 */
export function needsNewMarks(settings: Settings, own: UnfinishedRun): boolean {
  return !own.live.left_trees &&
    !neighboursOf(settings, own).some((run) => openCalls(run, "running").length > 0);
}

/** Our output may go to a log in these runs' work trees. This keeps it from counting as a change. */
export function ignoreOurOutputInTrees(settings: Settings, runs: UnfinishedRun[]): void {
  for (const { id, live: { left_trees } } of runs) {
    if (!left_trees) continue;
    const files = outputFiles().filter((file) => !left_trees.unwatched.outputs.includes(file));
    if (files.length > 0) new StoredRun(settings, id).send({ type: "output", files });
  }
}
