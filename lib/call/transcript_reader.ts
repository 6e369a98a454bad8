// Ties one invocation of a guarded call to its transcript, and reads what it adds there.

import { now } from "../base/clock.ts";
import { statOf, workingFolder } from "../base/files.ts";
import { redact } from "../base/redact.ts";
import { commandToContinue, conversationIn, withFlag } from "../claude/continuation.ts";
import { here, userFolder } from "../claude/surroundings.ts";
import {
  type CallSpend,
  exactCost,
  findTranscript,
  type Mark,
  markEnd,
  startOf,
} from "../claude/transcript.ts";
import {
  factsSince,
  isCutQuietly,
  joinGrants,
  type TranscriptFacts,
} from "../claude/transcript_facts.ts";
import type { Verdict } from "../claude/verdict.ts";
import { CALL, CONTEXT } from "../config/variables.ts";
import { hookEventsOf } from "../db/runs.ts";
import type { Checkpoint } from "../db/schema.ts";
import type { Environment } from "../process/inherited.ts";
import type { Call } from "./request.ts";
import { makeStandIns } from "./stand_ins.ts";

/** Enough of a transcript's end to hold its last few rows. */
const TAIL_BYTES = 256 * 1024;

/** How far a conversation has come, with `facts` added to where it was `before`. */
export function checkpointAfter(
  { transcript, folder, args }: { transcript: string; folder: string; args: string[] },
  facts: TranscriptFacts,
  before?: Checkpoint,
): Checkpoint {
  const conversation = conversationIn(transcript, before?.conversation.folder ?? folder, {
    steps: (before?.conversation.steps ?? 0) + facts.steps,
    lastStep: facts.lastStep ?? before?.conversation.last_step,
  });
  const grants = facts.grants ? joinGrants(before?.grants, facts.grants) : before?.grants;
  return {
    conversation,
    transcript,
    grants,
    at: now(),
    goal: facts.goal ?? before?.goal,
    size: statOf(transcript)?.size ?? 0,
    turns: (before?.turns ?? 0) + facts.turns,
    cost: (before?.cost ?? 0) + (facts.cost ?? 0),
    denied: [...new Set([...before?.denied ?? [], ...facts.denied])],
    write_denied: before?.write_denied || facts.writeDenied,
    wrote: before?.wrote || facts.wrote,
    may_have_written: before?.may_have_written || facts.mayHaveWritten,
    connector: before?.connector ?? facts.connector,
    by_hand: redact(commandToContinue(conversation, args, grants)),
  };
}

export class TranscriptReader {
  /** Absent until a transcript has been read. */
  checkpoint: Checkpoint | undefined;
  /** What to add to claude's environment. */
  readonly env: Environment = {};
  readonly #call: Call;
  readonly #folder = workingFolder();
  /** Where the unread part starts. */
  #mark: Mark | undefined;
  /** Claude's running totals, as far as they have been recorded. */
  #counted = { cost: 0, tokens: 0 };

  private constructor(call: Call, checkpoint: Checkpoint | undefined) {
    this.#call = call;
    this.checkpoint = checkpoint;
  }

  /** Notes where the transcript ends now, and has the plugin loaded if nothing else can find it. */
  static async start(call: Call, checkpoint?: Checkpoint): Promise<TranscriptReader> {
    const reader = new TranscriptReader(call, checkpoint);
    const { settings, id, followed, unnamed, conversationId, context } = call;
    if (!followed) return reader;
    const known = checkpoint?.transcript ?? reader.#find(conversationId);
    if (known) reader.#startAt(markEnd(known));
    reader.env[CALL] = id;
    if (known || conversationId || unnamed || context.pid) return reader;
    // Only the plugin can say what --continue has chosen, and outside a job nobody has loaded it.
    const { plugin } = await makeStandIns(settings);
    Object.assign(reader.env, plugin, { [CONTEXT]: JSON.stringify(context) });
    return reader;
  }

  /** The arguments that name its conversation, if that is for us to choose. */
  naming(args: string[]): string[] {
    const { id, followed, unnamed } = this.#call;
    return followed && unnamed && !this.checkpoint ? withFlag(args, "--session-id", id) : args;
  }

  size(): number {
    const mark = this.#mark ?? this.#discover();
    if (!mark) return 0;
    return statOf(mark.transcript)?.size ?? 0;
  }

  /** The facts in the transcript's last rows, while claude is still running. */
  lastFacts(): TranscriptFacts | undefined {
    const mark = this.#mark ?? this.#discover();
    return mark && factsSince({ ...mark, offset: Math.max(mark.offset, this.size() - TAIL_BYTES) });
  }

  /** Whether the answer that claude is printing comes of work that was cut short. */
  isCutQuietly(): boolean {
    const mark = this.#mark ?? this.#discover();
    const facts = mark && factsSince(mark);
    return facts !== undefined && isCutQuietly(facts);
  }

  /** How many of its agents are in a request or a tool, or between the two. */
  agentsAtWork(): number {
    const mark = this.#mark ?? this.#discover();
    if (!mark) return 0;
    return factsSince(mark)?.agentsAtWork ?? 0;
  }

  /** The facts that are new since the last reading. */
  read(): TranscriptFacts | undefined {
    const mark = this.#mark ?? this.#discover();
    const facts = mark && factsSince({ ...mark, ...this.#counted });
    if (!mark || !facts) return undefined;
    const { transcript } = mark;
    this.#mark = markEnd(transcript);
    const where = { transcript, folder: this.#folder, args: this.#call.args };
    this.checkpoint = checkpointAfter(where, facts, this.checkpoint);
    return facts;
  }

  /** What has been spent since the last count. The CLI's totals run on over turns and resumes. */
  count(facts: CallSpend | undefined, { costUsd, tokens }: Verdict): CallSpend {
    const counted = this.#counted;
    function rise(total: number | null, before: number): number | undefined {
      if (total === null) return undefined;
      // A total that has fallen has started again from zero.
      return exactCost(total >= before ? total - before : total);
    }
    const spend = {
      cost: facts?.cost ?? rise(costUsd, counted.cost),
      tokens: facts?.tokens ?? rise(tokens, counted.tokens),
    };
    // Where the transcript has no totals, the output's must count towards the cap.
    if (this.checkpoint && facts?.cost === undefined) this.checkpoint.cost += spend.cost ?? 0;
    counted.cost += spend.cost ?? 0;
    counted.tokens += spend.tokens ?? 0;
    return spend;
  }

  #find(id: string | undefined): string | undefined {
    return id && /^[\w-]+$/.test(id)
      ? findTranscript(userFolder(here()), this.#folder, id)
      : undefined;
  }

  #startAt(mark: Mark): Mark {
    this.#counted = { cost: mark.cost, tokens: mark.tokens };
    this.#mark = mark;
    return mark;
  }

  #discover(): Mark | undefined {
    const { settings, id, followed, unnamed, conversationId, run } = this.#call;
    if (!followed) return undefined;
    const named = this.#find(unnamed ? id : conversationId);
    if (named) return this.#startAt(startOf(named));
    if (unnamed) return undefined;
    // The first hook event with this call's id is its own. Later ones are of claudes that it starts.
    const own = run && hookEventsOf(settings, run.id).find(({ call }) => call === id);
    return own && this.#startAt(own.mark);
  }
}
