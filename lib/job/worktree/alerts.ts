// What the person is told of a job's worktree.

import type { Alert } from "../../alert/alert.ts";
import { shortPath } from "../../base/files.ts";
import { commandFor, keptLines } from "../../run/alerts.ts";
import type { Worktree } from "../../worktree/worktree.ts";

export function setAsideAlert({ label }: Worktree, cause?: string, kept?: string[]): Alert {
  return {
    headline: `${label} was cut short, and its work is set aside`,
    title: `job ${label}: its work was SET ASIDE`,
    lines: [
      `Cause: ${cause}.`,
      ...keptLines({ kept }),
      "Next: nothing, since its next run starts from its last good work.",
    ],
  };
}

export function cannotLandAlert({ label, branch }: Worktree, cause: string): Alert {
  const command = commandFor("review", label);
  return {
    headline: `${label} ran well, but its work could not land: ${cause}`,
    needsYou: true,
    listing: { kind: "failed", command },
    title: `job ${label} CANNOT LAND`,
    lines: [
      `Cause: ${cause}.`,
      `The work stays on ${branch}, and each good run tries again.`,
      `Next: mend that, and run: ${command} --accept`,
    ],
  };
}

export function leftBehindAlert({ label, branch }: Worktree, earlierCheckout: string): Alert {
  const where = shortPath(earlierCheckout);
  return {
    headline: `${label} now runs in another checkout, and has work to review in ${where}`,
    title: `job ${label}: its work was LEFT BEHIND`,
    lines: [
      `That work stays on the branch ${branch} there, and review no longer looks in that folder.`,
      "Next: merge or delete that branch. If these are two jobs, give each its own label.",
    ],
  };
}

export function ignoredFilesAlert({ label }: Worktree, files: string[], folder: string): Alert {
  return {
    headline: `${label} has finished, and left files that git ignores`,
    title: `job ${label}: its ignored files were KEPT`,
    lines: [
      `They are now in ${shortPath(folder)}`,
      "Next: take what you want, and delete that folder.",
    ],
    quote: files.join("\n"),
    keep: "start",
  };
}
