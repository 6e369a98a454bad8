// What --worktree adds to a run in a large repository, beside the plain git commands for that.

import { median } from "../../../lib/base/text.ts";
import { Home } from "../home.ts";
import { Random } from "../random.ts";
import { must, paragraph, progress, table, times } from "../report.ts";
import { makeProject, shell } from "./shell.ts";

const FILES_IN_A_FOLDER = 100;
const WARM_UP_ROUNDS = 2;
const EDIT = "echo more >> 1/1";

/** What a script needs for a good run in a worktree: it looks for leftovers, merges and commits. */
const PLAIN_GIT =
  `git status --porcelain; git fetch -q origin main; git merge -q --no-edit origin/main
  ${EDIT}; git add -A; git commit -qm Work`;

/** Someone else's commit, which is made in the remote so that it costs no checkout. */
const MOVE_BASE = `blob=$(git rev-parse main | git hash-object -w --stdin)
  tree=$({ git ls-tree main | grep -v theirs; printf '100644 blob %s\\ttheirs\\n' $blob; } | git mktree)
  git update-ref refs/heads/main $(git commit-tree -m Theirs -p main $tree)`;

async function runJob(home: Home, flags: string[], folder: string): Promise<void> {
  const args = ["--job", `job${flags.length}`, ...flags, "--", "sh", "-c", EDIT];
  const { code, stderr } = await home.guard(args, {}, `${home.path}/${folder}`);
  if (code !== 0 || stderr) throw new Error(`The job failed: ${stderr}`);
}

export async function overhead(quick: boolean): Promise<void> {
  const folders = quick ? 5 : 500;
  const rounds = quick ? 1 : 11;
  using home = new Home("ours");
  progress(`making a repository of ${folders * FILES_IN_A_FOLDER} files`);
  await makeProject(
    home,
    `for folder in $(seq ${folders}); do
      mkdir $folder
      for file in $(seq ${FILES_IN_A_FOLDER}); do echo $folder $file > $folder/$file; done
    done`,
  );
  await shell(
    home,
    ".",
    `git -C checkout repack -adq; mkdir -p bare/1
    git clone -q --no-checkout origin other; git -C other worktree add -q -b plain ../plain`,
  );

  const plain = { run: () => shell(home, "plain", PLAIN_GIT), samples: [] as number[] };
  const bare = { run: () => runJob(home, [], "bare"), samples: [] as number[] };
  const ours = { run: () => runJob(home, ["--worktree"], "checkout"), samples: [] as number[] };
  const random = new Random(1);
  for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
    await shell(home, "origin", MOVE_BASE);
    for (const { run, samples } of random.shuffled([plain, bare, ours])) {
      const start = performance.now();
      await run();
      if (round >= 0) samples.push(performance.now() - start);
    }
  }

  const plainMs = median(plain.samples) ?? NaN;
  const addedMs = (median(ours.samples) ?? NaN) - (median(bare.samples) ?? NaN);
  const ratio = addedMs / plainMs;
  paragraph(
    `A good run that edits one of ${folders * FILES_IN_A_FOLDER} files, after the base has ` +
      `moved. Medians of ${rounds} rounds.`,
  );
  table(["--worktree adds", "Plain git", "Ratio", "Target"], [[
    `${addedMs.toFixed(0)} ms`,
    `${plainMs.toFixed(0)} ms`,
    times(ratio),
    must("A worktree's overhead", "2× at most", ratio <= 2),
  ]]);
}
