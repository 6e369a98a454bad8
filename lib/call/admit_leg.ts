// Lets one leg of a call in: at once, on another model, after a wait, or not at all.

import { flushRaised } from "../alert/outbox.ts";
import { now, wait } from "../base/clock.ts";
import { formatDuration } from "../base/duration.ts";
import { zonedTime } from "../base/local_time.ts";
import { warn } from "../base/output.ts";
import { count } from "../base/text.ts";
import { withModel } from "../claude/arguments.ts";
import { continuing, withBudget } from "../claude/continuation.ts";
import { type Clearance, type Obstacle, seekAdmission } from "./admit.ts";
import { type Allowance, allowanceUnder } from "./allowance.ts";
import { entriesOf, note, readLedger } from "./ledger.ts";
import type { Progress } from "./progress.ts";
import type { Request } from "./request.ts";
import type { Leg } from "./waiting/next_leg.ts";
import { endingAtOnce, isWorthWaiting, waitOut } from "./waiting/wait.ts";

export interface Admitted {
  args: string[];
  model: string | null;
}

export interface NextLeg extends Leg {
  /** Takes back the promise that the conversation continues by itself. */
  abandon?(): Promise<unknown>;
}

const REPO_CHANGED: Obstacle = {
  reason: "held",
  why: "its repository was changed while its run was paused",
};

type Found = Clearance & Allowance;

async function look({ settings, account, model, terms }: Request, leg: Leg): Promise<Found> {
  const allowance = allowanceUnder(terms);
  if (allowance.obstacle) return allowance;
  const applicant = { account, model, cutBy: leg.cutBy };
  return { ...allowance, ...await seekAdmission(settings, applicant, allowance.claim) };
}

function markRepo({ terms: { repo }, markRepo }: Request): Promise<string> | undefined {
  return repo && markRepo(repo.folder, repo.ours).catch(() => "unreadable");
}

/** The repository as the run left it, if none of its calls has been at work since. */
function markLeft({ terms }: Request): string | undefined {
  const entries = readLedger(terms.ledger);
  const since = entries.findLastIndex(({ type }) => type === "began" || type === "sighted");
  const marks = entriesOf(entries.slice(since + 1), "waiting").map(({ pause }) => pause.repoMark);
  return since < 0 && terms.resume ? terms.resume.repo_mark : marks.at(-1);
}

async function pause(
  request: Request,
  leg: NextLeg,
  first: Found,
  progress?: Progress,
): Promise<Found> {
  const { settings, id, job, terms } = request;
  const { reason = "passing-fault", circuit } = first.obstacle ?? {};
  const [deadline, steps] = [terms.deadline!, progress?.conversation.steps];
  const repoMark = terms.resume?.repo_mark && !leg.cutBy
    ? terms.resume.repo_mark
    : await markRepo(request);
  note(terms, { type: "waiting", call: id, pause: { reason, circuit, progress, repoMark } });
  const what = steps === undefined ? "is waiting" : `is paused after ${count(steps, "step")}`;
  const longest = formatDuration(first.obstacle ? deadline - now() : leg.rest ?? 0);
  warn(`This call ${what} (reason=${reason}), for ${longest} at most`);
  using _stop = endingAtOnce(() => terms.outlives || leg.abandon?.());
  if (leg.rest) await wait(leg.rest);
  const again = (): Promise<Found> => look(request, leg);
  const waiter = { look: again, job, steps, deadline };
  const found = await waitOut(settings, leg.rest ? await again() : first, waiter);
  note(terms, { type: "waited", call: id });
  return found;
}

/** `progress` is that of the conversation that this leg is to continue. */
export async function admitLeg(
  request: Request,
  leg: NextLeg,
  progress: Progress | undefined,
): Promise<Admitted | { obstacle: Obstacle }> {
  const { settings, terms } = request;
  let found = await look(request, leg);
  // A probe may just have ended an outage, and what follows may take hours.
  await flushRaised(settings);
  const waits = Boolean(leg.rest) || isWorthWaiting(found.obstacle, terms.deadline);
  if (waits) found = await pause(request, leg, found, progress);
  const { obstacle, fallback, dollars } = found;
  if (obstacle) return { obstacle };
  const left = terms.repo && (waits || terms.resume) && markLeft(request);
  if (left && left !== await markRepo(request)) return { obstacle: REPO_CHANGED };

  let args = !progress ? request.args : continuing(request.args, {
    ...progress,
    id: progress.conversation.id,
    pausedSeconds: now() - progress.at,
  });
  if (dollars !== undefined) args = withBudget(args, dollars);
  if (!fallback) return { args, model: request.model };
  const { circuit, model } = fallback;
  const how = progress ? "continuing" : "running";
  const until = zonedTime(circuit.open_until);
  warn(`${circuit.model} is at its limit until ${until}; ${how} on ${model} instead`);
  return { args: withModel(args, model), model };
}
