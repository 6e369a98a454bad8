// Settles a call that has been judged, and writes it into history.

import { now } from "../base/clock.ts";
import { circuitStore } from "../circuit/file.ts";
import { type Circuit, keyOf, openCircuits } from "../circuit/state.ts";
import type { Account } from "../claude/account.ts";
import type { CallSpend } from "../claude/transcript.ts";
import type { TranscriptFacts } from "../claude/transcript_facts.ts";
import { familyOf } from "../claude/usage.ts";
import type { Verdict } from "../claude/verdict.ts";
import type { Settings } from "../config/settings.ts";
import { appendHistory, type CallRecord, type Conversation } from "../history/append.ts";
import { noteReadings } from "../quota/readings.ts";
import { noteOrSignal, type Report } from "./ledger.ts";
import type { Progress } from "./progress.ts";
import type { Request } from "./request.ts";
import { type CutShort, settle } from "./settle.ts";
import { canFallBack, type Ending } from "./waiting/next_leg.ts";

export interface Judged {
  account: Account;
  model: string | null;
  modelIsSure?: boolean;
  job?: string;
  run?: string;
  startedAt: number;
  seconds: number;
  /** Absent where we saw no process end. */
  exit?: number;
  verdict: Verdict;
  spend: CallSpend;
  facts?: TranscriptFacts;
  transcript?: string;
  conversation?: Conversation;
  /** What to say of it, should an outage have stopped it. */
  cutShort?: CutShort;
  resumable?: boolean;
  /** How far it came, if a later firing may take it up. */
  progress?: Progress;
  /** The key of a circuit that an earlier turn met, and that this began after. */
  after?: string;
  willRetry?: boolean;
}

function storedCircuit(settings: Settings, key: string | undefined): Circuit | undefined {
  const open = key ? openCircuits(circuitStore(settings).read(), now()) : [];
  return open.find((circuit) => keyOf(circuit) === key);
}

export async function recordCall(settings: Settings, call: Judged): Promise<Report> {
  const { account, model, job, run, verdict, facts, exit, seconds, conversation } = call;
  const { kind, circuit, loginIsJobs } = await settle(settings, {
    ...call,
    caller: { account: account.id, model },
    inJob: run !== undefined,
    ranOn: facts?.ranOn,
    // The model itself may have called on a skill that runs on another.
    modelIsSure: call.modelIsSure && new Set(facts?.models.map(familyOf)).size <= 1,
    after: storedCircuit(settings, call.after),
    code: exit ?? Number(verdict.kind !== "ok"),
  });
  const denied = [...new Set([...facts?.denied ?? [], ...verdict.denied])].sort();
  const record: CallRecord = {
    type: "call",
    at: now(),
    ...{ account: account.id, model: model ?? undefined, job, run, kind, exit, seconds },
    cost: call.spend.cost,
    tokens: call.spend.tokens,
    circuit: circuit && keyOf(circuit),
    conversation,
    models: facts?.models,
    credential: facts?.credential,
    turns: facts?.turns,
    denied: denied.length > 0 ? denied : undefined,
  };
  appendHistory(settings, record);
  await noteReadings(settings, account.id, verdict.usage);
  const { writeDenied, wrote } = facts ?? {};
  const billedTo = billingOf(facts?.credential, account);
  const said = {
    cause: kind === verdict.kind ? verdict.cause : undefined,
    warnings: verdict.warnings,
  };
  return {
    ...record,
    ...said,
    transcript: call.transcript,
    writeDenied,
    wrote,
    loginIsJobs,
    billedTo,
  };
}

/** Records a leg of a guarded call, tells its job, and says how it ended. */
export async function settleLeg(request: Request, judged: Judged): Promise<Ending> {
  const { settings, terms, id } = request;
  const report = await recordCall(settings, judged);
  noteOrSignal(terms, {
    type: "ended",
    call: id,
    report: { ...report, progress: judged.progress },
  });
  const { kind, circuit, loginIsJobs } = report;
  const stored = storedCircuit(settings, circuit);
  return {
    kind,
    circuit,
    stands: stored !== undefined,
    resumable: judged.resumable ?? false,
    fallsBack: Boolean(stored?.model) && canFallBack(settings, judged.model),
    loginIsJobs,
    secondsLeft: (terms.deadline ?? 0) - now(),
    longestRest: terms.retryDelay,
  };
}

/** The transcript knows best, since Claude may pass over a key that it finds. */
function billingOf(credential: string | undefined, { name }: Account): Report["billedTo"] {
  const source = credential ?? name;
  return /^(default )?login|^OAuth/.test(source) ? "login" : /key/.test(source) ? "key" : undefined;
}
