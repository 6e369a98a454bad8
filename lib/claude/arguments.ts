// The calls that make no model request. They are never refused, and prove nothing of the quota.

import { hasOwnCommand, here } from "./surroundings.ts";

/** Subcommands, the hidden ones and those of older versions included. */
export const FREE_SUBCOMMANDS = (
  "accept-program agents attach auth auto-mode bridge config daemon doctor gateway import install " +
  "kill logs mcp migrate-installer plugin plugins project purge rc remote remote-control respawn " +
  "rm sandbox self-hosted-runner setup-token stop sync update upgrade"
).split(" ");

/** Flags that print something, set something up or hand a session off. */
export const FREE_FLAGS = (
  "-v --version -h --help --bg --background --cloud --desktop --environment --init-only " +
  "--rewind-files"
).split(" ");

/** Slash commands that the CLI answers itself, if only to say that they need a terminal. */
const LOCAL_COMMANDS = (
  "add-dir agents autocompact clear color config context cost diff effort exit export fast focus " +
  "heapdump help hooks list-agents login logout mcp memory model new output-style permissions " +
  "plugin release-notes reload-plugins reload-skills reset resume settings skills stats status " +
  "tasks theme usage"
).split(" ");
/** These ask the model about the conversation so far, if there is one. */
const SUMMARISING_COMMANDS = ["compact", "recap", "rename"];

export function isFreeSubcommand([first, second]: string[]): boolean {
  return FREE_SUBCOMMANDS.includes(first) && `${first} ${second}` !== "auto-mode critique";
}

/** The name of the slash command that a prompt is. After a space, it is plain text to Claude. */
export function slashCommandIn(prompt: string): string | undefined {
  return /^\/([\w:.-]+)(?:\s|$)/.exec(prompt)?.[1];
}

/** Whether Claude's built-in command for this prompt needs no model. */
export function isLocalCommand(prompt: string, resumes: boolean): boolean {
  const name = slashCommandIn(prompt) ?? "";
  return LOCAL_COMMANDS.includes(name) || prompt.trimEnd() === "/goal" ||
    (!resumes && SUMMARISING_COMMANDS.includes(name));
}

export const CLAUDE_SUBCOMMANDS = [...FREE_SUBCOMMANDS, "ultrareview"];

const PRINT_FLAGS = ["-p", "--print", "-cp", "-pc"];
export const RESUME_FLAGS = "-c -cp -pc --continue -r --resume --from-pr --teleport".split(" ");
const OTHER_MODEL_FLAGS = ["--agent", "--agents", "--fallback-model"];

/** Flags that take every word up to the next flag. */
const LIST_FLAGS = (
  "--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file " +
  "--mcp-config --tools"
).split(" ");
/** Flags whose next word is their value, even if it looks like a flag or a subcommand. */
const VALUE_FLAGS = new Set(LIST_FLAGS.concat((
  "--agent --agents --append-system-prompt --append-system-prompt-file --autocompact --debug-file " +
  "--effort --environment --fallback-model --input-format --json-schema --max-budget-usd " +
  "--max-thinking-tokens --max-turns --model -n --name --output-format --permission-mode " +
  "--permission-prompt-tool --permission-prompts --plugin-dir --plugin-url " +
  "--remote-control-session-name-prefix --resume-session-at --rewind-files --session-id " +
  "--setting-sources --settings --system-prompt --system-prompt-file --system-prompt-snapshot"
).split(" ")));
const OPTIONAL_VALUE_FLAGS = (
  "-r --resume -d --debug -w --worktree --cloud --from-pr --prompt-suggestions --remote-control " +
  "--teleport"
).split(" ");

export interface Word {
  /** Absent for an operand. */
  flag?: string;
  /** Of a list, the first. */
  value?: string;
  /** The arguments that it was read from. */
  raw: string[];
}

export function split(args: string[]): Word[] {
  const words: Word[] = [];
  for (let i = 0; i < args.length; i++) {
    const arg = args[i];
    const equals = arg.startsWith("--") ? arg.indexOf("=") : -1;
    if (arg === "--") {
      const operands = args.slice(i + 1).map((value) => ({ value, raw: [value] }));
      return [...words, { flag: arg, raw: [arg] }, ...operands];
    } else if (!arg.startsWith("-")) words.push({ value: arg, raw: [arg] });
    else if (equals > 0) {
      words.push({ flag: arg.slice(0, equals), value: arg.slice(equals + 1), raw: [arg] });
    } else if (
      i + 1 < args.length &&
      (VALUE_FLAGS.has(arg) || (OPTIONAL_VALUE_FLAGS.includes(arg) && args[i + 1][0] !== "-"))
    ) {
      const raw = [arg, args[++i]];
      while (LIST_FLAGS.includes(arg) && args[i + 1]?.startsWith("-") === false) {
        raw.push(args[++i]);
      }
      words.push({ flag: arg, value: raw[1], raw });
    } else words.push({ flag: arg, raw: [arg] });
  }
  return words;
}

export function valueOf(words: Word[], ...flags: string[]): string | undefined {
  return words.findLast(({ flag = "" }) => flags.includes(flag))?.value;
}

export function hasFlag(words: Word[], flags: string[]): boolean {
  return words.some(({ flag = "" }) => flags.includes(flag));
}

/** What a command line asks of Claude. */
export interface Invocation {
  print: boolean;
  needsQuota: boolean;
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

export function readArguments(args: string[]): Invocation {
  const words = split(args);
  const [print, resumes] = [hasFlag(words, PRINT_FLAGS), hasFlag(words, RESUME_FLAGS)];
  const operands = words.filter(({ flag }) => !flag).map(({ raw }) => raw[0]);
  // With streamed input, the prompts come from stdin alone.
  const prompt = valueOf(words, "--input-format") === "stream-json" ? "" : operands[0] ?? "";
  const command = slashCommandIn(prompt);
  const free = hasFlag(words, FREE_FLAGS) || (!print && isFreeSubcommand(operands)) ||
    (isLocalCommand(prompt, resumes) && !hasOwnCommand(here(), command!));
  return {
    print,
    needsQuota: !free,
    structured: valueOf(words, "--output-format")?.endsWith("json") ?? false,
    model: valueOf(words, "--model"),
    mayChangeModel: command !== undefined || resumes || hasFlag(words, OTHER_MODEL_FLAGS),
    settings: valueOf(words, "--settings"),
    settingSources: hasFlag(words, ["--restricted"])
      ? []
      : valueOf(words, "--setting-sources")?.split(",").map((source) => source.trim()),
    permissionMode: valueOf(words, "--permission-mode"),
    deniedReads: words.filter(({ flag }) => /^--disallowed(?:T|-t)ools$/.test(flag ?? ""))
      .flatMap(({ raw }) => raw.join(" ").match(/\bRead\b(?:\([^)]*\))?/g) ?? []),
  };
}

/** The same call on another model. Claude refuses a --fallback-model that is the main one. */
export function withModel(args: string[], model: string): string[] {
  const kept = split(args).filter(({ flag, value }) =>
    flag !== "--fallback-model" || value !== model
  );
  const rest = kept.flatMap(({ flag, raw }) => flag === "--model" ? [flag, model] : raw);
  return kept.some(({ flag }) => flag === "--model") ? rest : ["--model", model, ...rest];
}
