import { localTime, now, requireDuration } from "../../base/clock.ts";
import { UsageError } from "../../base/errors.ts";
import { print } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { pauseJob } from "../../job/control.ts";
import { commandFor } from "../../run/alerts.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";
import { knownJob } from "../known_jobs.ts";

export const definition = {
  name: "pause",
  summary: "Skip a job's firings, with no alert",
  operands: "<LABEL>",
  options: [{ name: "for", kind: "value", example: "2d", help: "End the pause after this long" }],
} as const satisfies CommandDefinition;

export const help = `Examples:
  claude-quota-guard pause digest
  claude-quota-guard pause digest --for 2d

Skips a job's firings, with no alert, until you run "resume". Its scheduler
entry stays as it is, and a run that is under way goes on.`;

function secondsIn(text: string): number {
  const seconds = Math.ceil(requireDuration("--for", text));
  if (seconds > 0) return seconds;
  throw new UsageError(`Cannot read --for "${text}": use a duration above zero, such as 2d`);
}

export async function plan(
  { options, operands: [label] }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const until = options.for ? now() + secondsIn(options.for) : undefined;
  const { current } = await knownJob(settings, label);
  return {
    scope: { ...stateScope(settings), network: false },
    run() {
      const saved = pauseJob(settings, label, until);
      if (!saved) throw new Error(`${label} is not paused, since its state could not be saved`);
      const resume = commandFor("resume", label);
      print(
        until
          ? `${label} is paused until ${localTime(until)}. To end that sooner, run: ${resume}`
          : `${label} is paused until you run: ${resume}`,
      );
      if (current?.began_at !== undefined) {
        print(`The run that is under way goes on. To end it, run: ${commandFor("stop", label)}`);
      }
      return 0;
    },
  };
}
