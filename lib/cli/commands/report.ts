import { sendNow } from "../../alert/outbox.ts";
import { failuresOf, wasDelivered } from "../../alert/send.ts";
import { now, requireDuration } from "../../base/clock.ts";
import { UsageError } from "../../base/errors.ts";
import { dirname, realPath, replaceFile, shortPath, statOf, userPath } from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { messageFor } from "../../report/message.ts";
import { pageOf } from "../../report/page.tsx";
import { readPeriod } from "../../report/report.ts";
import { toReplace } from "../../schedule/change.ts";
import {
  type CommandDefinition,
  fromDatabase,
  type Input,
  type Plan,
  stateScope,
  viewScope,
} from "../command.ts";
import { reportLines } from "../views/report_view.ts";

export const definition = {
  name: "report",
  summary: "What needs you, what your jobs did and what it cost",
  options: [
    { name: "since", kind: "value", example: "24h", help: "How far back to go" },
    { name: "json", kind: "flag", help: "Print {since, needs_you, jobs, outages}" },
    { name: "html", kind: "path", example: "FILE", help: "Write it as one page, with a timeline" },
    { name: "send", kind: "flag", help: "Send it through the alert channels" },
  ],
} as const satisfies CommandDefinition;

export const help = `Examples:
  claude-quota-guard report
  claude-quota-guard report --since 7d --html week.html
Shows what needs you, then each job's runs, cost, commits and last words, then
the outages and whether the week's quota will last. To be sent one every day,
run: claude-quota-guard install --report-at 08:00`;

function writingPage(settings: Settings, since: number, given: string): Plan {
  const path = realPath(userPath(given)) ?? userPath(given);
  // The page takes the file's place, which must not happen to a device or a folder.
  if (statOf(path)?.isFile === false || !statOf(dirname(path))?.isDirectory) {
    throw new UsageError(`Cannot write --html "${given}": name a file in a folder that exists`);
  }
  return {
    scope: { writes: [...viewScope(settings).writes, ...toReplace(path)], network: false },
    async run() {
      replaceFile(path, pageOf(await readPeriod(settings, since)));
      print(`Wrote ${shortPath(path)}`);
      return 0;
    },
  };
}

async function sending(settings: Settings, since: number): Promise<number> {
  const { report } = await readPeriod(settings, since);
  const deliveries = await sendNow(settings, messageFor(report));
  if (wasDelivered(deliveries)) return print("The report was sent."), 0;
  const why = failuresOf(deliveries) ||
    "no alert channel is set up. Run: claude-quota-guard install --webhook URL";
  return warn(`The report was not sent: ${why}`), 1;
}

function planForm({ options }: Input<typeof definition>, settings: Settings): Plan {
  const since = now() - Math.max(1, Math.ceil(requireDuration("--since", options.since ?? "24h")));
  if (["json", "html", "send"].filter((form) => form in options).length > 1) {
    throw new UsageError("Use only one of --json, --html and --send");
  }
  if (options.html !== undefined) return writingPage(settings, since, options.html);
  if ("send" in options) {
    return {
      scope: stateScope(settings),
      run: () => sending(settings, since),
    };
  }
  return {
    scope: viewScope(settings),
    async run() {
      const { report } = await readPeriod(settings, since);
      print("json" in options ? JSON.stringify(report) : reportLines(report).join("\n"));
      return 0;
    },
  };
}

export function plan(input: Input<typeof definition>, settings: Settings): Plan {
  const { scope, run } = planForm(input, settings);
  return { scope, run: () => fromDatabase(settings, run) };
}
