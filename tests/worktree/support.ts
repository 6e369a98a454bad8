import { fetchBase, findBase } from "../../lib/worktree/base.ts";
import { land } from "../../lib/worktree/land.ts";
import { begin, gather, setAside } from "../../lib/worktree/work.ts";
import { makeRepository, sh } from "../support/repository.ts";

/** A repository, and the steps that a job named `deps` takes in it. */
export async function jobIn(box, options) {
  await makeRepository(box, options);
  const path = `${box.root}/trees/deps`;
  const names = { label: "deps", name: "deps", branch: "guard/deps" };
  const worktree = { ...names, checkout: box.work, path, folder: path };
  const job = {
    worktree,
    sh: (code) => sh(box, code, path),
    base: async () => fetchBase(box.work, await findBase(box.work)),
    /** Begins as a run does, and does this much work. */
    async work(code) {
      await setAside(worktree, "an earlier run left it");
      await begin(worktree, await job.base());
      return job.sh(code);
    },
    async goodRun(code) {
      await job.work(code);
      await gather(worktree, "Work");
    },
    land: async (check = () => {}) => land(worktree, await job.base(), check),
  };
  return job;
}
