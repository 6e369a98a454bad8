// Our side of the plugin's hook: notes a claude that has been given a prompt below a job.

import { now } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { currentAccount } from "../../claude/account.ts";
import { readHookInput, stoppingOutput } from "../../claude/plugin.ts";
import { CALL, OWN_CALL } from "../../config/variables.ts";
import { allowanceUnder } from "../allowance.ts";
import { note, noteOrSignal } from "../ledger.ts";
import { inheritedTerms } from "../terms.ts";

export async function noteConversation(pid: number): Promise<void> {
  const input = readHookInput(await new Response(Deno.stdin.readable).text());
  const terms = inheritedTerms();
  if (!input || !terms || Deno.env.get(OWN_CALL)) return;
  const { id, name, configDir } = await currentAccount();
  const call = Deno.env.get(CALL);
  const { obstacle } = allowanceUnder(terms);
  if (obstacle) {
    if (input.isOver) return;
    const report = { type: "call", at: now(), kind: "refused", account: id } as const;
    note(terms, { type: "ended", report: { ...report, heldBack: obstacle } });
    return print(stoppingOutput(`claude-quota-guard refused this call: ${obstacle.why}`));
  }
  const account = { id, name, configDir };
  const sighting = { mark: input.mark, folder: input.folder, account, at: now() };
  noteOrSignal(terms, { type: "sighted", call, pid, sighting });
}
