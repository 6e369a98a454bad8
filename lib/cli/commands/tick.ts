import { tick } from "../../health/watchdog.ts";
import type { Settings } from "../../config/settings.ts";
import { type Plan, stateScope } from "../command.ts";
import { operandsOf, parseOptions } from "../../base/options.ts";

export const help = `Example:
  claude-quota-guard tick

The watchdog, which "install" schedules every five minutes. It sends waiting
alerts, runs due probes, tells of new problems and of jobs that hang or stop
firing, prunes old logs, and pings the heartbeat URL. When all is well it prints
nothing.`;

export function plan(args: string[], settings: Settings): Plan {
  operandsOf(parseOptions(args, {}), { usage: "tick" });
  const { writes, network } = stateScope(settings);
  return {
    scope: { writes, network: network || settings.heartbeatUrl !== undefined },
    run: () => tick(settings).then(() => 0),
  };
}
