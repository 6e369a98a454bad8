import { UsageError } from "../base/errors.ts";
import { calledName, FORM, VERSION } from "../config/executable.ts";
import { print, warn } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import { didYouMean } from "../base/suggest.ts";
import { keepStart } from "../base/text.ts";
import { type Command, type Plan, READ_ONLY } from "./command.ts";
import * as classic from "./commands/classic.ts";

const CLASSIC_FLAGS: Record<string, Command> = {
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

async function planClaude(args: string[], settings: Settings): Promise<Plan> {
  return (await import("./commands/claude.ts")).plan(args, settings);
}

/** Decides whose the arguments are: ours or Claude's. */
export async function route(args: string[], settings: Settings): Promise<Plan> {
  const [first = "--help", ...rest] = args;
  if (first === "--job") return planOurs(await import("./commands/job.ts"), rest, settings);
  if (Object.hasOwn(CLASSIC_FLAGS, first)) {
    return await planOurs(CLASSIC_FLAGS[first], rest, settings);
  }
  const mayBeOurs = !first.startsWith("-") || first === "--help" || first === "--version";
  if (!mayBeOurs || await calledName() === "claude") return planClaude(args, settings);

  if (first === "claude") return planClaude(rest, settings);
  if (first === "--version") return show(`claude-quota-guard ${VERSION} (${FORM})`);
  const { CLAUDE_SUBCOMMANDS, HELP, SUBCOMMANDS } = await import("./subcommands.ts");
  if (first === "--help") return show(HELP);
  if (Object.hasOwn(SUBCOMMANDS, first)) return await planOurs(SUBCOMMANDS[first], rest, settings);
  if (CLAUDE_SUBCOMMANDS.includes(first) || args.includes("-p") || args.includes("--print")) {
    return planClaude(args, settings);
  }
  const known = [...Object.keys(SUBCOMMANDS), "--reset", "--open", "--job", "--help", "--version"];
  throw new UsageError(
    `Unknown command "${keepStart(first, 60)}".${didYouMean(first, known)} ` +
      "See --help; to send a prompt to Claude, add -p",
  );
}
