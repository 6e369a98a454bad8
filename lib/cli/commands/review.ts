import { attempt, messageOf, UsageError } from "../../base/errors.ts";
import type { Lock } from "../../base/lock.ts";
import { warn } from "../../base/output.ts";
import { redact } from "../../base/redact.ts";
import { shellWord } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { JOB } from "../../config/variables.ts";
import { allJobs } from "../../db/jobs.ts";
import { runCheck } from "../../job/attempts/check.ts";
import { JOB_OPTIONS, type JobOptionName, splitJobLine } from "../../job/options.ts";
import {
  isNewCheck,
  noteCheck,
  noteUnlanded,
  setAsideAbandoned,
  takeIfIdle,
  worktreeOf,
} from "../../job/worktree/state.ts";
import { runInPlace } from "../../process/child.ts";
import { commandFor } from "../../run/alerts.ts";
import { type BaseCommit, fetchBase, findBase, knownBase } from "../../worktree/base.ts";
import { type Unlanded, unlandedWork } from "../../worktree/gathered.ts";
import { KEPT_DAYS, keptBranches } from "../../worktree/kept.ts";
import { discard, land } from "../../worktree/land.ts";
import { setAside } from "../../worktree/work.ts";
import type { Worktree } from "../../worktree/worktree.ts";
import {
  type CommandDefinition,
  fromDatabase,
  type Input,
  type Plan,
  stateScope,
} from "../command.ts";
import { type KnownJob, knownJob } from "../known_jobs.ts";
import { say } from "../setup.ts";
import { canAsk, confirm } from "../terminal.ts";
import {
  checkLine,
  commitLines,
  conflictLines,
  keptLines,
  workHeading,
} from "../views/review_view.ts";

export const definition = {
  name: "review",
  summary: "Look at a job's work, and land or drop it",
  operands: "[LABEL]",
  options: [
    { name: "accept", kind: "flag", help: "Land the work on its base" },
    { name: "discard", kind: "flag", help: "Drop the work, and have the job start afresh" },
    { name: "yes", kind: "flag", help: "Do not ask first" },
  ],
} as const satisfies CommandDefinition;

export const help = `Examples:
  claude-quota-guard review
  claude-quota-guard review deps
  claude-quota-guard review deps --accept

Lists the jobs with --worktree whose work has not landed, or shows one's
commits, check and diff. --accept merges the base in, runs the check again if
that changes anything, and pushes. It never forces. Work that you discard is
kept on a branch for ${KEPT_DAYS} days.`;

/** A job's work as it was shown. */
interface Review {
  settings: Settings;
  worktree: Worktree;
  base: BaseCommit;
  work: Unlanded;
  check?: string;
}

/** The job's options, which may have been changed since its last run. */
function optionsOf({ job, entry }: KnownJob): Partial<Record<JobOptionName, string>> {
  const words = (entry?.line ?? job.line)?.words ?? [];
  return attempt(() => splitJobLine([job.label, ...words], JOB_OPTIONS))?.options ?? {};
}

/** By the base as it was last fetched, so that a list needs no network. */
async function list(settings: Settings): Promise<number> {
  const headings: string[] = [];
  let status = 0;
  for (const { label, worktree: stored } of allJobs(settings)) {
    if (!stored) continue;
    try {
      const worktree = await worktreeOf(label, stored.folder);
      const base = await knownBase(
        worktree.checkout,
        await findBase(worktree.checkout, stored.base),
      );
      const work = await noteUnlanded(settings, worktree, base);
      if (work) headings.push(`${workHeading(worktree, work, base.name)}.`);
    } catch (error) {
      warn(`${label}: ${messageOf(error)}`);
      status = 1;
    }
  }
  const next = "To see a job's work, run: claude-quota-guard review LABEL";
  if (headings.length > 0) say([...headings, next].join("\n"));
  else if (status === 0) say("No job has work to review.");
  return status;
}

/** Through git itself, so that the person's own pager, colours and diff tool apply. */
async function showDiff(
  { worktree, base, work }: Review,
  { isSummary = false } = {},
): Promise<void> {
  const range = work.kind === "work" ? [base.commit, work.tree] : [`${base.commit}...${work.tip}`];
  const diff = isSummary ? ["--no-pager", "diff", "--stat"] : ["diff", "--stat", "--patch"];
  await runInPlace(["git", "-C", worktree.checkout, ...diff, ...range, "--"], {
    output: "inherit",
  });
}

/** Asks, and takes the worktree, which must still hold what was shown. */
async function takeTurn(review: Review, question: string, yes: boolean): Promise<Lock> {
  const { settings, worktree, base, work } = review;
  const { label } = worktree;
  if (!yes && !canAsk()) {
    throw new UsageError(
      "Nothing was changed: there is no terminal to ask on. Add --yes to go ahead",
    );
  }
  if (!yes && !confirm(question)) throw new UsageError("Nothing was changed", 1);
  const lock = await takeIfIdle(settings, worktree);
  if (!lock) {
    const stop = commandFor("stop", label);
    throw new UsageError(
      `Nothing was changed: ${label} is at work. Wait for it, or run: ${stop}`,
      1,
    );
  }
  const kept = await setAside(worktree, "it lay in the worktree at a review");
  if (kept) say(`Changes that lay in the worktree were set aside on the branch ${kept}.`);
  if ((await unlandedWork(worktree, base))?.tip === work.tip) return lock;
  throw new UsageError(`Nothing was changed: ${label} has more work now. Look at it again`, 1);
}

async function passCheck({ worktree, check }: Review): Promise<void> {
  if (!check) return;
  say(`Running its check: ${check}`);
  const cause = await runCheck(check, { folder: worktree.folder, env: { PWD: worktree.folder } });
  if (cause) throw new Error(`with the base merged in, ${cause}`);
}

async function accept(review: Review, yes: boolean): Promise<number> {
  const { settings, worktree, base } = review;
  using _lock = await takeTurn(review, `Land this on ${base.name}?`, yes);
  await noteCheck(settings, worktree, review.check);
  try {
    // The base may have moved while the person was reading.
    await land(worktree, await fetchBase(worktree.checkout, base), () => passCheck(review));
  } catch (error) {
    const cause = redact(messageOf(error));
    throw new UsageError(`It has not landed: ${cause}. The work stays on ${worktree.branch}`, 1);
  }
  await noteUnlanded(settings, worktree, await knownBase(worktree.checkout, base));
  say(`Landed on ${base.name}.${base.upstream ? " Your checkout gets it with git pull." : ""}`);
  return 0;
}

async function drop(review: Review, known: KnownJob, yes: boolean): Promise<number> {
  const { settings, worktree, base } = review;
  using _lock = await takeTurn(review, "Discard this?", yes);
  const kept = await discard(worktree, base);
  await noteUnlanded(settings, worktree, base);
  // A job that fires once is now removed, with its worktree.
  const { where, folder } = known.job.one_off
    ? { where: "into your checkout", folder: worktree.checkout }
    : { where: "onto the job's branch", folder: worktree.path };
  say(`Discarded. It is kept for ${KEPT_DAYS} days. To get it back ${where}, run:`);
  say(`  git -C ${shellWord(folder)} merge ${kept}`);
  if (optionsOf(known).tasks) say("Its tasks stay ticked. Untick those that are to be done again.");
  if (known.job.hold) say(`The job is still held. Run: ${commandFor("resume", worktree.label)}`);
  return 0;
}

async function reviewJob(
  settings: Settings,
  known: KnownJob,
  options: Input<typeof definition>["options"],
): Promise<number> {
  const { label, worktree: stored } = known.job;
  if (!stored) {
    throw new UsageError(`${label} has no work to review: it has not run with --worktree`);
  }
  const worktree = await worktreeOf(label, stored.folder);
  await setAsideAbandoned(settings, worktree);
  const current = optionsOf(known);
  const baseName = "worktree" in current ? current.base : stored.base;
  const found = await findBase(worktree.checkout, baseName);
  const base = await fetchBase(worktree.checkout, found).catch((error) => {
    warn(messageOf(error));
    return knownBase(worktree.checkout, found);
  });
  const work = await noteUnlanded(settings, worktree, base);
  const kept = keptLines(await keptBranches(worktree));
  if (!work) {
    say([`${label} has no work that ${base.name} lacks.`, ...kept].join("\n"));
    return 0;
  }

  const review = { settings, worktree, base, work, check: current.check };
  const hasPassed = work.hasPassed && !await isNewCheck(settings, worktree, review.check);
  const verdict = work.kind === "conflict"
    ? conflictLines(worktree, work.conflict)
    : [checkLine(review.check, hasPassed)];
  say([`${workHeading(worktree, work, base.name)}:`, ...commitLines(work), ...verdict].join("\n"));
  if (!("accept" in options || "discard" in options)) {
    const next = `To land it, run: ${commandFor("review", label)} --accept (or --discard)`;
    say([...kept, ...work.kind === "work" ? [next] : [], ""].join("\n"));
    await showDiff(review);
    return 0;
  }
  await showDiff(review, { isSummary: true });
  if ("discard" in options) return await drop(review, known, "yes" in options);
  if (work.kind === "conflict") throw new UsageError("It cannot land until that is mended", 1);
  return await accept(review, "yes" in options);
}

export async function plan(
  { options, operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const scope = { ...stateScope(settings), network: false };
  const actions = ["accept", "discard"].filter((name) => name in options);
  if (actions.length > 1) throw new UsageError("Give either --accept or --discard");
  if (label === undefined) {
    if (actions.length === 0) {
      return {
        scope,
        run: () => fromDatabase(settings, () => list(settings)),
      };
    }
    throw new UsageError(`Name the job, as in: claude-quota-guard review deps --${actions[0]}`);
  }
  if (actions.length > 0 && Deno.env.get(JOB) === label) {
    throw new UsageError(`Only a person may ${actions[0]} this work, from outside job ${label}`);
  }
  const known = await knownJob(settings, label);
  return { scope, run: () => reviewJob(settings, known, options) };
}
