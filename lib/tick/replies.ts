// What a tick does with replies from the phone.

import { outboxStore, raise, raiseOnce } from "../alert/outbox.ts";
import {
  collectReplies,
  expectsReplies,
  isExpired,
  mayAskAgain,
  type Offer,
  openOffers,
  PAUSE,
  replyStore,
  STOP,
  subjectName,
  takesReplies,
} from "../alert/replies.ts";
import { DAY, now } from "../base/clock.ts";
import { attempt, messageOf } from "../base/errors.ts";
import { tryLock } from "../base/lock.ts";
import { oneLine } from "../base/text.ts";
import { circuitStore } from "../circuit/file.ts";
import { blocking, QUOTA } from "../circuit/state.ts";
import { DEFAULT_ACCOUNT } from "../claude/account.ts";
import type { Settings } from "../config/settings.ts";
import { forgetAlerted } from "../db/alerted.ts";
import { database } from "../db/database.ts";
import { isPaused, readJob, updateJob } from "../db/jobs.ts";
import { willRestart } from "../db/run_facts.ts";
import { type Job, newId } from "../db/schema.ts";
import { changedRunOf, pauseJob, resumeJob, stopRuns } from "../job/control.ts";
import { fireAgain, whenItRuns } from "../job/one_off.ts";
import { type AskEntry, escapeReply, isOpen } from "../job/questions/ask_file.ts";
import { openHoldEntries } from "../job/questions/holds.ts";
import { allEntries, closeEntry, openEntries } from "../job/questions/questions.ts";
import { hasOverflow, type StoredJob, storedJob } from "../job/state.ts";
import { commandFor } from "../run/alerts.ts";
import {
  callOffRestart,
  entryOf,
  lastLaunch,
  startLike,
  startNow,
} from "../schedule/job_entries.ts";

function entryOfQuestion(settings: Settings, number: number): AskEntry | undefined {
  return allEntries(settings).find((entry) => entry.number === number);
}

/** Whether nobody has dealt with it in some other way. */
function needsReply(settings: Settings, { id, subject }: Offer): boolean {
  if (subject.kind === "test") return true;
  if (subject.kind === "question") {
    const entry = entryOfQuestion(settings, subject.number);
    return entry !== undefined && isOpen(entry);
  }
  if (subject.kind === "change") {
    const run = changedRunOf(settings, subject.job);
    return run !== undefined && run.live.left_trees?.id === subject.marks;
  }
  const { job, runs } = storedJob(settings, subject.job);
  if (subject.kind === "hold") return job.hold?.at === subject.at;
  const hasRecovered = runs.some((run) => run.id > id && run.state === "ok");
  return job.streak > 0 && !hasRecovered && !job.hold && !isPaused(job, now());
}

function forget(settings: Settings, gone: Offer[]): void {
  if (gone.length === 0) return;
  replyStore(settings).update((stored) => {
    stored.offers = stored.offers.filter(({ id }) => !gone.some((offer) => offer.id === id));
  });
}

/** The files that acting on a reply may have to edit. */
export function filesForReplies(settings: Settings): string[] {
  const isAnyOffered = takesReplies(settings) && replyStore(settings).read().offers.length > 0;
  return isAnyOffered ? [...new Set(openEntries(settings).map(({ path }) => path))] : [];
}

/** Whether a firing now would only be skipped, or wait. */
function isClaudeStopped(settings: Settings, stored: StoredJob): boolean {
  const account = stored.runs.at(-1)?.account ?? DEFAULT_ACCOUNT;
  return blocking(circuitStore(settings).read(), { account, model: null }, now())
    .some(({ model, reason }) => model === null && !(reason === QUOTA && hasOverflow(stored)));
}

/** A run that is under way, or that `tick` is to start again. */
function isBusy({ job, current, parked }: StoredJob): boolean {
  return current !== undefined || parked.some((run) => willRestart(run, job, now()));
}

/** Has `startJobs` start a job, and says when that will be. */
function startSoon(settings: Settings, label: string): string {
  const stored = storedJob(settings, label);
  const { job, current } = stored;
  if (job.hold || isPaused(job, now())) return "once you resume its job";
  if (job.backoff_until > now()) return "at its job's next try";
  replyStore(settings).update(({ starts }) => starts.push({ job: label, after: newId() }));
  if (current) return "after the run that is under way";
  return isClaudeStopped(settings, stored) ? "once Claude works" : "now";
}

/** Changes the database, and gives the confirmation's headline and lines. */
type Finish = () => string[];

/** How the subject of a reply that came too late stands now. */
function whatStands(settings: Settings, { subject }: Offer): string {
  if (subject.kind === "test") return "the test is over";
  if (subject.kind === "question") {
    const answer = entryOfQuestion(settings, subject.number)?.reply;
    const name = subjectName(subject);
    return answer ? `the answer to ${name} stays "${answer}"` : `${name} was closed with no answer`;
  }
  if (subject.kind === "change") return `that run of ${subject.job} no longer waits for this`;
  const { job, runs } = storedJob(settings, subject.job);
  if (job.hold) return `${job.label} is held, for a later run`;
  if (isPaused(job, now())) return `${job.label} is paused`;
  if (job.streak > 0) return `${job.label} has failed anew since that alert`;
  return `${job.label} ${runs.at(-1)?.state === "ok" ? "works again" : "was already resumed"}`;
}

function tooLate(settings: Settings, offer: Offer): Finish {
  return () => [
    `Nothing changed: ${whatStands(settings, offer)}`,
    `That was dealt with before your "${offer.reply}" was read.`,
  ];
}

/**
 * Does what a reply asks of ASK.md, which is safe to do again after a crash. The rest is left for
 * the transaction in which the offer is forgotten.
 */
async function begin(settings: Settings, offer: Offer): Promise<Finish> {
  const { subject, reply, overtaken_at } = offer;
  if (overtaken_at !== undefined) return tooLate(settings, offer);
  switch (subject.kind) {
    case "test":
      return () => ["Your press came back"];
    case "question": {
      const entry = entryOfQuestion(settings, subject.number);
      const isAnswered = entry &&
        (isOpen(entry)
          ? await closeEntry(settings, entry, reply)
          : oneLine(entry.reply) === oneLine(escapeReply(reply!)));
      if (!isAnswered) return tooLate(settings, offer);
      const waiter = entry.tasks.length > 0 ? subject.job : undefined;
      return () => [
        `Answered question ${subject.number}: ${reply}`,
        waiter ? `The task that asked runs ${startSoon(settings, waiter)}.` : "",
      ];
    }
    case "hold": {
      const job = readJob(settings, subject.job);
      if (job.hold?.at !== subject.at) return tooLate(settings, offer);
      for (const entry of openHoldEntries(settings, job)) await closeEntry(settings, entry);
      return () => {
        resumeJob(settings, job.label);
        return [`${job.label} is resumed`, `It runs ${whenItRuns(settings, job)}`];
      };
    }
    case "change": {
      if (!needsReply(settings, offer)) return tooLate(settings, offer);
      const { job: label } = subject;
      if (reply === STOP) {
        for (const run of await stopRuns(settings, label)) await callOffRestart(settings, run);
        return () => [`The run of ${label} is stopped`, "What it had changed stays as it is."];
      }
      return () => {
        resumeJob(settings, label);
        return [`The run of ${label} goes on`, "It works in the tree as that is now."];
      };
    }
    case "failure":
      return () => {
        const { job: label } = subject;
        // A crash may have left the pause made, and not yet confirmed.
        const isDone = reply === PAUSE && isPaused(readJob(settings, label), now());
        if (!isDone && !needsReply(settings, offer)) return tooLate(settings, offer)();
        if (reply === PAUSE) {
          if (!isDone) pauseJob(settings, label);
          return [`${label} is paused`, `To end the pause, run: ${commandFor("resume", label)}`];
        }
        // Or its back-off would skip this run.
        resumeJob(settings, label);
        updateJob(settings, label, (job) => ({ ...job, awaited: true }));
        return [`${label} runs again ${startSoon(settings, label)}`, "You will hear how it goes."];
      };
  }
}

async function actOn(settings: Settings, offer: Offer): Promise<void> {
  try {
    const finish = await begin(settings, offer);
    database(settings).write(() => {
      const [headline, ...lines] = finish();
      forget(settings, [offer]);
      forgetAlerted(settings, `reply ${offer.id}`);
      raise(settings, { headline, lines, title: "reply RECEIVED", good: true, offer: offer.id });
    });
  } catch (error) {
    raiseOnce(settings, `reply ${offer.id}`, {
      headline: `Your reply about ${subjectName(offer.subject)} could not be carried out`,
      lines: [`${messageOf(error)}.`, "Next: mend that. Each tick tries your reply again."],
      title: "reply FAILED",
      needsYou: true,
      offer: offer.id,
    });
  }
}

/** Starts a job by its scheduler or, as `run` would without one, by its last command. */
async function start(settings: Settings, job: Job): Promise<boolean> {
  fireAgain(settings, job);
  if (await entryOf(settings, job.label)) return await startNow(settings, job.label);
  const launch = lastLaunch(settings, job);
  const child = launch && await startLike("cron", launch, "null").catch(() => undefined);
  child?.unref();
  return child !== undefined;
}

async function startJobs(settings: Settings): Promise<void> {
  const store = replyStore(settings);
  const latest = new Map(store.read().starts.map(({ job, after }) => [job, after]));
  for (const [label, after] of latest) {
    const stored = storedJob(settings, label);
    const { job, runs, current, parked } = stored;
    const hasBegun = [...runs, ...parked, current].some((run) => run && run.id > after);
    if (!hasBegun && (isBusy(stored) || isClaudeStopped(settings, stored))) continue;
    // With no room to forget the wish, every tick would grant it again.
    if (!store.update((replies) => replies.started_at = now()).saved) return;
    if (!hasBegun && !await start(settings, job)) {
      raise(settings, {
        headline: `${label} could not be started for your reply`,
        lines: [
          `It runs ${whenItRuns(settings, job)}`,
          `Next: to see why, run: ${commandFor("run", label)}`,
        ],
        title: "reply FAILED",
      });
    }
    store.update((stored) => stored.starts = stored.starts.filter(({ job }) => job !== label));
  }
}

/** Sends buttons again if the service may have forgotten a press, or never took them. */
function askAgain(settings: Settings): void {
  const queued = outboxStore(settings).read().waiting.map(({ alert }) => alert.offer);
  for (const { id, sent_at, missed, alert } of openOffers(settings).filter(mayAskAgain)) {
    if ((sent_at !== undefined && !missed) || queued.includes(id)) continue;
    const why = missed
      ? "This machine was away for so long that a reply may have been lost, so it asks again."
      : "Its buttons could not be sent before.";
    replyStore(settings).update(({ offers }) => {
      Object.assign(offers.find((offer) => offer.id === id) ?? {}, {
        sent_at: now(),
        missed: false,
      });
      raise(settings, { ...alert, lines: [why, ...alert.lines], needsYou: true, offer: id });
    });
  }
}

/** Acts on the replies that are stored, each once. */
async function actOnReplies(settings: Settings): Promise<void> {
  for (const offer of replyStore(settings).read().offers) {
    if (offer.reply !== undefined) await actOn(settings, offer);
  }
  await startJobs(settings);
}

/** Forgets the offers that are too old, and marks those for what has been dealt with otherwise. */
export function forgetStaleOffers(settings: Settings): void {
  const isStale = (offer: Offer): boolean =>
    // A reply that came in time has a day more to be carried out.
    isExpired(offer, offer.reply === undefined ? 0 : DAY);
  const store = replyStore(settings);
  forget(settings, store.read().offers.filter(isStale));
  const overtaken = store.read().offers
    .filter(({ reply, overtaken_at }) => reply === undefined && overtaken_at === undefined)
    .filter((offer) => !needsReply(settings, offer)).map(({ id }) => id);
  if (overtaken.length === 0) return;
  store.update(({ offers }) => {
    for (const offer of offers) {
      if (overtaken.includes(offer.id)) offer.overtaken_at = now();
    }
  });
}

export async function handleReplies(settings: Settings): Promise<void> {
  if (!takesReplies(settings)) return;
  using lock = attempt(() => tryLock(settings.paths.lock("replies")));
  if (!lock) return;
  forgetStaleOffers(settings);
  const isRead = expectsReplies(settings) && !(await collectReplies(settings)).trouble;
  await actOnReplies(settings);
  forgetStaleOffers(settings);
  if (isRead) askAgain(settings);
}
