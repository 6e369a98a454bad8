import { UsageError } from "../base/errors.ts";
import { warn } from "../base/output.ts";
import { safeLine } from "../base/redact.ts";
import { didYouMean } from "../base/text.ts";
import { AROUND_FLAG } from "../call/around_shim.ts";
import { CLAUDE_SUBCOMMANDS, readArguments } from "../claude/arguments.ts";
import { HOOK_FLAG } from "../claude/plugin.ts";
import { calledName, FORM, VERSION } from "../config/executable.ts";
import type { Settings } from "../config/settings.ts";
import { type EagerCommand, type Plan, PROGRAM, showing } from "./command.ts";
import * as classic from "./commands/classic.ts";
import * as claude from "./commands/claude.ts";
import * as job from "./commands/job.ts";
import * as statusline from "./commands/statusline.ts";

const OUR_FLAGS: Record<string, EagerCommand> = {
  "--job": job,
  "--status": classic.status,
  "--reset": classic.reset,
  "--open": classic.open,
};

function asksForHelp(args: string[]): boolean {
  const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  return own.includes("--help") || own.includes("-h");
}

/** The arguments for claude, if these are plainly not ours. */
export async function argumentsForClaude(args: string[]): Promise<string[] | undefined> {
  const [first = "--help", ...rest] = args;
  if (first === HOOK_FLAG || first === AROUND_FLAG || Object.hasOwn(OUR_FLAGS, first)) {
    return undefined;
  }
  const mayBeOurs = !first.startsWith("-") || first === "--help" || first === "--version";
  if (!mayBeOurs || await calledName() === "claude") return args;
  return first === "claude" ? rest : undefined;
}

/** Decides whose the arguments are: ours or Claude's. */
export async function route(args: string[], settings: Settings): Promise<Plan> {
  const theirs = await argumentsForClaude(args);
  if (theirs) return claude.plan(theirs, settings);
  const [first = "--help", ...rest] = args;
  if (first === HOOK_FLAG) return claude.planHook(rest, settings);
  if (first === "--version") return showing(`${PROGRAM} ${VERSION} (${FORM})`);
  const eager = first === "statusline"
    ? statusline
    : Object.hasOwn(OUR_FLAGS, first) && OUR_FLAGS[first];
  if (eager && !asksForHelp(rest)) {
    for (const problem of settings.problems) warn(problem);
    return await eager.plan(rest, settings);
  }
  // The one lazy boundary: calls, jobs and the status line need none of what lies behind it.
  const { adviceOnCalls, helpFor, NAMES, planSubcommand } = await import("./subcommands.ts");
  if (first === AROUND_FLAG) return showing(adviceOnCalls(settings, rest));
  if (first === "--help") return showing(helpFor());
  if (NAMES.includes(first)) {
    if (asksForHelp(rest)) return showing(helpFor(first));
    for (const problem of settings.problems) warn(problem);
    return await planSubcommand(first, rest, settings);
  }
  if (CLAUDE_SUBCOMMANDS.includes(first) || readArguments(args).print) {
    return claude.plan(args, settings);
  }
  const hint = didYouMean(first, [...NAMES, "--help", "--version"]);
  throw new UsageError(
    `Unknown command "${
      safeLine(first, 60)
    }".${hint} See --help; to send a prompt to Claude, add -p`,
  );
}
