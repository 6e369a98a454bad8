// How a circuit opens, and how its end moves.

import { DAY, HOUR, MINUTE } from "../base/clock.ts";
import type { Event, Outage } from "./events.ts";
import { clearFailures, endStreak } from "./failures.ts";
import { loginFailed } from "./logins.ts";
import {
  AUTH,
  type Caller,
  type Circuit,
  covers,
  EVERY_ACCOUNT,
  isOpen,
  modelName,
  newCircuit,
} from "./state.ts";
import { accountIn, type Turn } from "./turn.ts";

/** Printed reset times drop their seconds. */
const RESET_MARGIN = MINUTE;
const LATE_RESET_WAIT = 5 * MINUTE;
const FARTHEST_RESET = 400 * DAY;

/** The incident that an outage belongs to, if there is one. */
export function incidentFor({ state }: Turn, caller: Caller, outage: Outage): Circuit | undefined {
  return state.circuits.find((circuit) =>
    !circuit.manual && circuit.model === outage.model &&
    [caller.account, EVERY_ACCOUNT].includes(circuit.account)
  );
}

export function meetOutage(turn: Turn, event: Event & { type: "outage" }): void {
  const { caller, outage, startedAt, job } = event;
  if (outage.reason === AUTH) loginFailed(accountIn(turn, caller.account), job);
  clearFailures(turn, caller);
  endStreak(accountIn(turn, caller.account));
  const known = incidentFor(turn, caller, outage);
  const beganBefore = known &&
    (isOpen(known, turn.now) || (startedAt < known.opened_at && known.opened_at <= turn.now));
  if (beganBefore) coverCaller(known, caller);
  else openOrRenew(turn, caller, outage);
}

function coverCaller(circuit: Circuit, caller: Caller): void {
  if (!covers(circuit, caller)) circuit.aliases = [...circuit.aliases, modelName(caller.model)];
}

/** The reset to go by. A bare "8am" that is a day from the one that we know is the one that we know. */
function resetOf({ resetsAt }: Outage, known: Circuit | undefined, now: number): number | null {
  if (resetsAt === null || resetsAt > now + FARTHEST_RESET) return null;
  const earlier = known?.resets_at ?? -Infinity;
  const isNear = (at: number): boolean => Math.abs(at - earlier) <= MINUTE;
  // Its date is dropped a day ahead, when it looks just past; once past, it looks a day ahead.
  const same = earlier > now
    ? resetsAt <= now && isNear(resetsAt + DAY)
    : now - earlier < 6 * HOUR && isNear(resetsAt - DAY);
  return same ? earlier : resetsAt;
}

export function openOrRenew(turn: Turn, caller: Caller, outage: Outage): void {
  const { now, rules } = turn;
  const { reason, model, detail } = outage;
  const known = incidentFor(turn, caller, outage);
  const resets_at = resetOf(outage, known, now);
  // News with no reset in it leaves the end of an open circuit where it is.
  if (known && isOpen(known, now) && known.reason === reason && resets_at === null) return;

  const open_until = resets_at === null
    ? now + rules.cooldownSeconds
    : resets_at <= now
    ? now + LATE_RESET_WAIT
    : resets_at + RESET_MARGIN;
  // Neither a reset that runs late nor one guess after another is an end that has moved.
  const moved = known && (resets_at !== null || known.resets_at !== null) &&
    (resets_at === null || resets_at !== known.resets_at) &&
    Math.abs(open_until - known.told_until) > HOUR;
  const worthTelling = !known || known.reason !== reason || moved ||
    now - known.open_until > rules.cooldownSeconds;

  const circuit = known ??
    newCircuit({ account: caller.account, model, reason, opened_at: now, open_until });
  if (!known) turn.state.circuits.push(circuit);
  if (known && !isOpen(known, now)) circuit.failed_probes = 0;
  Object.assign(circuit, { reason, open_until, resets_at, detail, probed_at: now });
  circuit.probe_model = caller.model;
  coverCaller(circuit, caller);
  if (!worthTelling) return;
  circuit.told_until = open_until;
  turn.notices.push({ type: "opened", circuit: { ...circuit }, again: known !== undefined });
}

export function pause(turn: Turn, { seconds, reason }: Event & { type: "pause" }): void {
  const { state, now } = turn;
  const earlier = state.circuits.find((circuit) => circuit.manual && isOpen(circuit, now));
  const opened_at = earlier?.opened_at ?? now;
  const fields = { account: EVERY_ACCOUNT, model: null, reason, opened_at };
  const circuit = { ...newCircuit({ ...fields, open_until: now + seconds }), manual: true };
  circuit.cut_short = earlier?.cut_short ?? [];
  state.circuits = [...state.circuits.filter(({ manual }) => !manual), circuit];
  turn.notices.push({ type: "opened", circuit, again: false });
}
