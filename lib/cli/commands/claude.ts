import { flush } from "../../alert/outbox.ts";
import { readArguments } from "../../claude/arguments.ts";
import { guardedCall, isGuarded, runClaude } from "../../guard/call.ts";
import { warn } from "../../system/output.ts";
import type { Settings } from "../../system/settings.ts";
import { type Plan, READ_ONLY, stateScope } from "../command.ts";

export function plan(args: string[], settings: Settings): Plan {
  for (const problem of settings.problems) warn(problem);
  if (!isGuarded(readArguments(args))) {
    return { scope: READ_ONLY, run: () => runClaude(settings, args, "inherit") };
  }
  return {
    scope: stateScope(settings),
    async run() {
      const exit = await guardedCall(settings, args);
      await flush(settings);
      return exit;
    },
  };
}
