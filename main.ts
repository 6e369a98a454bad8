import { UsageError } from "./lib/base/errors.ts";
import { warn } from "./lib/base/output.ts";
import { alertOfFault, backstop } from "./lib/cli/backstop.ts";
import { route } from "./lib/cli/route.ts";
import { narrow, start } from "./lib/config/executable.ts";
import { loadSettings } from "./lib/config/settings.ts";
import { withholdKeyCommand } from "./lib/config/variables.ts";
import { type Exit, exitLike } from "./lib/process/signals.ts";

async function main(): Promise<Exit | number> {
  const args = start();
  withholdKeyCommand();
  try {
    const plan = await route(args, loadSettings());
    narrow(plan.scope);
    return await plan.run();
  } catch (error) {
    if (!(error instanceof UsageError)) return await backstop(error, args);
    warn(error.message);
    return error.exitCode;
  }
}

// An error off to the side, as in a timer, would otherwise end us and the user's command with us.
function goOnAfter(event: ErrorEvent | PromiseRejectionEvent): void {
  event.preventDefault();
  Deno.exitCode = 1;
  alertOfFault("reason" in event ? event.reason : event.error, "The command goes on");
}
addEventListener("error", goOnAfter);
addEventListener("unhandledrejection", goOnAfter);

// A module that is loaded on demand imports this one's chunk, and would wait for ever on an await.
main().then((exit) => exitLike(typeof exit === "number" ? { code: exit, signal: null } : exit));
