import { warn } from "../../base/output.ts";
import { guardedCall } from "../../call/call.ts";
import { isGuarded, readRequest } from "../../call/request.ts";
import { runClaude } from "../../call/run.ts";
import { readArguments } from "../../claude/arguments.ts";
import type { Settings } from "../../config/settings.ts";
import { repoMark } from "../../job/leftovers.ts";
import { ledgerPaths, type Plan, READ_ONLY, stateScope } from "../command.ts";

export function plan(args: string[], settings: Settings): Plan {
  for (const problem of settings.problems) warn(problem);
  if (!isGuarded(readArguments(args))) {
    return { scope: READ_ONLY, run: () => runClaude(settings, args, { output: "inherit" }) };
  }
  return {
    scope: stateScope(settings, ledgerPaths()),
    run: async () => guardedCall(await readRequest(settings, args, repoMark)),
  };
}
