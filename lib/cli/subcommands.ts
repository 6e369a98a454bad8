import { UsageError } from "../base/errors.ts";
import { safeLine } from "../base/redact.ts";
import { didYouMean } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import {
  type Command,
  type CommandDefinition,
  type Documented,
  type EagerCommand,
  type Plan,
  showing,
} from "./command.ts";
import { commandsHelp, optionsHelp, readInput } from "./command_line.ts";
import * as adopt from "./commands/adopt.ts";
import * as apply from "./commands/apply.ts";
import * as answer from "./commands/answer.ts";
import * as ask from "./commands/ask.ts";
import * as classic from "./commands/classic.ts";
import * as completions from "./commands/completions.ts";
import * as health from "./commands/health.ts";
import * as history from "./commands/history.ts";
import * as install from "./commands/install.ts";
import * as job from "./commands/job.ts";
import * as jobs from "./commands/jobs.ts";
import * as logs from "./commands/logs.ts";
import * as pause from "./commands/pause.ts";
import * as recover from "./commands/recover.ts";
import * as report from "./commands/report.ts";
import * as resume from "./commands/resume.ts";
import * as review from "./commands/review.ts";
import * as run from "./commands/run.ts";
import * as schedule from "./commands/schedule.ts";
import * as status from "./commands/status.ts";
import * as statusline from "./commands/statusline.ts";
import * as stop from "./commands/stop.ts";
import * as testAlert from "./commands/test_alert.ts";
import * as tick from "./commands/tick.ts";
import * as uninstall from "./commands/uninstall.ts";
import * as unschedule from "./commands/unschedule.ts";
import * as usage from "./commands/usage.ts";

export { adviceOnCalls } from "../schedule/own/around.ts";

const help: Command = {
  definition: {
    name: "help",
    summary: "This list, or what one command does",
    operands: "[COMMAND]",
    text: "all",
  },
  help: `Examples:
  claude-quota-guard help
  claude-quota-guard help schedule

Lists the commands, or shows what one of them does, with its options.`,
  plan: ({ args: [name] }) => showing(helpFor(name)),
};

const completionsCommand: Command = {
  ...completions,
  plan: (input, settings) => completions.plan(input, settings, ALL.map((it) => it.definition)),
};

const EVERYDAY: Command[] = [install, adopt, schedule, status, report, logs, answer, review];
const MORE: Command[] = [
  jobs,
  run,
  stop,
  pause,
  resume,
  unschedule,
  apply,
  usage,
  history,
  health,
  recover,
  testAlert,
  completionsCommand,
  uninstall,
  help,
];
const FOR_PROGRAMS: Command[] = [ask, tick];
/** route.ts plans these itself. */
const EAGER: EagerCommand[] = [statusline, job, classic.status, classic.open, classic.reset];

const SUBCOMMANDS = [...EVERYDAY, ...MORE, ...FOR_PROGRAMS];
export const ALL: Documented[] = [...SUBCOMMANDS, ...EAGER];

/** Without dashes, they are ours under our own name only. Under the name claude, they are Claude's. */
export const NAMES = ALL.map(({ definition }) => definition.name);

function overview(): string {
  const definitions = (commands: Documented[]): CommandDefinition[] =>
    commands.map((it) => it.definition);
  const list = commandsHelp([
    ["Start with these:", definitions(EVERYDAY)],
    ["More:", definitions(MORE)],
    ["For scripts and agents:", definitions([...FOR_PROGRAMS, ...EAGER])],
  ]);
  return `Examples:
  claude-quota-guard install
  claude-quota-guard schedule digest --every 1h -- claude -p "Sum up the inbox"
  claude-quota-guard status

Stands in for claude and wraps scheduled jobs. It sees what went wrong, stops
what cannot work, tells you once, and resumes by itself.

${list}

To call Claude through the guard, write claude-quota-guard claude ARGS, or just
-p PROMPT. Settings are read from the environment and from
~/.config/claude-quota-guard/config.toml.`;
}

/** The help of one command, or the list of them all. */
export function helpFor(name?: string): string {
  if (name === undefined) return overview();
  const command = ALL[NAMES.indexOf(name)] ?? ALL[NAMES.indexOf(`--${name}`)];
  if (command) return `${command.help}\n\n${optionsHelp(command.definition)}`;
  const hint = didYouMean(name, NAMES) || " claude-quota-guard help lists them.";
  throw new UsageError(`There is no command "${safeLine(name, 60)}".${hint}`);
}

export function planSubcommand(
  name: string,
  args: string[],
  settings: Settings,
): Plan | Promise<Plan> {
  const { definition, plan } = SUBCOMMANDS[NAMES.indexOf(name)];
  return plan(readInput(definition, args), settings);
}
