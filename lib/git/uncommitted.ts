// The edits that a run has left in its work tree. Nothing here throws.

import { attempt } from "../base/errors.ts";
import { dirname } from "../base/files.ts";
import { rootOf, statusOf } from "./git.ts";
import { isNotAmong, workTreeOf } from "./leftovers.ts";

/** In Unix seconds. A deleted file goes by the nearest folder that is still there. */
function changedAt(path: string): number {
  const modified = attempt(() => Deno.lstatSync(path).mtime);
  return modified || path === dirname(path) ? Number(modified) / 1000 : changedAt(dirname(path));
}

/** How many files are uncommitted, and were last changed from `since` on. `ours` do not count. */
export async function countUncommitted(
  folder: string,
  since: number,
  ours: string[],
): Promise<number> {
  if (!workTreeOf(folder)) return 0;
  try {
    const root = await rootOf(folder);
    const { changes } = await statusOf(root);
    return changes.map(({ path }) => `${root}/${path}`).filter(isNotAmong(ours))
      .filter((file) => changedAt(file) >= since).length;
  } catch {
    return 0;
  }
}
