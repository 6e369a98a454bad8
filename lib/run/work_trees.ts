// A run that has waited goes on only in work trees that are as it left them. Otherwise a script's
// `git add -A; git push` would publish what a person began there meanwhile.

import { now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import { keyOf, openCircuits } from "../circuit/state.ts";
import type { Settings } from "../config/settings.ts";
import { openCalls } from "../db/run_facts.ts";
import { unfinishedRuns } from "../db/runs.ts";
import type { LeftTrees, TreeChange, UnfinishedRun } from "../db/schema.ts";
import { changesSince } from "../git/tree_mark.ts";
import { outputFiles } from "../process/inherited.ts";
import { sharesFolder } from "./earlier_runs.ts";
import { StoredRun } from "./stored_run.ts";

const CHANGES_KEPT = 20;

export async function changeIn({ marks, unwatched }: LeftTrees): Promise<TreeChange | undefined> {
  for (const mark of marks) {
    const changes = await changesSince(mark, unwatched);
    const more = changes.splice(CHANGES_KEPT).length;
    if (more > 0) changes.push(`and ${more} more`);
    if (changes.length > 0) return { root: mark.root, changes };
  }
}

/** Compares a run's trees with how it left them, and records the result. Gives what differs. */
export async function checkTrees(stored: StoredRun): Promise<TreeChange | undefined> {
  const { left_trees, tree_change } = stored.read()?.live ?? {};
  if (tree_change || !left_trees) return tree_change;
  const change = await changeIn(left_trees);
  stored.send({ type: "trees-checked", marks: left_trees.id, change });
  // Another process may have looked first and gone to work, and then its finding counts.
  return stored.read()?.live?.tree_change;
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
    if (isOutageOver(settings, run)) await checkTrees(new StoredRun(settings, run.id));
  }
}

/**
 * Call it before sending the news that an outage is over, so that one alert says so and that a run
 * cannot go on. A tree that has not changed is looked at again when its run has its turn.
 */
export async function findChangedTrees(settings: Settings): Promise<void> {
  for (const run of unfinishedRuns(settings)) {
    const { left_trees, tree_change } = run.live;
    if (!left_trees || tree_change || !isOutageOver(settings, run)) continue;
    const change = await changeIn(left_trees);
    if (!change) continue;
    new StoredRun(settings, run.id).send({ type: "trees-checked", marks: left_trees.id, change });
  }
}

/** Whether a run has left work trees to wait for a circuit that is no longer open. */
function isOutageOver(settings: Settings, run: UnfinishedRun): boolean {
  const circuit = run.state === "waiting" && run.live.left_trees && run.wait.blocker.circuit;
  if (!circuit) return false;
  return !openCircuits(circuitStore(settings).read(), now()).map(keyOf).includes(circuit);
}

export function hasNeighbourAtWork(settings: Settings, own: UnfinishedRun): boolean {
  return neighboursOf(settings, own).some((run) => openCalls(run, "running").length > 0);
}

/** Our output may go to a log in a work tree, and a line of ours there is nobody's change. */
export function unwatchOurOutput(settings: Settings, runs: UnfinishedRun[]): void {
  for (const { id, live: { left_trees } } of runs) {
    const files = left_trees
      ? outputFiles().filter((file) => !left_trees.unwatched.outputs.includes(file))
      : [];
    if (files.length > 0) new StoredRun(settings, id).send({ type: "output", files });
  }
}
