// What happens after an error of our own: the user's command still runs, once, and they are told.

import { flush, raiseOnce } from "../alert/outbox.ts";
import { DAY, now } from "../base/clock.ts";
import { attempt, messageOf } from "../base/errors.ts";
import { warn } from "../base/output.ts";
import { fingerprint } from "../base/text.ts";
import { locateClaude } from "../claude/locate.ts";
import { loadSettings, type Settings } from "../config/settings.ts";
import { oneLevelDown } from "../config/variables.ts";
import { alertedAt, forgetAlerted } from "../db/alerted.ts";
import { type ChildOptions, runInPlace } from "../process/child.ts";
import { streamsInto } from "../process/inherited.ts";
import { committedEnding, committing, type Exit } from "../process/signals.ts";
import { argumentsForClaude } from "./route.ts";

const TOLD_AGAIN_AFTER = 30 * DAY;
const FAILED: Exit = { code: 1, signal: null };

interface Unguarded extends Pick<ChildOptions, "env" | "withheld"> {
  command: string[];
}

/** Alerts once of each fault. Whatever is broken may break this too. */
export async function alertOfFault(error: unknown, consequence: string): Promise<void> {
  const message = messageOf(error);
  warn(`Internal error: ${message}. ${consequence}`);
  try {
    const [settings, key] = [loadSettings(), `fault ${await fingerprint(message)}`];
    if (now() - (alertedAt(settings, key) ?? now()) >= TOLD_AGAIN_AFTER) {
      forgetAlerted(settings, key);
    }
    const lines = [`${consequence}.`, "Next: run claude-quota-guard health, and report this."];
    raiseOnce(settings, key, {
      headline: "The guard has met a fault of its own",
      needsYou: true,
      title: "has an INTERNAL ERROR",
      lines,
      quote: message,
    });
    await flush(settings);
  } catch (error) {
    warn(`Cannot send an alert of that: ${messageOf(error)}`);
  }
}

/** The user's command as it would run with no guard. A task list's means nothing without its task. */
async function unguarded(args: string[], settings?: Settings): Promise<Unguarded | undefined> {
  const realBin = settings?.realBin ?? Deno.env.get("CLAUDE_REAL_BIN");
  const claude = attempt(() => locateClaude(realBin).path) ?? realBin;
  const theirs = await argumentsForClaude(args);
  if (theirs) return claude ? { command: [claude, ...theirs], env: oneLevelDown() } : undefined;
  const dashes = args.indexOf("--");
  const [program, ...rest] = args.slice(dashes + 1);
  const hasTasks = args.slice(0, dashes).some((arg) => /^--tasks(=|$)/.test(arg));
  if (args[0] !== "--job" || dashes < 0 || !program || hasTasks) return undefined;
  return {
    command: [program === "claude" && claude || program, ...rest],
    env: { CLAUDE_AUTOMATION_GUARD: "1", CLAUDE: claude, CLAUDE_BIN: claude },
    withheld: settings && attempt(() => streamsInto(settings.paths.schedulerLogs)),
  };
}

async function run({ command, ...options }: Unguarded): Promise<Exit> {
  const output = options.withheld?.length ? "relay" : "inherit";
  try {
    return await committing((onSpawn) => runInPlace(command, { ...options, output, onSpawn }));
  } catch {
    // The fault is in how we start programs.
    const [program, ...args] = command;
    return await (committedEnding()?.() ?? new Deno.Command(program, { args }).spawn().status);
  }
}

export async function backstop(error: unknown, args: string[]): Promise<Exit> {
  const ending = committedEnding();
  if (ending) {
    const exit = await ending();
    await alertOfFault(error, "The exit status stands, but its records may be incomplete");
    return exit;
  }
  const command = await unguarded(args, attempt(loadSettings));
  // Any other command has a person to read its error.
  if (!command && !["--job", "tick"].includes(args[0])) return warn(messageOf(error)), FAILED;
  await alertOfFault(error, command ? "The command is running unguarded" : "Nothing was run");
  return command ? await run(command) : FAILED;
}
