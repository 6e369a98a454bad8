import { DAY, localClock, localTime, now } from "../../base/clock.ts";
import { attempt, messageOf } from "../../base/errors.ts";
import { statOf } from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import { count, keepStart, oneLine } from "../../base/text.ts";
import { circuitStore } from "../../circuit/file.ts";
import { type Circuit, openCircuits, QUOTA } from "../../circuit/state.ts";
import { currentAccount, isSwappedOut } from "../../claude/account.ts";
import { readStatusLine, type Window } from "../../claude/usage.ts";
import type { Settings } from "../../config/settings.ts";
import { openEntries } from "../../job/questions/questions.ts";
import { runInPlace } from "../../process/child.ts";
import { which } from "../../process/programs.ts";
import { readQuota } from "../../quota/file.ts";
import { type Gauge, gaugesOf } from "../../quota/forecast.ts";
import { addStatusLine, storeStatusLine } from "../../quota/readings.ts";
import { percent } from "../../quota/series.ts";
import { type CommandDefinition, type Plan, stateScope } from "../command.ts";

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

// The one line that Claude Code shows under its prompt.

const NAMES: Record<Window, string> = { five_hour: "5h", seven_day: "week" };

export interface Glance {
  gauges: Gauge[];
  /** The open circuits, the one that ends last first. */
  circuits: Circuit[];
  questions: number;
}

function shortTime(at: number, now: number): string {
  if (at - now < DAY / 2) return localClock(at);
  return at - now < 7 * DAY ? `${localTime(at).slice(0, 3)} ${localClock(at)}` : localTime(at);
}

function gaugePart(gauge: Gauge, now: number): string {
  const { window, utilization, resets_at, runs_out_at, stale } = gauge;
  const figure = `${NAMES[window]} ${percent(utilization)}${stale ? " (stale)" : ""}`;
  if (utilization >= 1) {
    return `${figure}, full${resets_at ? ` until ${shortTime(resets_at, now)}` : ""}`;
  }
  if (runs_out_at !== null) return `${figure}, runs out ${shortTime(runs_out_at, now)}`;
  return window === "seven_day" && resets_at ? `${figure}, will last` : figure;
}

function stopPart({ model, reason, open_until }: Circuit, now: number): string {
  const cause = reason === QUOTA ? "limit" : keepStart(oneLine(reason), 20);
  return `${model ?? "jobs"} stopped (${cause}) until ${shortTime(open_until, now)}`;
}

export function statusLine({ gauges, circuits, questions }: Glance, now: number): string {
  return [
    ...gauges.length > 0 ? gauges.map((gauge) => gaugePart(gauge, now)) : ["no quota reading"],
    ...circuits.slice(0, 1).map((circuit) => stopPart(circuit, now)),
    ...questions > 0 ? [count(questions, "question")] : [],
  ].join(" · ");
}
