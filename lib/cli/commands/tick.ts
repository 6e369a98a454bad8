import type { Settings } from "../../config/settings.ts";
import { sendDailyReport } from "../../report/message.ts";
import { filesForReplies } from "../../tick/replies.ts";
import { tick } from "../../tick/watchdog.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";

export const definition = {
  name: "tick",
  summary: "The watchdog, which runs every five minutes",
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard tick

The watchdog, which "install" schedules every five minutes. It sends waiting
alerts, acts on replies from your phone, runs due probes, tells of new problems
and of jobs that hang or stop firing, prunes old logs, pings the heartbeat URL,
and sends the daily report. When all is well it prints nothing.`;

export function plan(_: Input, settings: Settings): Plan {
  const { writes, network } = stateScope(settings, filesForReplies(settings));
  return {
    scope: { writes, network: network || settings.heartbeatUrl !== undefined },
    run: () => tick(settings).then(() => sendDailyReport(settings)).then(() => 0),
  };
}
