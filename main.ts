import { route } from "./lib/cli/route.ts";
import { messageOf, UsageError } from "./lib/base/errors.ts";
import { start } from "./lib/config/executable.ts";
import { warn } from "./lib/base/output.ts";
import { narrow } from "./lib/config/permissions.ts";
import { loadSettings } from "./lib/config/settings.ts";
import { type Exit, exitLike } from "./lib/process/signals.ts";

async function main(): Promise<Exit | number> {
  try {
    const plan = await route(start(), loadSettings());
    narrow(plan.scope);
    return await plan.run();
  } catch (error) {
    warn(messageOf(error));
    return error instanceof UsageError ? error.exitCode : 1;
  }
}

// We show no stack trace, so do not take one for each file that is absent.
Error.stackTraceLimit = 0;

// A command's module imports this one's chunk, and would wait for ever on a top-level await here.
// The build adds one that gives way to such an import.
main().then((exit) => exitLike(typeof exit === "number" ? { code: exit, signal: null } : exit));
