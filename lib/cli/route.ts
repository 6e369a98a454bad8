import { UsageError } from "../base/errors.ts";
import { calledName, FORM, VERSION } from "../config/executable.ts";
import { print, warn } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import { HOOK_FLAG } from "../claude/plugin.ts";
import { didYouMean } from "../base/suggest.ts";
import { safeLine } from "../base/redact.ts";
import { type Command, type Plan, READ_ONLY } from "./command.ts";
import * as classic from "./commands/classic.ts";
import * as claude from "./commands/claude.ts";
import * as conversation from "./commands/conversation.ts";
import * as job from "./commands/job.ts";
import * as statusline from "./commands/statusline.ts";

const OUR_FLAGS: Record<string, Command> = {
  "--job": job,
  "--status": classic.status,
  "--reset": classic.reset,
  "--open": classic.open,
};

function show(text: string): Plan {
  return { scope: READ_ONLY, run: () => (print(text), 0) };
}

function planOurs(command: Command, args: string[], settings: Settings): Plan | Promise<Plan> {
  const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  if (own.includes("--help") || own.includes("-h")) return show(command.help);
  for (const problem of settings.problems) warn(problem);
  return command.plan(args, settings);
}

/** The arguments for claude, if these are plainly not ours. */
export async function argumentsForClaude(args: string[]): Promise<string[] | undefined> {
  const [first = "--help", ...rest] = args;
  if (first === HOOK_FLAG || Object.hasOwn(OUR_FLAGS, first)) return undefined;
  const mayBeOurs = !first.startsWith("-") || first === "--help" || first === "--version";
  if (!mayBeOurs || await calledName() === "claude") return args;
  return first === "claude" ? rest : undefined;
}

/** Decides whose the arguments are: ours or Claude's. */
export async function route(args: string[], settings: Settings): Promise<Plan> {
  const theirs = await argumentsForClaude(args);
  if (theirs) return claude.plan(theirs, settings);
  const [first = "--help", ...rest] = args;
  if (first === HOOK_FLAG) return conversation.plan(rest);
  if (Object.hasOwn(OUR_FLAGS, first)) return await planOurs(OUR_FLAGS[first], rest, settings);
  if (first === "--version") return show(`claude-quota-guard ${VERSION} (${FORM})`);
  if (first === "statusline") return await planOurs(statusline, rest, settings);
  // The one lazy boundary: calls, jobs and the status line need none of what lies behind it.
  const { CLAUDE_SUBCOMMANDS, HELP, SUBCOMMANDS } = await import("./subcommands.ts");
  if (first === "--help") return show(HELP);
  if (Object.hasOwn(SUBCOMMANDS, first)) return await planOurs(SUBCOMMANDS[first], rest, settings);
  if (CLAUDE_SUBCOMMANDS.includes(first) || args.includes("-p") || args.includes("--print")) {
    return claude.plan(args, settings);
  }
  const known = [...Object.keys(SUBCOMMANDS), "--reset", "--open", "--job", "--help", "--version"];
  throw new UsageError(
    `Unknown command "${safeLine(first, 60)}".${didYouMean(first, known)} ` +
      "See --help; to send a prompt to Claude, add -p",
  );
}
