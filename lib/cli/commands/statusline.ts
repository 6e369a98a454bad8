import { now } from "../../base/clock.ts";
import { attempt, messageOf } from "../../base/errors.ts";
import { statOf } from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import { circuitStore } from "../../circuit/file.ts";
import { openCircuits } from "../../circuit/state.ts";
import { currentAccount, isSwappedOut } from "../../claude/account.ts";
import { readStatusLine } from "../../claude/usage.ts";
import type { Settings } from "../../config/settings.ts";
import { openEntries } from "../../job/questions/questions.ts";
import { runInPlace } from "../../process/child.ts";
import { which } from "../../process/programs.ts";
import { readQuota } from "../../quota/file.ts";
import { gaugesOf } from "../../quota/forecast.ts";
import { addStatusLine, storeStatusLine } from "../../quota/readings.ts";
import { type CommandDefinition, type Plan, stateScope } from "../command.ts";
import { statusLine } from "../views/status_line_view.ts";

export const definition = {
  name: "statusline",
  summary: "Read the quota from Claude Code's status line",
  form: "statusline [-- COMMAND]",
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard statusline -- ~/bin/my-status-line

In ~/.claude/settings.json:
  "statusLine": {"type": "command", "command": "claude-quota-guard statusline"}

Reads Claude Code's status-line JSON on stdin, and stores its quota reading.
Prints one line: both windows, the forecast, and anything stopped or asked.

With "statusline -- COMMAND", passes the JSON on to your own status line and
prints that instead. It always exits 0.`;

/** Read without a stream, which would take the runtime longer to set up than all the rest. */
function readInput(): string {
  if (Deno.stdin.isTerminal()) return "";
  const [decoder, buffer] = [new TextDecoder(), new Uint8Array(16 * 1024)];
  let text = "";
  for (let read; (read = attempt(() => Deno.stdin.readSync(buffer)));) {
    text += decoder.decode(buffer.subarray(0, read), { stream: true });
  }
  return text;
}

/** Stores what is new in the input, and gives our line. */
async function takeIn(settings: Settings, input: string): Promise<string> {
  const readings = readStatusLine(attempt(() => JSON.parse(input)));
  const [account, state, at] = [await currentAccount(), circuitStore(settings).read(), now()];
  const quota = readQuota(settings, account.id, state);
  if (addStatusLine(quota, readings, at)) storeStatusLine(settings, account, readings);
  const gauges = gaugesOf(quota, at);
  const circuits = openCircuits(state, at).filter(({ account: id }) =>
    id === account.id || !isSwappedOut(id, state.accounts[id]?.config_dir)
  );
  return statusLine({ gauges, circuits, questions: openEntries(settings).length }, at);
}

/** Whether the person's own status line did its job. It may be quoted whole, as their setting was. */
async function showTheirs(command: string[], input: string): Promise<boolean> {
  const isShellCode = command.length === 1 && /[\s~$]/.test(command[0]) && !statOf(command[0]);
  const words = isShellCode ? ["/bin/sh", "-c", command[0]] : command;
  if (!which(words[0])) return warn(`Command not found: ${words[0]}`), false;
  const { code, stdout } = await runInPlace(words, { output: "relay", input });
  return code === 0 || stdout !== "";
}

export function plan(args: string[], settings: Settings): Plan {
  const dashes = args.includes("--") ? args.indexOf("--") : args.length;
  const command = args.slice(dashes + 1);
  return {
    scope: { ...stateScope(settings), network: false },
    async run() {
      // Claude Code blanks the line when its command fails, so even a mistake here is only a warning.
      if (dashes > 0) {
        warn(`Ignoring "${args[0]}". Use: claude-quota-guard statusline [-- COMMAND]`);
      }
      const input = readInput();
      const ours = await takeIn(settings, input).catch((error) => {
        warn(`Cannot read the quota: ${messageOf(error)}`);
        return "no quota reading";
      });
      if (command.length === 0 || !await showTheirs(command, input)) print(ours);
      return 0;
    },
  };
}
