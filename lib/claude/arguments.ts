// Reading a command line of claude's as claude does. Nothing else may guess at one.

import { statOf } from "../base/files.ts";
import { safeLine } from "../base/redact.ts";
import { hasOwnCommand, here } from "./surroundings.ts";

/** Claude's options, the hidden ones too, by what they take. */
const OPTIONS = {
  nothing: `allow-account-switch allow-dangerously-skip-permissions ax-screen-reader background bare
    brief chrome continue dangerously-skip-permissions desktop disable-slash-commands
    exclude-dynamic-system-prompt-sections fork-session forward-subagent-text help ide
    include-hook-events include-partial-messages init init-only maintenance no-chrome
    no-session-persistence print replay-user-messages restricted safe-mode strict-mcp-config tmux
    verbose version`,
  value: `advisor agent agents append-subagent-system-prompt append-subagent-system-prompt-file
    append-system-prompt append-system-prompt-file autocompact debug-file effort environment
    fallback-model input-format json-schema managed-settings max-budget-usd max-thinking-tokens
    max-turns model name output-format permission-mode permission-prompt-tool permission-prompts
    plan-mode-instructions plugin-dir plugin-url remote-control-session-name-prefix
    resume-session-at rewind-files session-id setting-sources settings system-prompt
    system-prompt-file system-prompt-snapshot task-budget teammate-mode thinking thinking-display`,
  optional: "cloud debug from-pr prompt-suggestions remote-control resume teleport worktree",
  list: "add-dir allowed-tools betas channels disallowed-tools file mcp-config tools",
};

/** What each option takes: nothing, the next word, that unless it is a flag, or all up to a flag. */
export const TAKES = new Map(
  Object.entries(OPTIONS).flatMap(([takes, names]) =>
    names.split(/\s+/).map((name) => [`--${name}`, takes as keyof typeof OPTIONS])
  ),
);

const ALIASES = new Map([
  ["-c", "--continue"],
  ["-d", "--debug"],
  ["-h", "--help"],
  ["-n", "--name"],
  ["-p", "--print"],
  ["-r", "--resume"],
  ["-v", "--version"],
  ["-w", "--worktree"],
  ["--allowedTools", "--allowed-tools"],
  ["--bg", "--background"],
  ["--disallowedTools", "--disallowed-tools"],
]);

export const RESUME_FLAGS = ["--continue", "--resume", "--from-pr", "--teleport"];
const OTHER_MODEL_FLAGS = ["--agent", "--agents", "--fallback-model"];
/** With these, the conversation leaves no transcript here. */
const ELSEWHERE = ["--cloud", "--environment", "--no-session-persistence"];
/** Flags that print something, set something up or hand a conversation off. */
const FREE_FLAGS = (
  "--version --help --background --cloud --desktop --environment --init-only --rewind-files"
).split(" ");
const READS_A_FILE = /^--(mcp-config|agents|(managed-)?settings|.*prompt-file)$/;

/** Subcommands, the hidden ones and those of older versions included. */
const FREE_SUBCOMMANDS = (
  "accept-program agents attach auth auto-mode bridge config daemon doctor gateway import install " +
  "kill logs mcp migrate-installer plugin plugins project purge rc remote remote-control respawn " +
  "rm sandbox self-hosted-runner setup-token stop sync update upgrade"
).split(" ");

export const CLAUDE_SUBCOMMANDS = [...FREE_SUBCOMMANDS, "ultrareview"];

/** Slash commands that the CLI answers itself, if only to say that they need a terminal. */
const LOCAL_COMMANDS = (
  "add-dir agents autocompact clear color config context cost diff effort exit export fast focus " +
  "heapdump help hooks list-agents login logout mcp memory model new output-style permissions " +
  "plugin release-notes reload-plugins reload-skills reset resume settings skills stats status " +
  "tasks theme usage"
).split(" ");
/** These ask the model about the conversation so far, if there is one. */
const SUMMARISING_COMMANDS = ["compact", "recap", "rename"];

/** An option with its values, or an operand. */
export interface Argument {
  /** Its long name. Absent for an operand. */
  flag?: string;
  values: string[];
  /** The words that it was read from. */
  raw: string[];
}

function isFlag(word: string): boolean {
  return word.length > 1 && word[0] === "-";
}

/** Reads the option `word`, and takes its values from the start of `rest`. */
function readOption(word: string, rest: string[]): Argument {
  const [, name = word, attached] = /^(--[^=]+)=(.*)$/s.exec(word) ?? /^(-[^-])(.+)$/s.exec(word) ??
    [];
  const flag = ALIASES.get(name) ?? name;
  const takes = TAKES.get(flag);
  if (takes === "nothing" && attached && name.length === 2) {
    rest.unshift(`-${attached}`);
    return { flag, values: [], raw: [name] };
  }
  if (attached !== undefined) return { flag, values: [attached], raw: [word] };
  const hasOperand = (): boolean => rest.length > 0 && !isFlag(rest[0]);
  const takesNext = takes === "value" || takes === "list" || (takes === "optional" && hasOperand());
  const values = takesNext ? rest.splice(0, 1) : [];
  while (takes === "list" && hasOperand()) values.push(rest.shift()!);
  return { flag, values, raw: [word, ...values] };
}

export function split(args: string[]): Argument[] {
  const [rest, parts]: [string[], Argument[]] = [[...args], []];
  for (let word, ended = false; (word = rest.shift()) !== undefined; ended ||= word === "--") {
    parts.push(!ended && isFlag(word) ? readOption(word, rest) : { values: [word], raw: [word] });
  }
  return parts;
}

export function valuesOf(parts: Argument[], flag: string): string[] {
  return parts.filter((part) => part.flag === flag).flatMap(({ values }) => values);
}

export function valueOf(parts: Argument[], flag: string): string | undefined {
  return valuesOf(parts, flag).at(-1);
}

export function hasFlag(parts: Argument[], ...flags: string[]): boolean {
  return parts.some(({ flag = "" }) => flags.includes(flag));
}

/** What a command line asks of Claude. */
export interface CommandLine {
  print: boolean;
  /** The first operand. Absent if the prompt comes on stdin. */
  prompt?: string;
  /** The slash command that the prompt is, without its slash. */
  command?: string;
  /** A call that makes no model request is never refused, and proves nothing of the quota. */
  needsQuota: boolean;
  /** With --bg, claude hands the conversation off and exits 0, whatever becomes of it. */
  background: boolean;
  /** Whether stdout is JSON that the CLI wrote, and not text that the model wrote. */
  structured: boolean;
  model?: string;
  /** A skill, an agent or an earlier conversation may choose another model. */
  mayChangeModel: boolean;
  /** The value of --settings: a path or JSON. */
  settings?: string;
  /** Which of the user's, project's and local settings it loads, if not all. */
  settingSources?: string[];
  permissionMode?: string;
  /** The rules of --disallowedTools that forbid reading. */
  deniedReads: string[];
}

function operandsOf(parts: Argument[]): string[] {
  return parts.filter(({ flag }) => !flag).flatMap(({ values }) => values);
}

function isFree(parts: Argument[], prompt: string, command = ""): boolean {
  const [first, second] = operandsOf(parts);
  const isSubcommand = !hasFlag(parts, "--print") && FREE_SUBCOMMANDS.includes(first) &&
    `${first} ${second}` !== "auto-mode critique";
  const isLocal = LOCAL_COMMANDS.includes(command) || prompt.trimEnd() === "/goal" ||
    (!hasFlag(parts, ...RESUME_FLAGS) && SUMMARISING_COMMANDS.includes(command));
  return hasFlag(parts, ...FREE_FLAGS) || isSubcommand ||
    (isLocal && !hasOwnCommand(here(), command));
}

export function readArguments(args: string[]): CommandLine {
  const parts = split(args);
  // With streamed input, the prompts come from stdin alone.
  const [prompt] = valueOf(parts, "--input-format") === "stream-json" ? [] : operandsOf(parts);
  // After a space, a slash command is plain text to Claude.
  const command = /^\/([\w:.-]+)(?:\s|$)/.exec(prompt ?? "")?.[1];
  return {
    print: hasFlag(parts, "--print"),
    prompt,
    command,
    needsQuota: !isFree(parts, prompt ?? "", command),
    background: hasFlag(parts, "--background"),
    structured: valueOf(parts, "--output-format")?.endsWith("json") ?? false,
    model: valueOf(parts, "--model"),
    mayChangeModel: command !== undefined || hasFlag(parts, ...RESUME_FLAGS, ...OTHER_MODEL_FLAGS),
    settings: valueOf(parts, "--settings"),
    settingSources: hasFlag(parts, "--restricted")
      ? []
      : valueOf(parts, "--setting-sources")?.split(",").map((source) => source.trim()),
    permissionMode: valueOf(parts, "--permission-mode"),
    deniedReads: valuesOf(parts, "--disallowed-tools").join(" ")
      .match(/\bRead\b(?:\([^)]*\))?/g) ?? [],
  };
}

export type OutputFormat = "text" | "json" | "stream-json";

/** How a command line holds its conversation. */
export interface Manner {
  format: OutputFormat;
  /** The caller feeds it turn after turn, and so owns the conversation. */
  manyTurns: boolean;
  /** Whether it starts a conversation of which we may choose the id. */
  unnamed: boolean;
  /** The conversation that it names, if any. */
  conversationId?: string;
  continuable: boolean;
  /** Why its arguments cannot be given to claude a second time, if they cannot. */
  unrepeatable?: string;
}

function isReadOnce(path: string): boolean {
  return /^\/(dev\/(fd\/|stdin$)|proc\/\w+\/fd\/)/.test(path) || statOf(path)?.isFifo === true;
}

function whyUnrepeatable(parts: Argument[]): string | undefined {
  for (const [index, { flag, values }] of parts.entries()) {
    if (!flag || flag === "--") continue;
    if (READS_A_FILE.test(flag) && values.some(isReadOnce)) {
      return `the value of ${flag} can be read only once; give it a file`;
    }
    const next = parts[index + 1];
    if (!TAKES.has(flag) && values.length === 0 && next && !next.flag) {
      const name = safeLine(flag, 60);
      return `the word after ${name} may be its value or the prompt; put the prompt first, and ` +
        `write any value as ${name}=VALUE`;
    }
  }
  return operandsOf(parts).length > 1 ? "it has more than one prompt; quote the prompt" : undefined;
}

export function mannerOf(args: string[]): Manner {
  const parts = split(args);
  const format = valueOf(parts, "--output-format");
  const manyTurns = valueOf(parts, "--input-format") === "stream-json";
  const isSubcommand = !hasFlag(parts, "--print") &&
    CLAUDE_SUBCOMMANDS.includes(operandsOf(parts)[0]);
  const isHere = !isSubcommand && !hasFlag(parts, ...ELSEWHERE);
  const resumed = hasFlag(parts, "--fork-session") ? undefined : valueOf(parts, "--resume");
  const unrepeatable = whyUnrepeatable(parts);
  return {
    format: format === "json" || format === "stream-json" ? format : "text",
    manyTurns,
    unnamed: isHere && !hasFlag(parts, "--session-id", ...RESUME_FLAGS),
    conversationId: valueOf(parts, "--session-id") ?? resumed,
    continuable: isHere && !manyTurns && !unrepeatable,
    unrepeatable,
  };
}
