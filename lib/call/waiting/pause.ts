// A call's wait, as its job and its caller are told of it.

import { formatDuration, now } from "../../base/clock.ts";
import { warn } from "../../base/output.ts";
import { count } from "../../base/text.ts";
import type { Obstacle } from "../admit.ts";
import { entriesOf, note, nudge, readLedger } from "../ledger.ts";
import type { Request } from "../request.ts";
import type { Leg } from "./next_leg.ts";
import { waitOut } from "./wait.ts";

function markRepo({ terms: { repo }, markRepo }: Request): Promise<string> | undefined {
  return repo && markRepo(repo.folder, repo.ours);
}

/** The repository as the run left it, if none of its calls has been at work since. */
function markLeft({ terms }: Request): string | undefined {
  const entries = readLedger(terms.ledger);
  const since = entries.findLastIndex(({ type }) => type === "began" || type === "sighted");
  const marks = entriesOf(entries.slice(since + 1), "waiting").map(({ pause }) => pause.repoMark);
  return since < 0 && terms.resume ? terms.resume.repo_mark : marks.at(-1);
}

export async function hasRepoChanged(request: Request): Promise<boolean> {
  const left = markLeft(request);
  return left !== undefined && left !== await markRepo(request);
}

export async function pause<Found extends { obstacle?: Obstacle }>(
  request: Request,
  { progress, cutBy, rest, abandon }: Leg,
  first: Found,
  look: () => Promise<Found>,
): Promise<Found> {
  const { settings, id, job, terms } = request;
  const { reason = "passing-fault", circuit } = first.obstacle ?? {};
  const [deadline, steps] = [terms.deadline!, progress?.conversation.steps];
  const what = steps === undefined ? "is waiting" : `is paused after ${count(steps, "step")}`;
  const longest = formatDuration(first.obstacle ? deadline - now() : rest ?? 0);
  warn(`This call ${what} (reason=${reason}), for ${longest} at most`);
  // The mark comes after those words, since stderr may be a file in the repository.
  const repoMark = !cutBy && terms.resume?.repo_mark || await markRepo(request);
  note(terms, { type: "waiting", call: id, pause: { reason, circuit, progress, repoMark } });
  nudge(terms);
  const lastWords = terms.outlives ? undefined : abandon;
  const found = await waitOut(settings, first, { look, job, steps, deadline, rest, lastWords });
  note(terms, { type: "waited", call: id });
  return found;
}
