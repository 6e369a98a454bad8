// The claudes below a run that went around the shim. The plugin's hook notes each, and the run
// judges them by their transcripts alone.

import { now } from "../base/clock.ts";
import { statOf } from "../base/files.ts";
import { type Account, currentAccount, storedLogin } from "../claude/account.ts";
import { spendSince } from "../claude/transcript.ts";
import { factsSince, type TranscriptFacts } from "../claude/transcript_facts.ts";
import { judgeTranscript } from "../claude/verdict.ts";
import { wrappedUpAtLimit } from "../claude/wrap_up.ts";
import type { Settings } from "../config/settings.ts";
import { forgetHookEvents, hookEventsOf, isCallAlive } from "../db/runs.ts";
import type { CallRecord, HookEvent } from "../db/schema.ts";
import { blockerOf } from "../gate/gate.ts";
import { isAlive } from "../process/reaper.ts";
import { noteReadings } from "../quota/readings.ts";
import { StoredRun } from "../run/stored_run.ts";
import { isInWorktree } from "../worktree/worktree.ts";
import { adviceOnCommand } from "./around_shim.ts";
import { recordOutage, storedCircuit } from "./outage.ts";
import { checkpointAfter } from "./transcript_reader.ts";

interface UnguardedCall extends HookEvent {
  /** Where the next call in the same conversation starts, and when. */
  next?: { offset: number; at: number };
}

/** One for each process and conversation that no guarded call accounts for. */
export function unguardedCalls(settings: Settings, run: string): UnguardedCall[] {
  const calls: UnguardedCall[] = [];
  const latest = new Map<string, UnguardedCall>();
  for (const event of hookEventsOf(settings, run)) {
    const earlier = latest.get(event.mark.transcript);
    if (earlier?.pid === event.pid) continue;
    if (earlier) earlier.next = event.mark;
    latest.set(event.mark.transcript, event);
    if (!event.guarded) calls.push(event);
  }
  return calls;
}

export function unguardedCost(settings: Settings, run: string): number {
  return unguardedCalls(settings, run)
    .reduce((sum, { mark, next }) => sum + (spendSince(mark, next?.offset).cost ?? 0), 0);
}

/** Its account, if we have that credential. A hook cannot see an OAuth token, so it is guessed here. */
function credentialOf(
  { account }: UnguardedCall,
  facts: TranscriptFacts,
  own: Account,
): Account | undefined {
  const byToken = facts.credential === "login" && Deno.env.has("CLAUDE_CODE_OAUTH_TOKEN");
  if (account.id === own.id || byToken) return own;
  return storedLogin(account.id, account.name, account.configDir);
}

function keyOf({ pid, at, next }: UnguardedCall): string {
  return `${pid} ${at} ${next?.at}`;
}

function showsItsEnd({ failure, cost }: TranscriptFacts): boolean {
  return failure !== undefined || cost !== undefined;
}

/** Judges and records the unguarded calls of one command. */
export class UnguardedRecorder {
  readonly #settings: Settings;
  readonly #run: StoredRun;
  /** The records of those that have met a circuit. */
  readonly #stopped: (CallRecord & { ms: number })[] = [];
  /** The key of the circuit at which one was last told to wrap up. */
  #wrappedUpAt: string | undefined;
  /** Those whose transcript has been read since their process ended. */
  readonly #read = new Set<string>();
  /** Those that have a record. Their hook events stay until that record is saved. */
  readonly #recorded = new Set<string>();
  readonly #command: string[];
  /** What to change in the command, so that its calls can wait. */
  #advice: string | undefined;

  constructor(settings: Settings, run: StoredRun, command: string[]) {
    this.#command = command;
    this.#settings = settings;
    this.#run = run;
  }

  /** Records those that have ended while the command still runs, which it may do for ever. */
  async recordEnded(): Promise<void> {
    const settings = this.#settings;
    const ended = unguardedCalls(settings, this.#run.id).filter((event) =>
      !this.#read.has(keyOf(event)) && !isAlive(event.pid) &&
      !(event.call && isCallAlive(settings, event.call))
    ).map(({ pid }) => pid);
    if (ended.length === 0) return;
    // The events are read again, since a guarded call may have marked its own just before it ended.
    for (const call of unguardedCalls(settings, this.#run.id)) {
      if (!ended.includes(call.pid) || this.#recorded.has(keyOf(call))) continue;
      const facts = factsSince(call.mark, call.next?.offset);
      this.#read.add(keyOf(call));
      if (!facts || !(showsItsEnd(facts) || call.next)) continue;
      const record = await this.#record(call, facts);
      const circuit = storedCircuit(settings, record.circuit);
      // It counts as a refusal, so that a script which keeps calling into an outage is ended.
      if (circuit) this.#run.send({ type: "refused", blocker: blockerOf(circuit) });
    }
  }

  /** Records the rest once the command has ended. Gives those with no transcript, or no end yet. */
  async recordRest(): Promise<HookEvent[]> {
    const settings = this.#settings;
    const { id } = this.#run;
    const unread: HookEvent[] = [];
    for (const call of unguardedCalls(settings, id)) {
      if (this.#recorded.has(keyOf(call))) continue;
      const facts = factsSince(call.mark, call.next?.offset);
      if (facts && (showsItsEnd(facts) || !isAlive(call.pid))) await this.#record(call, facts);
      else unread.push(call);
    }
    if (hookEventsOf(settings, id).length > 0) {
      this.#run.store(() => forgetHookEvents(settings, id));
    }
    return unread;
  }

  async #record(call: UnguardedCall, facts: TranscriptFacts): Promise<CallRecord> {
    const settings = this.#settings;
    const run = this.#run;
    const job = run.read()?.job;
    const { mark, next, folder } = call;
    const ms = next?.at ?? statOf(mark.transcript)?.mtime?.getTime() ?? mark.at;
    const seconds = Math.max(0, Math.round((ms - mark.at) / 10) / 100);
    const checkpoint = checkpointAfter({ transcript: mark.transcript, folder, args: [] }, facts);
    const account = credentialOf(call, facts, await currentAccount());
    const verdict = judgeTranscript(facts, Math.min(now(), Math.ceil(call.at + seconds)));
    // Just after a limit, Claude still answers a short call and says nothing of the limit. That
    // success must not hide that the call before it was cut short.
    if (verdict.kind === "ok" && this.#followsWrapUp(account ?? call.account)) {
      Object.assign(verdict, wrappedUpAtLimit([]), { cause: "ran on what a usage limit had left" });
    }
    if (verdict.kind !== "ok") this.#advice ??= await adviceOnCommand(this.#command);
    // With no credential there can be no probe, so the error in the transcript is believed.
    const judged = await recordOutage(account ? settings : { ...settings, probeSeconds: 0 }, {
      job,
      jobRun: run.id,
      startedAt: call.at,
      seconds,
      verdict,
      facts,
      checkpoint,
      account: account ?? { ...call.account, env: {} },
      model: facts.ranOn ?? null,
      after: this.#stopped.findLast(({ ms }) => ms <= mark.at)?.circuit,
      spend: facts,
      cut: {
        job,
        steps: facts.steps,
        by_hand: checkpoint.by_hand,
        inWorktree: isInWorktree(checkpoint.conversation.folder),
        fate: "left",
        advice: this.#advice,
      },
    });
    const began_ms = call.call === undefined ? mark.at : undefined;
    const record = { ...judged.record, ms, began_ms, looked_done: verdict.wrappedUp || undefined };
    this.#recorded.add(keyOf(call));
    run.record(
      record,
      { type: "invocation", record },
      () => forgetHookEvents(settings, run.id, call),
    );
    noteReadings(settings, record.account, verdict.usage);
    if (record.circuit) this.#stopped.push(record);
    if (verdict.wrappedUp) this.#wrappedUpAt = record.circuit;
    return record;
  }

  #followsWrapUp({ id }: { id: string }): boolean {
    return storedCircuit(this.#settings, this.#wrappedUpAt)?.account === id;
  }
}
