import type { Command } from "./command.ts";
import * as adopt from "./commands/adopt.ts";
import * as answer from "./commands/answer.ts";
import * as ask from "./commands/ask.ts";
import * as classic from "./commands/classic.ts";
import * as completions from "./commands/completions.ts";
import * as health from "./commands/health.ts";
import * as help from "./commands/help.ts";
import * as history from "./commands/history.ts";
import * as install from "./commands/install.ts";
import * as job from "./commands/job.ts";
import * as jobs from "./commands/jobs.ts";
import * as logs from "./commands/logs.ts";
import * as pause from "./commands/pause.ts";
import * as recover from "./commands/recover.ts";
import * as resume from "./commands/resume.ts";
import * as run from "./commands/run.ts";
import * as schedule from "./commands/schedule.ts";
import * as status from "./commands/status.ts";
import * as statusline from "./commands/statusline.ts";
import * as testAlert from "./commands/test_alert.ts";
import * as tick from "./commands/tick.ts";
import * as uninstall from "./commands/uninstall.ts";
import * as unschedule from "./commands/unschedule.ts";
import * as usage from "./commands/usage.ts";
import { type Grammar, optionsIn } from "./completion/grammar.ts";

export { CLAUDE_SUBCOMMANDS } from "../claude/arguments.ts";

const helpCommand: Command = {
  help: help.help,
  plan: (args) => help.plan(args, { overview: HELP, commands: COMMANDS }),
};
const completionsCommand: Command = {
  help: completions.help,
  plan: (args, settings) => completions.plan(args, settings, grammar()),
};

/** Every command, under its heading in the help: how it is typed, and what it is for. */
const GROUPS: Record<string, [use: string, about: string, command: Command][]> = {
  "Set up": [
    ["install", "Put the guard in front of claude", install],
    ["adopt", "Guard the scheduled jobs that you already have", adopt],
    ["schedule LABEL", "Add or change a launchd, systemd or cron job", schedule],
    ["unschedule LABEL", "Remove a job", unschedule],
    ["test-alert", "Send a test through each alert channel", testAlert],
    ["statusline", "Read the quota from Claude Code's status line", statusline],
    ["completions SHELL", "Complete commands and labels in zsh, bash or fish", completionsCommand],
    ["uninstall", "Take the guard away", uninstall],
  ],
  "See": [
    ["status", "Circuits, quota and jobs at a glance", status],
    ["jobs [LABEL]", "Schedules and next firings, or all about one job", jobs],
    ["logs LABEL", "The output and the steps of a run", logs],
    ["usage", "What each job costs, and whether the quota will last", usage],
    ["history [LABEL]", "Calls, runs and incidents, with totals", history],
    ["health", "What is wrong, and how to fix it", health],
    ["help [COMMAND]", "This list, or what one command does", helpCommand],
  ],
  "Act": [
    ["run LABEL", "Fire a job now, as its scheduler would", run],
    ["pause LABEL", "Skip a job's firings, with no alert", pause],
    ["resume LABEL", "Let a paused, held or failing job run again", resume],
    ["answer [NUMBER TEXT]", "List the open questions, or answer one", answer],
    ['ask "QUESTION"', "Put a question to a person, from inside a job", ask],
    ["recover", "Probe now, and close the circuits that answer", recover],
    ["tick", "The watchdog, which install runs every five minutes", tick],
  ],
  "In scripts": [
    ["--job LABEL -- COMMAND", "Run a command as a guarded job", job],
    ["--status", "Print the circuit as JSON", classic.status],
    ["--open SECONDS REASON", "Block all guarded calls for that long", classic.open],
    ["--reset", "Close every circuit", classic.reset],
  ],
};

const ROWS = Object.values(GROUPS).flat()
  .map(([use, about, command]) => ({ name: use.split(" ")[0], use, about, command }));
const COMMANDS = Object.fromEntries(ROWS.map(({ name, command }) => [name, command]));

/** The commands that are ours under our own name only. Under the name claude, they are Claude's. */
export const SUBCOMMANDS: Record<string, Command> = Object.fromEntries(
  Object.entries(COMMANDS).filter(([name]) => !name.startsWith("-")),
);

function grammar(): Grammar[] {
  const operands: Record<string, Grammar["operand"]> = {
    LABEL: "label",
    SHELL: completions.SHELLS,
    COMMAND: Object.keys(SUBCOMMANDS),
  };
  return ROWS.map(({ name, use, about, command }) => ({
    name,
    about,
    operand: operands[/ \[?(\w+)/.exec(use)?.[1] ?? ""],
    options: optionsIn(command.help),
  }));
}

const LIST = Object.entries(GROUPS).map(([heading, rows]) =>
  [`${heading}:`, ...rows.map(([use, about]) => `  ${use.padEnd(24)}${about}`)].join("\n")
);

export const HELP = `Examples:
  claude-quota-guard install
  claude-quota-guard schedule digest --every 1h -- claude -p "Sum up the inbox"
  claude-quota-guard status

Stands in for claude and wraps scheduled jobs. It sees what went wrong, stops
what cannot work, tells you once, and resumes by itself.

${LIST.join("\n\n")}

To call Claude through the guard, write claude-quota-guard claude ARGS, or just
-p PROMPT. Settings are read from the environment and from
~/.config/claude-quota-guard/config.toml.`;
