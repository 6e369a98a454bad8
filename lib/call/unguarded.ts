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
import type { Settings } from "../config/settings.ts";
import { CALL, OWN_CALL } from "../config/variables.ts";
import { database } from "../db/database.ts";
import { forgetHookEvents, hookEventsOf } from "../db/runs.ts";
import { type CallRecord, HOOK_EVENTS, type HookEvent, jobKey } from "../db/schema.ts";
import { spendingBlocker } from "../gate/budget.ts";
import { isAlive } from "../process/reaper.ts";
import { noteReadings } from "../quota/readings.ts";
import { runContext, signalUnrecorded } from "../run/context.ts";
import { StoredRun } from "../run/stored_run.ts";
import { recordOutage } from "./record.ts";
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
  const run = new StoredRun(settings, context.run ?? "");
  const stored = run.read();
  // Its run cannot learn of this call from the database, as when it is one of format 1.
  if (!stored) return void (Deno.env.has(CALL) || signalUnrecorded(context));
  if (!stored.live) return;
  const blocker = spendingBlocker(stored, context, unguardedCost(settings, run.id));
  if (blocker) {
    if (input.isOver) return;
    const whose = { account: id, job: stored.job, run: run.id };
    const record = { type: "call", at: now(), kind: "refused", ...whose, blocker } as const;
    run.record(record, { type: "refused", blocker });
    return print(stoppingOutput(`claude-quota-guard refused this call: ${blocker.why}`));
  }
  const { mark, folder } = input;
  const event = { run: run.id, call: Deno.env.get(CALL), pid, at: now(), mark, folder };
  const db = database(settings);

  const { saved } = db.write(() =>
    HOOK_EVENTS.save(db, { ...event, account: { id, name, configDir } })
  );
  if (!saved) signalUnrecorded(context);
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

/** Judges and records each. One that is still running in the background is left alone. */
export async function recordUnguarded(
  settings: Settings,
  run: StoredRun,
  job: string,
): Promise<{ unread: boolean }> {
  const [calls, records] = [unguardedCalls(settings, run.id), [] as CallRecord[]];
  for (const call of calls) {
    const { mark, next, pid, folder } = call;
    const facts = factsSince(mark, next?.offset);
    if (!facts || (!facts.failure && isAlive(pid) && facts.cost === undefined)) continue;
    const ms = next?.at ?? statOf(mark.transcript)?.mtime?.getTime() ?? mark.at;
    const seconds = Math.max(0, Math.round((ms - mark.at) / 10) / 100);
    const checkpoint = checkpointAfter({ transcript: mark.transcript, folder, args: [] }, facts);
    const account = credentialOf(call, facts, await currentAccount());
    const verdict = judgeTranscript(facts, Math.min(now(), Math.ceil(call.at + seconds)));
    // With no credential to probe with, the API's own word has to do.
    const judged = await recordOutage(account ? settings : { ...settings, probeSeconds: 0 }, {
      ...{ job, jobRun: run.id, startedAt: call.at, seconds, verdict, facts, checkpoint },
      account: account ?? { ...call.account, env: {} },
      model: facts.ranOn ?? null,
      after: records.findLast(({ ms, circuit }) => ms! <= mark.at && circuit)?.circuit,
      spend: facts,
      cut: { job, steps: facts.steps, by_hand: checkpoint.by_hand, fate: "left" },
    });
    const record = { ...judged.record, ms };
    run.record(record, { type: "invocation", record });
    noteReadings(settings, record.account, verdict.usage);
    records.push(record);
  }
  if (hookEventsOf(settings, run.id).length > 0) forgetHookEvents(settings, run.id);
  return { unread: calls.length > records.length };
}

/** `claude --bg` exits at once, and its conversation goes on where we cannot see it. */
export function alertOfBackgroundCall(settings: Settings, job: string): void {
  raiseOnce(settings, jobKey(job, "background"), {
    headline: `${job} runs Claude in the background, where the guard cannot see it`,
    needsYou: true,
    title: `job ${job} calls claude --bg, which the guard CANNOT FOLLOW`,
    lines: [
      "Its runs count as ok whatever becomes of that conversation. This is told once.",
      "Next: use claude -p in its place.",
    ],
  });
}
