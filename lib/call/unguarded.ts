// The claudes below a run that went around the shim. The plugin's hook notes each, and the run
// judges them by their transcripts alone.

import { raiseOnce } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { statOf } from "../base/files.ts";
import { print } from "../base/output.ts";
import { type Account, currentAccount, storedLogin } from "../claude/account.ts";
import { readHookInput, stoppingOutput } from "../claude/plugin.ts";
import { spendSince } from "../claude/transcript.ts";
import { factsSince, type TranscriptFacts } from "../claude/transcript_facts.ts";
import { judgeTranscript } from "../claude/verdict.ts";
import { wrappedUpAtLimit } from "../claude/wrap_up.ts";
import type { Settings } from "../config/settings.ts";
import { CALL, OWN_CALL } from "../config/variables.ts";
import { database } from "../db/database.ts";
import { forgetHookEvents, hookEventsOf, isCallAlive } from "../db/runs.ts";
import { type CallRecord, HOOK_EVENTS, type HookEvent, jobKey } from "../db/schema.ts";
import { spendingBlocker } from "../gate/budget.ts";
import { blockerOf } from "../gate/gate.ts";
import { isAlive } from "../process/reaper.ts";
import { noteReadings } from "../quota/readings.ts";
import { runContext } from "../run/context.ts";
import { StoredRun } from "../run/stored_run.ts";
import { signalLostFailure, waitBrieflyForDatabase } from "../run/unsaved.ts";
import { adviceOnCommand } from "./around_shim.ts";
import { recordOutage, storedCircuit } from "./record.ts";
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

/** Our side of the plugin's hook. It stops a claude that the run may not call any more. */
export async function noteHookEvent(settings: Settings, pid: number): Promise<void> {
  const input = readHookInput(await new Response(Deno.stdin.readable).text());
  const context = runContext();
  if (!input || !context || Deno.env.get(OWN_CALL)) return;
  const { id, name, configDir } = await currentAccount();
  const call = Deno.env.get(CALL);
  if (context.run === undefined) {
    // A job of the first release has no row, and so cannot learn how this call ends.
    if (call === undefined) signalLostFailure(context);
    return;
  }
  const run = new StoredRun(settings, context.run);
  const stored = run.read();
  if (stored && !stored.live) return;
  const blocker = stored && spendingBlocker(stored, context, unguardedCost(settings, run.id));
  if (blocker) {
    if (input.isOver) return;
    const whose = { account: id, job: stored.job, run: run.id };
    const record = { type: "call", at: now(), kind: "refused", ...whose, blocker } as const;
    run.record(record, { type: "refused", blocker });
    print(stoppingOutput(`claude-quota-guard refused this call: ${blocker.why}`));
  } else {
    const { mark, folder } = input;
    const account = { id, name, configDir };
    const event = { run: run.id, call, pid, at: now(), mark, folder, account };
    run.store(() => HOOK_EVENTS.save(database(settings), event));
  }
  // A guarded call tells its job by itself how it has ended.
  if (run.isSaved || call !== undefined) return;
  if (!await waitBrieflyForDatabase(settings, run)) signalLostFailure(context);
}

/** Its account, if we hold that credential. Claude keeps an OAuth token from its hooks. */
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
  readonly #stopped: CallRecord[] = [];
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

  /** For a command that goes on, and may for ever. */
  async recordEnded(): Promise<void> {
    const settings = this.#settings;
    // A guarded call claims its own event before it ends, so the events are read again.
    const ended = unguardedCalls(settings, this.#run.id).filter((event) =>
      !this.#read.has(keyOf(event)) && !isAlive(event.pid) &&
      !(event.call && isCallAlive(settings, event.call))
    ).map(({ pid }) => pid);
    if (ended.length === 0) return;
    for (const call of unguardedCalls(settings, this.#run.id)) {
      if (!ended.includes(call.pid) || this.#recorded.has(keyOf(call))) continue;
      const facts = factsSince(call.mark, call.next?.offset);
      this.#read.add(keyOf(call));
      if (!facts || !(showsItsEnd(facts) || call.next)) continue;
      const circuit = storedCircuit(settings, (await this.#record(call, facts)).circuit);
      // It cannot wait, and a loop spins on it as on a refusal.
      if (circuit) this.#run.send({ type: "refused", blocker: blockerOf(circuit) });
    }
  }

  /** Gives those whose end it cannot read. One that is still running in the background is such. */
  async recordRest(): Promise<HookEvent[]> {
    const [settings, { id }] = [this.#settings, this.#run];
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
    const [settings, run] = [this.#settings, this.#run];
    const [{ mark, next, folder }, job] = [call, run.read()?.job];
    const ms = next?.at ?? statOf(mark.transcript)?.mtime?.getTime() ?? mark.at;
    const seconds = Math.max(0, Math.round((ms - mark.at) / 10) / 100);
    const checkpoint = checkpointAfter({ transcript: mark.transcript, folder, args: [] }, facts);
    const account = credentialOf(call, facts, await currentAccount());
    const verdict = judgeTranscript(facts, Math.min(now(), Math.ceil(call.at + seconds)));
    // The allowance answers a short call with no note, which must not make up for the cut one.
    if (verdict.kind === "ok" && this.#followsWrapUp(account ?? call.account)) {
      Object.assign(verdict, wrappedUpAtLimit([]), { cause: "ran on what a usage limit had left" });
    }
    if (verdict.kind !== "ok") this.#advice ??= await adviceOnCommand(this.#command);
    // With no credential to probe with, the API's own word has to do.
    const judged = await recordOutage(account ? settings : { ...settings, probeSeconds: 0 }, {
      ...{ job, jobRun: run.id, startedAt: call.at, seconds, verdict, facts, checkpoint },
      account: account ?? { ...call.account, env: {} },
      model: facts.ranOn ?? null,
      after: this.#stopped.findLast(({ ms }) => ms! <= mark.at)?.circuit,
      spend: facts,
      cut: {
        job,
        steps: facts.steps,
        by_hand: checkpoint.by_hand,
        fate: "left",
        advice: this.#advice,
      },
    });
    const record = { ...judged.record, ms };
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

/** `claude --bg` exits at once, and its conversation goes on where we cannot see it. */
export function alertOfBackgroundCall(settings: Settings, job: string): void {
  raiseOnce(settings, jobKey(job, "background"), {
    headline: `${job} runs Claude in the background, where the guard cannot see it`,
    needsYou: true,
    title: `job ${job} calls claude --bg, which the guard CANNOT FOLLOW`,
    lines: [
      "Its runs count as ok, and its tasks as done, whatever becomes of that conversation. " +
      "This is told once.",
      "Next: use claude -p in its place.",
    ],
  });
}
