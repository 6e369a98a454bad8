import { route } from "./lib/cli/route.ts";
import { messageOf, UsageError } from "./lib/system/errors.ts";
import { start } from "./lib/system/executable.ts";
import { warn } from "./lib/system/output.ts";
import { narrow } from "./lib/system/permissions.ts";
import { loadSettings } from "./lib/system/settings.ts";
import { type Exit, exitLike } from "./lib/system/signals.ts";

async function main(): Promise<Exit | number> {
  // While this module is still loading, each exception costs a millisecond, even one that is caught.
  await null;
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

// No top-level await: a command's module imports this one's chunk, and would wait for it for ever.
main().then((exit) => exitLike(typeof exit === "number" ? { code: exit, signal: null } : exit));
