// What the guard does when the plugin's hook reports that a claude below a run was given a prompt.

import { now } from "../base/clock.ts";
import { print } from "../base/output.ts";
import { callerOf, currentAccount } from "../claude/account.ts";
import { readHookInput, stoppingOutput } from "../claude/plugin.ts";
import type { Settings } from "../config/settings.ts";
import { CALL, OWN_CALL } from "../config/variables.ts";
import { database } from "../db/database.ts";
import { HOOK_EVENTS } from "../db/schema.ts";
import { spendingBlocker } from "../gate/budget.ts";
import { argumentsOf } from "../process/arguments_of.ts";
import { runContext } from "../run/context.ts";
import { StoredRun } from "../run/stored_run.ts";
import { signalLostFailure, waitBrieflyForDatabase } from "../run/unsaved.ts";
import { unguardedCost } from "./unguarded.ts";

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
    // If it keeps no transcript, nothing else shows which model's limit it may have met.
    const model = (await callerOf(await argumentsOf(pid))).model ?? undefined;
    const event = { run: run.id, call, pid, at: now(), mark, folder, account, model };
    run.store(() => HOOK_EVENTS.save(database(settings), event));
  }
  // A guarded call signals its job by itself if its failure cannot be stored.
  if (run.isSaved || call !== undefined) return;
  if (!await waitBrieflyForDatabase(settings, run)) signalLostFailure(context);
}
