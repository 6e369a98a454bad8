// Lets one invocation of a call in: at once, on another model, after a wait, or not at all.

import { flushRaised } from "../alert/outbox.ts";
import { formatDuration, MINUTE, now, wait, zonedTime } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import { count } from "../base/text.ts";
import { probeCircuit, runDueProbes } from "../circuit/probe.ts";
import { AUTH, type Circuit, isOpen, keyOf, QUOTA } from "../circuit/state.ts";
import { callerOf } from "../claude/account.ts";
import { budgetIn, continuing, withBudget, withGrants, withModel } from "../claude/continuation.ts";
import type { Blocker } from "../db/schema.ts";
import { askGate, type GateDecision, withOverflow } from "../gate/gate.ts";
import { hasKeyFailed } from "../gate/key_state.ts";
import { warnUnrecorded } from "../gate/paying.ts";
import type { QuotaPolicy } from "../quota/policy.ts";
import { StoredRun } from "../run/stored_run.ts";
import { waitUntilWritable } from "../run/unsaved.ts";
import { isWorthWaiting, waitOut } from "../run/wait.ts";
import { fetchKey } from "./key.ts";
import { admitOnKey, type KeyUser, keyUserOf } from "./on_key.ts";
import {
  type Admitted,
  type Call,
  hasScriptsToken,
  modelOf,
  type NextInvocation,
  pin,
  starterOf,
} from "./request.ts";
import { noteCallState, reserveOnPlan, runBlocker } from "./reserve.ts";
import { takenFurther, withSameCallMarks } from "./same_call.ts";
import { waitWatchOf } from "./wait_watch.ts";

/** Undefined for an attempt's first call, since the run has just checked the quota for that one. */
function quotaPolicyOf({ context: { quota }, run }: Call): QuotaPolicy | undefined {
  const live = run?.read()?.live;
  if (!quota || live?.streaks.called_at === undefined) return undefined;
  return {
    ...quota,
    usualCost: quota.usualCost && Math.max(0, quota.usualCost - live.spending.attempt_cost),
  };
}

async function askGateOnce(
  call: Call,
  next: NextInvocation,
  user: KeyUser | undefined,
): Promise<GateDecision> {
  const { settings, account, context } = call;
  const blocker = runBlocker(settings, context);
  if (blocker) return { blocker };
  const starter = starterOf(call, next);
  const ofPlan = await askGate(settings, starter, quotaPolicyOf(call));
  // Waiting cannot mend a token that the job's script has given to this call.
  if (ofPlan.blocker?.reason === AUTH && hasScriptsToken(call)) ofPlan.blocker.passes = false;
  const decision = withOverflow(settings, ofPlan, user?.payer);
  if (decision.overflow !== "pay") return decision;
  // The limit may have ended early, so no money is spent without a probe from the last minute.
  const eager = { ...settings, probeSeconds: Math.min(settings.probeSeconds, MINUTE) };
  for (const circuit of decision.circuits ?? []) {
    await probeCircuit(eager, { key: keyOf(circuit), account, wait: true });
  }
  return withOverflow(settings, await askGate(settings, starter), user?.payer);
}

/** The gate's decision and, where that is to go on, whether what a person did meanwhile allows it. */
async function decide(call: Call, next: NextInvocation, user?: KeyUser): Promise<GateDecision> {
  const watch = waitWatchOf(call);
  const known = watch.knownChange();
  if (known) return { blocker: known };
  const decision = await askGateOnce(call, next, user);
  if (decision.blocker) return decision;
  const blocker = takenFurther(call, next.checkpoint) ?? await watch.findChange();
  if (!blocker) return decision;
  await probeEndedLimits(call);
  return { blocker };
}

/**
 * A limit's end is usually confirmed by the first call that goes on. This call cannot go on, so a
 * probe confirms it, and one alert says both that Claude is back and that the run waits.
 */
async function probeEndedLimits({ settings, account }: Call): Promise<void> {
  const hasEnded = (circuit: Circuit): boolean =>
    circuit.account === account.id && circuit.reason === QUOTA && !isOpen(circuit, now());
  await runDueProbes(settings, account, ({ circuits }) => circuits.filter(hasEnded));
}

/** Decides, and keeps a cut call in line for the overflow key for as long as it may use that. */
async function decideAndQueue(
  call: Call,
  next: NextInvocation,
  user?: KeyUser,
): Promise<GateDecision> {
  const decision = await decide(call, next, user);
  if (decision.overflow) user?.place?.take();
  else user?.place?.leave();
  return decision;
}

async function waitForClaude(
  call: Call,
  next: NextInvocation,
  { first, user }: { first: GateDecision; user?: KeyUser },
): Promise<GateDecision> {
  const { settings, id, deadline = 0 } = call;
  const run = call.run ?? new StoredRun(settings, "");
  const steps = next.checkpoint?.conversation.steps;
  const what = steps === undefined ? "is waiting" : `is waiting after ${count(steps, "step")}`;
  const longest = formatDuration(first.blocker ? deadline - now() : next.rest ?? 0);
  const reason = first.blocker?.reason ?? "passing-fault";
  warn(`This call ${what} (reason=${reason}), for ${longest} at most`);
  if (!next.checkpoint) pin(call);
  // The work tree is marked after that warning, since stderr may be a file in it.
  const checkpoint = next.checkpoint && await withSameCallMarks(call, next.checkpoint);
  await waitWatchOf(call).begin(checkpoint, first.blocker !== undefined);
  const { id: accountId } = call.account;
  return await waitOut(settings, first, {
    id,
    run,
    deadline,
    rest: next.rest,
    cutShort: checkpoint && steps ? { job: call.job, checkpoint } : undefined,
    beforeDying: () => waitWatchOf(call).endRunIfUnsafe({ isSignalled: true }),
    storeBlocker(blocker) {
      const waiting = { state: "waiting", blocker, checkpoint } as const;
      run.send({ type: "call", id, call: waiting });
    },
    async askAgain() {
      // The person may swap the login meanwhile, and what stopped the old one does not stop the new.
      call.account = (await callerOf(call.args)).account;
      const cutBy = call.account.id === accountId ? next.cutBy : undefined;
      const decision = await decideAndQueue(call, { ...next, cutBy }, user);
      if (decision.blocker) await waitWatchOf(call).stillWaiting(checkpoint);
      return decision;
    },
  });
}

/** The gate's last word, after any wait: a blocker, or to go on with the plan or the key. */
async function passGate(call: Call, next: NextInvocation, user?: KeyUser): Promise<GateDecision> {
  let { rest } = next;
  while (true) {
    let decision = await decideAndQueue(call, next, user);
    if (rest || isWorthWaiting(decision.blocker, call.deadline)) {
      decision = await waitForClaude(call, { ...next, rest }, { first: decision, user });
    }
    if (decision.overflow === undefined || decision.overflow === "pay") return decision;
    // Other calls hold the key's money for now. Even a call that may not wait for the plan waits.
    if (!next.checkpoint) noteCallState(call, { state: "starting" });
    call.run?.saveAgain();
    await wait(1);
    rest = 0;
  }
}

function argumentsFor({ args }: Call, { checkpoint }: NextInvocation): string[] {
  if (!checkpoint) return args;
  return continuing(withGrants(args, checkpoint.grants), {
    ...checkpoint,
    id: checkpoint.conversation.id,
    waitedSeconds: now() - checkpoint.at,
  });
}

async function admitOnPlan(
  call: Call,
  next: NextInvocation,
  { args: given, fallback }: Pick<GateDecision, "fallback"> & { args: string[] },
): Promise<Admitted | { blocker: Blocker } | "unsaved"> {
  const { checkpoint } = next;
  const reservation = await reserveOnPlan(call, { checkpoint, ownCap: budgetIn(given) });
  if (reservation.outcome === "unsaved") return "unsaved";
  if (reservation.outcome === "blocked") return { blocker: reservation.blocker };
  const { dollars, hasShare } = reservation;
  const args = dollars === undefined ? given : withBudget(given, dollars);
  if (!fallback) return { args, hasShare, model: modelOf(call, next) };
  const { circuit, model } = fallback;
  const how = checkpoint ? "continuing" : "running";
  const until = zonedTime(circuit.open_until);
  warn(`${circuit.model} is at its limit until ${until}; ${how} on ${model} instead`);
  return { args: withModel(args, model), hasShare, model };
}

export async function admit(
  call: Call,
  next: NextInvocation,
): Promise<Admitted | { blocker: Blocker }> {
  const { settings } = call;
  let user = keyUserOf(call, next);
  using _place = user?.place;
  let { rest } = next;
  while (true) {
    const { blocker, overflow, circuits, fallback } = await passGate(call, { ...next, rest }, user);
    rest = 0;
    // A probe may just have ended an outage, and what follows may take hours.
    await flushRaised(settings);
    if (blocker) return { blocker };
    const args = argumentsFor(call, next);
    if (!user || !overflow || !circuits) {
      const onPlan = await admitOnPlan(call, next, { args, fallback });
      if (onPlan !== "unsaved") return onPlan;
      // Waiting for the database may take long, so the gate is asked again afterwards.
      if (call.run) await waitUntilWritable(settings, call.run, next.checkpoint);
      continue;
    }

    const hasKey = await fetchKey(settings);
    // Once the key's failure is stored, the gate no longer offers the key.
    if (!hasKey && hasKeyFailed(settings)) continue;
    const admitted = hasKey && await admitOnKey(call, next, { args, circuits, payer: user.payer });
    if (admitted === "taken") {
      await wait(1);
    } else if (!admitted || admitted === "unsaved") {
      warnUnrecorded();
      user.place?.leave();
      user = undefined;
    } else {
      return admitted;
    }
  }
}
