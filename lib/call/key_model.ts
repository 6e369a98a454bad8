// The model of a call that names none, on the overflow key. Claude's default for a key may be
// another than its default for the plan, and cost twice as much.

import { newsOf, runProbe } from "../circuit/probe.ts";
import type { TranscriptFacts } from "../claude/transcript_facts.ts";
import { reading } from "../db/database.ts";
import { CALLS } from "../db/schema.ts";
import type { Call } from "./request.ts";

export interface KeyModel {
  /** Undefined if nothing shows it. */
  name: string | undefined;
  /** Whether an agent or a skill may choose another, which --model could overrule. */
  isOnlyDefault: boolean;
}

/** What the job's latest call on the plan ran on, of those that named no model. */
function modelOfLastCall({ settings, account, job = "" }: Call): string | undefined {
  const clause = `type = 'call' AND job = ? AND account = ? AND more ->> 'model' IS NULL
    AND more ->> 'paid' IS NULL AND more ->> '$.models[0]' IS NOT NULL ORDER BY rowid DESC LIMIT 1`;
  const [last] = CALLS.where(reading(settings), clause, job, account.id);
  return last?.models?.[0];
}

/** Claude names its model as it starts, even if the limit then refuses its request. */
async function modelOfProbe({ settings, account }: Call): Promise<string | undefined> {
  if (settings.probeSeconds === 0) return undefined;
  const { probe } = await runProbe(settings, {
    topic: `${account.id}/default-model`,
    account,
    wait: true,
    models: () => [null],
    eventsFor: (found) => newsOf(account, found),
  });
  return probe?.verdict?.startedOn;
}

/** Claude takes a conversation up on a model that has answered in it, but not on a skill's. */
function modelOfConversation({ models, ranOn, grants }: TranscriptFacts): string | undefined {
  const lasting = models.filter((model) => model !== grants?.model);
  return lasting.find((model) => model === ranOn) ?? lasting.at(0);
}

/** What the plan would run the call on. `earlier` is the conversation that it takes up. */
export async function modelOnPlan(call: Call, earlier?: TranscriptFacts): Promise<KeyModel> {
  const kept = earlier && modelOfConversation(earlier);
  if (kept) return { name: kept, isOnlyDefault: false };
  // The last call is the weaker sign, since its own agent or skill may have chosen its model.
  const name = await modelOfProbe(call) ?? modelOfLastCall(call);
  return { name, isOnlyDefault: !call.modelIsSure };
}
