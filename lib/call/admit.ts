// Lets one invocation of a call in: at once, on another model, after a wait, or not at all.

import { flushRaised, raise } from "../alert/outbox.ts";
import { formatDuration, MINUTE, now, sleep, wait, zonedTime } from "../base/clock.ts";
import { workingFolder } from "../base/files.ts";
import { tryLockOrDoWithout } from "../base/lock.ts";
import { warn } from "../base/output.ts";
import { count } from "../base/text.ts";
import { probeCircuit } from "../circuit/probe.ts";
import { AUTH, type Circuit, keyOf } from "../circuit/state.ts";
import { callerOf } from "../claude/account.ts";
import { budgetIn, continuing, withBudget, withGrants, withModel } from "../claude/continuation.ts";
import type { Settings } from "../config/settings.ts";
import { CALL } from "../config/variables.ts";
import { database } from "../db/database.ts";
import { findRun } from "../db/runs.ts";
import { type Blocker, type Checkpoint, IN_CHECKOUT } from "../db/schema.ts";
import { remainingBudget, shareOf, spendingBlocker } from "../gate/budget.ts";
import { askGate, type GateDecision, withOverflow } from "../gate/gate.ts";
import {
  alertOfPaying,
  hasKeyFailed,
  type Payer,
  reservePayment,
  warnUnrecorded,
} from "../gate/paying.ts";
import { treeMark, workTreeOf } from "../git/leftovers.ts";
import type { QuotaPolicy } from "../quota/policy.ts";
import type { RunContext } from "../run/context.ts";
import { hasUnrecordedWork, StoredRun } from "../run/stored_run.ts";
import { isWorthWaiting, waitOut } from "../run/wait.ts";
import { unsavedWaitAlert } from "./alerts.ts";
import { fetchKey } from "./key.ts";
import {
  type Admitted,
  type Call,
  hasScriptsToken,
  type NextInvocation,
  payerOf,
  pin,
} from "./request.ts";
import { withSameCallMarks } from "./same_call.ts";
import { unguardedCost } from "./unguarded.ts";

/** Calls that a script starts side by side show themselves within this time, and share a budget. */
const GATHER_SECONDS = 0.3;

/** Why the run may make no further call, if it may not. */
function runBlocker(settings: Settings, context: RunContext): Blocker | undefined {
  if (context.checkout && workTreeOf(workingFolder()) === context.checkout) {
    return { reason: IN_CHECKOUT, why: "it called claude in your checkout, not in its worktree" };
  }
  const run = context.run ? findRun(settings, context.run) : undefined;
  const isCapped = run && (context.budget !== undefined || context.runaway);
  return spendingBlocker(run, context, isCapped ? unguardedCost(settings, run.id) : 0);
}

/** The run has just asked for quota on behalf of its first call. */
function quotaPolicyOf({ context: { quota }, run }: Call): QuotaPolicy | undefined {
  const live = run?.read()?.live;
  if (!quota || live?.streaks.called_at === undefined) return undefined;
  return {
    ...quota,
    usualCost: quota.usualCost && Math.max(0, quota.usualCost - live.spending.attempt_cost),
  };
}

async function look(call: Call, next: NextInvocation, payer?: Payer): Promise<GateDecision> {
  const { settings, account, context } = call;
  const blocker = runBlocker(settings, context);
  if (blocker) return { blocker };
  const model = next.checkpoint?.grants?.model ?? call.model;
  const starter = { account, model, cutBy: next.cutBy, cutOn: next.cutOn };
  const decision = withOverflow(
    settings,
    await askGate(settings, starter, quotaPolicyOf(call)),
    payer,
  );
  if (decision.blocker?.reason === AUTH && hasScriptsToken(call)) decision.blocker.passes = false;
  if (decision.blocker || !decision.overflow) return decision;
  // The limit may have ended early, and money is spent only on fresh news.
  const eager = { ...settings, probeSeconds: Math.min(settings.probeSeconds, MINUTE) };
  for (const circuit of decision.circuits!) {
    await probeCircuit(eager, { key: keyOf(circuit), account, wait: true });
  }
  return withOverflow(settings, await askGate(settings, starter), payer);
}

async function waitForClaude(
  call: Call,
  next: NextInvocation,
  { first, payer }: { first: GateDecision; payer?: Payer },
): Promise<GateDecision> {
  const { settings, id, context: { repo, ours = [] }, deadline = 0 } = call;
  const run = call.run ?? new StoredRun(settings, "");
  const steps = next.checkpoint?.conversation.steps;
  const what = steps === undefined ? "is waiting" : `is waiting after ${count(steps, "step")}`;
  const longest = formatDuration(first.blocker ? deadline - now() : next.rest ?? 0);
  warn(
    `This call ${what} (reason=${
      first.blocker?.reason ?? "passing-fault"
    }), for ${longest} at most`,
  );
  if (!next.checkpoint) pin(call);
  // The marks come after those words, since stderr may be a file in the work tree.
  const checkpoint = next.checkpoint && await withSameCallMarks(call, next.checkpoint);
  const repoMark = repo && await treeMark(repo, ours);
  const { id: accountId } = call.account;
  return await waitOut(settings, first, {
    ...{ id, run, deadline, rest: next.rest },
    show(blocker) {
      const waiting = { state: "waiting", blocker, checkpoint } as const;
      const { saved } = run.send({ type: "call", id, call: waiting, repoMark });
      if (!saved && checkpoint && steps) raise(settings, unsavedWaitAlert(call.job, checkpoint));
    },
    async look() {
      // The person may swap the login meanwhile, and what stopped the old one does not stop the new.
      call.account = (await callerOf(call.args)).account;
      return look(
        call,
        call.account.id === accountId ? next : { ...next, cutBy: undefined },
        payer,
      );
    },
  });
}

async function hasRepoChanged(call: Call): Promise<boolean> {
  const { settings, run, context: { repo, ours = [] } } = call;
  const stored = run?.read();
  const left = stored?.live?.repository.repo_mark;
  // On a full disk the mark outlasts the wait, and the change is the run's own.
  if (!repo || !left || hasUnrecordedWork(settings, stored)) return false;
  return left !== await treeMark(repo, ours);
}

/** A run that has ended keeps no shares, so the calls that outlive it spend one at a time. */
function takeWholeBudget({ settings, run, locks }: Call): boolean {
  const path = settings.paths.lock(`budget-${run!.id}`);
  const lock = locks.get(path) ?? tryLockOrDoWithout(path);
  if (lock) locks.set(path, lock);
  return lock !== undefined;
}

/** What an invocation may spend. With `unpaid`, it has got no money, and must ask the gate again. */
interface Start extends Pick<Admitted, "hasShare" | "paying"> {
  blocker?: Blocker;
  dollars?: number;
  unpaid?: "taken" | "stale" | "unrecorded";
}

/**
 * Tells the run that the call starts, and reserves its part of the budget and of the key's money in
 * the same transaction. `limits` are the circuits for which it pays, if it does.
 */
async function start(
  call: Call,
  args: string[],
  { checkpoint, limits }: { checkpoint?: Checkpoint; limits?: Circuit[] },
): Promise<Start> {
  const { settings, run, id, nested, context: { budget, sideBySide } } = call;
  const conversation = checkpoint?.conversation.id ?? (call.unnamed ? id : call.conversationId);
  const below = Deno.env.get(CALL);
  const become = (state: "starting" | "running", reserved?: number): unknown =>
    run?.send({ type: "call", id, call: { state, checkpoint, conversation, reserved, below } });
  if (budget === undefined && !limits) return become("running"), {};

  function reserve(hasWaited: boolean): Start | undefined {
    const stored = run?.reapCalls();
    const blocker = runBlocker(settings, call.context);
    if (blocker) return { blocker };
    const hasOutlivedRun = budget !== undefined && stored && !stored.live && !nested;
    if (hasOutlivedRun && !takeWholeBudget(call)) return undefined;
    const unguarded = run && unguardedCost(settings, run.id);
    const remaining = remainingBudget(stored, budget ?? Infinity, unguarded);
    const share = shareOf(stored, { id, below }, remaining);
    if (share === undefined) return undefined;
    // The plan may have come back while another call held the budget.
    if (limits && hasWaited) return { unpaid: "stale" };
    const most = Math.min(share, budgetIn(args));
    const payment = limits && reservePayment(settings, payerOf(call)!, { circuits: limits, most });
    if (limits && !payment) return { unpaid: "taken" };
    const dollars = payment?.dollars ?? most;
    become("running", dollars);
    const hasShare = dollars < most || (dollars === share && share < remaining);
    return { dollars, hasShare, paying: payment && { payment, circuit: limits![0] } };
  }

  const mayHaveRivals = sideBySide || nested;
  if (mayHaveRivals) become("starting");
  for (let hasWaited = false;; hasWaited = true) {
    await sleep(hasWaited || mayHaveRivals ? GATHER_SECONDS : 0);
    const { result, saved } = database(settings).write(() => reserve(hasWaited));
    if (result) return result.paying && !saved ? { unpaid: "unrecorded" } : result;
  }
}

/** The gate's last word, after any wait. If that is to pay, the key has been fetched. */
async function passGate(call: Call, next: NextInvocation, payer?: Payer): Promise<GateDecision> {
  let decision = await look(call, next, payer);
  if (next.rest || isWorthWaiting(decision.blocker, call.deadline)) {
    decision = await waitForClaude(call, next, { first: decision, payer });
  }
  // Even a call that may not wait for the plan waits for the calls that hold the key's money.
  while (decision.blocker && decision.overflow) {
    decision = await wait(1).then(() => look(call, next, payer));
  }
  if (!decision.overflow || await fetchKey(call.settings)) return decision;
  return await passGate(
    call,
    { ...next, rest: 0 },
    hasKeyFailed(call.settings) ? payer : undefined,
  );
}

export async function admit(
  call: Call,
  next: NextInvocation,
  mayPay = true,
): Promise<Admitted | { blocker: Blocker }> {
  const { checkpoint } = next;
  const decision = await passGate(call, next, mayPay ? payerOf(call) : undefined);
  // A probe may just have ended an outage, and what follows may take hours.
  await flushRaised(call.settings);
  if (decision.blocker) return { blocker: decision.blocker };
  if (await hasRepoChanged(call)) {
    return { blocker: { reason: "held", why: "its repository was changed while its run waited" } };
  }

  let args = !checkpoint ? call.args : continuing(withGrants(call.args, checkpoint.grants), {
    ...checkpoint,
    id: checkpoint.conversation.id,
    waitedSeconds: now() - checkpoint.at,
  });
  const limits = decision.overflow ? decision.circuits : undefined;
  const { blocker, dollars, unpaid, ...given } = await start(call, args, { checkpoint, limits });
  if (blocker) return { blocker };
  if (unpaid === "unrecorded") warnUnrecorded();
  if (unpaid) return await admit(call, { ...next, rest: 0 }, unpaid !== "unrecorded");
  if (dollars !== undefined) args = withBudget(args, dollars);
  if (given.paying) {
    warn(`The plan is at its limit; paying up to $${dollars!.toFixed(2)} on the overflow key`);
    alertOfPaying(call.settings, payerOf(call)!, given.paying.circuit);
    await flushRaised(call.settings);
  }
  if (!decision.fallback) return { ...given, args, model: checkpoint?.grants?.model ?? call.model };
  const { circuit, model } = decision.fallback;
  const [how, until] = [checkpoint ? "continuing" : "running", zonedTime(circuit.open_until)];
  warn(`${circuit.model} is at its limit until ${until}; ${how} on ${model} instead`);
  return { ...given, args: withModel(args, model), model };
}
