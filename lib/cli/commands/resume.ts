import { resumeCommand } from "../../job/alerts.ts";
import { holdQuestion, tickQuestion } from "../../job/tasks/ask.ts";
import { afterResume } from "../../job/ladder/policy.ts";
import { jobFiles } from "../../job/state.ts";
import { messageOf } from "../../base/errors.ts";
import { realPath, statOf } from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import { dirname } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import { count } from "../../base/text.ts";
import { type Plan, stateScope } from "../command.ts";
import { unknownJob } from "../known_jobs.ts";
import { operandsOf, parseOptions } from "../../base/options.ts";

export const help = `Example:
  claude-quota-guard resume nightly

Lets a held or failing job run at its next firing: clears its hold, its streak
and its back-off, and ticks the hold's entry in ASK.md.`;

export async function plan(args: string[], settings: Settings): Promise<Plan> {
  const [label] = operandsOf(parseOptions(args, {}), { least: 1, usage: "resume LABEL" });
  const { store } = await jobFiles(settings, label);
  if (!statOf(store.path)) throw unknownJob(settings, label);
  const { hold, streak, broken } = store.read();
  const askFolder = hold ? [dirname(realPath(hold.ask_file) ?? hold.ask_file)] : [];
  return {
    scope: { ...stateScope(settings, askFolder), network: false },
    async run() {
      const { saved } = await store.tryUpdate((job) => Object.assign(job, afterResume(job)));
      if (!saved) return 1;
      if (hold) {
        const question = holdQuestion(label, hold.reason, resumeCommand(label));
        await tickQuestion(settings, hold.ask_file, question)
          .catch((error) => warn(`Tick its entry in ${hold.ask_file}: ${messageOf(error)}`));
      }
      const was = hold
        ? `was held, because ${hold.reason}`
        : streak > 0
        ? `had failed ${count(streak, "time")} in a row`
        : broken
        ? "could not start"
        : "was neither held nor failing";
      print(`${label} ${was}. It runs at its next firing.`);
      return 0;
    },
  };
}
