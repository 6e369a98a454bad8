// The model of a call that names none, on the overflow key. Claude's default for a key may be
// another than its default for the plan, and cost twice as much.

import { newsOf, runProbe } from "../circuit/probe.ts";
import { reading } from "../db/database.ts";
import { CALLS } from "../db/schema.ts";
import type { Call } from "./request.ts";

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

/** Undefined if nothing shows it. */
export async function plansDefaultModel(call: Call): Promise<string | undefined> {
  return modelOfLastCall(call) ?? await modelOfProbe(call);
}
