import { isOutboxEmpty } from "../../alert/outbox_file.ts";
import { readArguments } from "../../claude/arguments.ts";
import { admitAtOnce, isGuarded, readRequest, REFUSED, type Request } from "../../call/admit.ts";
import { runClaude, runRequest } from "../../call/run.ts";
import { warn } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import type { Exit } from "../../process/signals.ts";
import { type Plan, READ_ONLY, stateScope } from "../command.ts";
import { admitAfterProbes, concludeCall, flush } from "../engine.ts";

/** Admit, run, judge and record, tell. */
async function guardedCall(settings: Settings, request: Request): Promise<Exit | number> {
  const admission = admitAtOnce(settings, request);
  if (admission === "refused" && isOutboxEmpty(settings)) return REFUSED;
  let admitted = admission === "clear" ? request : undefined;
  if (admission === "unsettled") admitted = await admitAfterProbes(settings, request);
  const exit = admitted
    ? await concludeCall(settings, await runRequest(settings, admitted))
    : REFUSED;
  await flush(settings);
  return exit;
}

export function plan(args: string[], settings: Settings): Plan {
  for (const problem of settings.problems) warn(problem);
  const invocation = readArguments(args);
  if (!isGuarded(invocation)) {
    return { scope: READ_ONLY, run: () => runClaude(settings, args, "inherit") };
  }
  return {
    scope: stateScope(settings),
    run: async () => guardedCall(settings, await readRequest(args, invocation)),
  };
}
