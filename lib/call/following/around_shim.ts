// Judges and settles, by their transcripts alone, the calls of a run that did not pass through us.

import { now } from "../../base/clock.ts";
import { statOf } from "../../base/files.ts";
import { type Account, currentAccount, storedLogin } from "../../claude/account.ts";
import { factsSince, type TranscriptFacts } from "../../claude/transcript_facts.ts";
import { judgeTranscript } from "../../claude/verdict.ts";
import type { Settings } from "../../config/settings.ts";
import { isAlive } from "../../process/reaper.ts";
import { commandToContinue, conversationIn } from "../conversation_words.ts";
import type { Entry } from "../ledger.ts";
import { recordCall } from "../report.ts";
import { type Stray, straysIn } from "./sightings.ts";

/** Its account, if we hold that credential. Claude keeps an OAuth token from its hooks. */
function credentialOf(
  { account }: Stray,
  facts: TranscriptFacts,
  own: Account,
): Account | undefined {
  const byToken = facts.credential === "login" && Deno.env.has("CLAUDE_CODE_OAUTH_TOKEN");
  if (account.id === own.id || byToken) return own;
  return storedLogin(account.id, account.name, account.configDir);
}

/** Gives an `ended` entry for each. One that is still running in the background is left alone. */
export async function settleStrays(
  settings: Settings,
  entries: Entry[],
  whose: { job: string; run: string },
): Promise<Entry[]> {
  const ended: (Entry & { type: "ended" })[] = [];
  for (const stray of straysIn(entries)) {
    const { mark, next, pid, folder } = stray;
    const facts = factsSince(mark, next?.offset);
    if (!facts || (!facts.failure && isAlive(pid) && facts.cost === undefined)) continue;
    const ms = next?.at ?? statOf(mark.transcript)?.mtime?.getTime() ?? mark.at;
    const seconds = Math.max(0, Math.round((ms - mark.at) / 10) / 100);
    const conversation = conversationIn(mark.transcript, folder, facts);
    const command = commandToContinue(conversation, [], facts.grants);
    const account = credentialOf(stray, facts, await currentAccount());
    // With no credential to probe with, the API's own word has to do.
    const report = await recordCall(account ? settings : { ...settings, probeSeconds: 0 }, {
      ...whose,
      account: account ?? { ...stray.account, env: {} },
      model: facts.ranOn ?? null,
      startedAt: stray.at,
      after: ended.findLast((other) => other.ms <= mark.at && other.report.circuit)?.report.circuit,
      seconds,
      verdict: judgeTranscript(facts, Math.min(now(), Math.ceil(stray.at + seconds))),
      facts,
      spend: facts,
      transcript: mark.transcript,
      conversation,
      cutShort: { job: whose.job, steps: facts.steps, command, continues: false },
    });
    ended.push({ type: "ended", pid, ms, report });
  }
  return ended;
}
