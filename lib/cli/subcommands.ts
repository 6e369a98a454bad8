// With this, the engines stay in one chunk each, and a call has fewer files to load.
import "./job_engine.ts";
import type { Command } from "./command.ts";
import * as answer from "./commands/answer.ts";
import * as usage from "./commands/usage.ts";
import * as statusline from "./commands/statusline.ts";
import * as adopt from "./commands/adopt.ts";
import * as ask from "./commands/ask.ts";
import * as health from "./commands/health.ts";
import * as history from "./commands/history.ts";
import * as install from "./commands/install.ts";
import * as recover from "./commands/recover.ts";
import * as resume from "./commands/resume.ts";
import * as schedule from "./commands/schedule.ts";
import * as status from "./commands/status.ts";
import * as testAlert from "./commands/test_alert.ts";
import * as tick from "./commands/tick.ts";
import * as uninstall from "./commands/uninstall.ts";
import * as unschedule from "./commands/unschedule.ts";

export { CLAUDE_SUBCOMMANDS } from "../claude/arguments.ts";

export const SUBCOMMANDS: Record<string, Command> = {
  status,
  health,
  history,
  recover,
  resume,
  ask,
  adopt,
  statusline,
  usage,
  answer,
  "test-alert": testAlert,
  install,
  uninstall,
  schedule,
  unschedule,
  tick,
};

export const HELP = `Examples:
  claude-quota-guard install
  claude-quota-guard schedule digest --every 1h -- claude -p "Sum up the inbox"
  claude-quota-guard status

Stands in for claude and wraps scheduled jobs. It sees what went wrong, stops
what cannot work, tells you once, and resumes by itself.

Set up:
  install, uninstall     Put the guard in front of claude, or take it away
  schedule, unschedule   Add or remove a launchd, systemd or cron job
  test-alert             Send a test through each alert channel

See:
  status                 Circuits, quota and jobs at a glance
  health                 What is wrong, and how to fix it
  history [LABEL]        Calls, runs and incidents, with totals

Act:
  recover                Probe now, and close the circuits that answer
  resume LABEL           Let a held or failing job run again
  ask "QUESTION"         Put a question to a person, from inside a job
  tick                   The watchdog, which install runs every five minutes

Run:
  --job LABEL [options] -- COMMAND   Run a command as a guarded job
  claude ARGS, or -p PROMPT          Call Claude through the guard
  --status                           Print the circuit as JSON
  --open SECONDS REASON              Block all guarded calls for that long
  --reset                            Close every circuit

Each command has its own --help. Settings are read from the environment and
from ~/.config/claude-quota-guard/config.toml.`;
