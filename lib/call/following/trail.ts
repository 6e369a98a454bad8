// Ties one leg of a guarded call to its transcript, and reads what it adds there.

import { now } from "../../base/clock.ts";
import { discard, workingFolder } from "../../base/files.ts";
import { withFlag } from "../../claude/continuation.ts";
import { here, userFolder } from "../../claude/surroundings.ts";
import {
  type CallSpend,
  exactCost,
  findTranscript,
  type Mark,
  markEnd,
  startOf,
} from "../../claude/transcript.ts";
import { factsSince, joinGrants, type TranscriptFacts } from "../../claude/transcript_facts.ts";
import type { Verdict } from "../../claude/verdict.ts";
import { CALL, TERMS } from "../../config/variables.ts";
import type { Environment } from "../../process/inherited.ts";
import { conversationIn } from "../conversation_words.ts";
import { entriesOf, openLedger, readLedger } from "../ledger.ts";
import type { Progress } from "../progress.ts";
import type { Request } from "../request.ts";
import { makeStandIns } from "./stand_ins.ts";

export class Trail {
  /** Absent until a transcript has been read. */
  progress: Progress | undefined;
  /** What to add to claude's environment. */
  readonly env: Environment = {};
  readonly #request: Request;
  readonly #folder = workingFolder();
  #ownLedger: string | undefined;
  /** Where the unread part starts. */
  #mark: Mark | undefined;
  /** Claude's running totals, as far as they have been recorded. */
  #counted = { cost: 0, tokens: 0 };

  constructor(request: Request, progress: Progress | undefined) {
    this.#request = request;
    this.progress = progress;
  }

  /** The arguments that name its conversation, if that is for us to choose. */
  naming(args: string[]): string[] {
    const { id, followed, unnamed } = this.#request;
    return followed && unnamed && !this.progress ? withFlag(args, "--session-id", id) : args;
  }

  /** Notes where the transcript ends now, and has the plugin loaded if nothing else can find it. */
  async lay(): Promise<void> {
    const { settings, id, followed, unnamed, conversationId, terms } = this.#request;
    if (!followed) return;
    const known = this.progress?.transcript ?? this.#find(conversationId);
    if (known) this.#startAt(markEnd(known));
    this.env[CALL] = id;
    if (known || conversationId || unnamed || terms.pid) return;
    // Only the plugin can say what --continue has chosen, and outside a job nobody has loaded it.
    this.#ownLedger = openLedger(settings, id);
    const { plugin } = await makeStandIns(settings);
    Object.assign(this.env, plugin, { [TERMS]: JSON.stringify({ ledger: this.#ownLedger }) });
  }

  /** The facts that are new since the last reading. */
  read(): TranscriptFacts | undefined {
    const mark = this.#mark ?? this.#discover();
    const facts = mark && factsSince({ ...mark, ...this.#counted });
    if (!mark || !facts) return undefined;
    const { transcript } = mark;
    const { turns = 0, cost = 0, conversation, grants } = this.progress ?? {};
    this.#mark = markEnd(transcript);
    this.progress = {
      conversation: conversationIn(transcript, conversation?.folder ?? this.#folder, {
        steps: (conversation?.steps ?? 0) + facts.steps,
        lastStep: facts.lastStep ?? conversation?.last_step,
      }),
      transcript,
      turns: turns + facts.turns,
      cost: cost + (facts.cost ?? 0),
      grants: facts.grants ? joinGrants(grants, facts.grants) : grants,
      at: now(),
    };
    return facts;
  }

  /** What has been spent since the last count. The CLI's totals run on over turns and resumes. */
  count(facts: CallSpend | undefined, { costUsd, tokens }: Verdict): CallSpend {
    const counted = this.#counted;
    const rise = (total: number | null, before: number): number | undefined =>
      total === null ? undefined : exactCost(total >= before ? total - before : total);
    const spend = {
      cost: facts?.cost ?? rise(costUsd, counted.cost),
      tokens: facts?.tokens ?? rise(tokens, counted.tokens),
    };
    // Where the transcript has no totals, the output's must count towards the cap.
    if (this.progress && facts?.cost === undefined) this.progress.cost += spend.cost ?? 0;
    counted.cost += spend.cost ?? 0;
    counted.tokens += spend.tokens ?? 0;
    return spend;
  }

  [Symbol.dispose](): void {
    if (this.#ownLedger) discard(this.#ownLedger);
  }

  #find(id: string | undefined): string | undefined {
    return id && /^[\w-]+$/.test(id)
      ? findTranscript(userFolder(here()), this.#folder, id)
      : undefined;
  }

  #startAt(mark: Mark): Mark {
    this.#counted = { cost: mark.cost, tokens: mark.tokens };
    return this.#mark = mark;
  }

  #discover(): Mark | undefined {
    const { id, followed, unnamed, conversationId, terms } = this.#request;
    if (!followed) return undefined;
    const named = this.#find(unnamed ? id : conversationId);
    if (named || unnamed) return named ? startOf(named) : undefined;
    // Any claude that its tools start is sighted later.
    const own = entriesOf(readLedger(this.#ownLedger ?? terms.ledger), "sighted")
      .find(({ call }) => call === id);
    return own && this.#startAt(own.sighting.mark);
  }
}

/** `progress` is that of the conversation that the leg continues. */
export async function layTrail(request: Request, progress?: Progress): Promise<Trail> {
  const trail = new Trail(request, progress);
  await trail.lay();
  return trail;
}
