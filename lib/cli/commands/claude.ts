import { dirname } from "../../base/files.ts";
import { warn } from "../../base/output.ts";
import { alertOfBackgroundCall } from "../../call/alerts.ts";
import { guardedCall } from "../../call/call.ts";
import { noteHookEvent } from "../../call/hook.ts";
import { runClaude } from "../../call/invoke.ts";
import { isGuarded } from "../../call/request.ts";
import { readArguments } from "../../claude/arguments.ts";
import type { Settings } from "../../config/settings.ts";
import { JOB } from "../../config/variables.ts";
import { runContext } from "../../run/context.ts";
import { type Plan, READ_ONLY, stateScope } from "../command.ts";

/** A call below a job uses that job's database, wherever its script has moved our state to. */
function underRun(settings: Settings): Settings {
  const { database = settings.paths.database } = runContext() ?? {};
  return { ...settings, paths: { ...settings.paths, database } };
}

export function plan(args: string[], given: Settings): Plan {
  for (const problem of given.problems) warn(problem);
  const [settings, line, job] = [underRun(given), readArguments(args), Deno.env.get(JOB)];
  const scope = stateScope(settings, [dirname(settings.paths.database)]);
  if (isGuarded(line)) return { scope, run: () => guardedCall(settings, args) };
  const isLost = line.background && job !== undefined;
  return {
    scope: isLost ? scope : READ_ONLY,
    run() {
      if (isLost) alertOfBackgroundCall(settings, job);
      return runClaude(settings, args, { output: "inherit" });
    },
  };
}

/** What the plugin's hook runs. It is no command for people. */
export function planHook([pid]: string[], given: Settings): Plan {
  const settings = underRun(given);
  return {
    scope: { writes: [dirname(settings.paths.database)], network: false },
    run: () => noteHookEvent(settings, Number(pid)).then(() => 0),
  };
}
