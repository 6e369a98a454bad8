// Real repositories, for the tests of jobs that have a worktree.

import assert from "node:assert/strict";

/** Left to itself, git starts one or two more of itself after each commit, fetch and push. */
export const gitConfig = (name = "Test") =>
  `[user]
name = ${name}
email = ${name.toLowerCase()}@example.com
[commit]
gpgSign = false
[maintenance]
auto = false
[receive]
autoGc = false
`;

/** Runs shell code that must succeed, and gives what it printed. */
export async function sh(box, code, cwd = box.work) {
  const { code: status, stdout, stderr } = await box.shell(`set -e; ${code}`, { cwd });
  assert.equal(status, 0, `${code}\n${stdout}${stderr}`);
  return stdout.trimEnd();
}

/** Makes the work folder a repository on `main`, which is pushed to `../remote` unless `local`. */
export function makeRepository(box, { local = false } = {}) {
  const origin = `[remote "origin"]
url = ${box.work}/../remote
fetch = +refs/heads/*:refs/remotes/origin/*
[branch "main"]
remote = origin
merge = refs/heads/main`;
  // What a push would leave, without the processes of one.
  const push = `cp -R .git ../remote; printf '[core]\\nbare = true\\n' >> ../remote/config
    echo '${origin}' >> .git/config; git update-ref refs/remotes/origin/main HEAD`;
  return sh(
    box,
    `git init -q -b main --template=; echo '${gitConfig()}' >> .git/config
    mkdir .git/hooks .git/info sub; : > .git/info/exclude
    echo one > a; echo one > b; echo one > sub/c; printf 'ignored\\n.env\\n' > .gitignore
    git add .; git commit -qm first; ${local ? "" : push}`,
  );
}

/** Someone else pushes to `main` what this shell code changes. */
export function pushFromElsewhere(box, code) {
  return sh(
    box,
    `rm -rf ../other; git clone -q --template= ../remote ../other; cd ../other
    echo '${gitConfig("Other")}' >> .git/config
    ${code}; git add -A; git commit -q --allow-empty -m theirs; git push -qf origin HEAD:main`,
  );
}

/** The person is on another branch, in a rebase, with a stash, an unpushed commit, and edits. */
export function startOwnWork(box) {
  return sh(
    box,
    `echo mine > unpushed; git add unpushed; git commit -qm unpushed
    echo stashed >> b; git stash -q
    git checkout -qb mine; echo mine >> b; git commit -qam mine
    git rebase -q --exec false HEAD~ 2>/dev/null || :
    test -d .git/rebase-merge
    echo staged >> a; git add a; echo edited >> a; echo mine > untracked`,
  );
}

/** All that is the person's: their files, index, HEAD, branches, stash and rebase. */
export function ownState(box) {
  return sh(
    box,
    `cksum .git/index .git/HEAD .git/rebase-merge/* 2>/dev/null || :
    git for-each-ref refs/heads/main refs/heads/mine; git stash list
    find . -name .git -prune -o -type f ! -name ASK.md ! -name TODO.md -exec cksum {} + | sort`,
  );
}

/** The files of a commit, as `{name: text}`, without those that `makeRepository` left as they are. */
export async function changedAt(box, revision, cwd = box.work) {
  const first = "$(git rev-list --max-parents=0 main)";
  const listing = await sh(
    box,
    `for file in $(git diff --name-only ${first} ${revision}); do
      echo "$file=$(git show ${revision}:$file 2>/dev/null | paste -sd, -)"
    done`,
    cwd,
  );
  return Object.fromEntries(listing.split("\n").filter(Boolean).map((line) => line.split("=")));
}

export function landed(box) {
  return changedAt(box, "main", `${box.root}/remote`);
}

export async function keptBranches(box) {
  const names = await sh(box, "git for-each-ref --format='%(refname:short)' refs/heads/guard-kept");
  return names.split("\n").filter(Boolean);
}

export function worktreePath(box, name = "deps") {
  return `${box.home}/.local/share/claude-quota-guard/worktrees/${name}`;
}
