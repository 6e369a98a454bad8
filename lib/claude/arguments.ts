/** Claude's subcommands that make no model request. */
const FREE_SUBCOMMANDS = (
  "accept-program agents attach auth auto-mode config doctor gateway import install kill logs mcp " +
  "migrate-installer plugin plugins purge respawn rm setup-token stop update upgrade"
).split(" ");
export const CLAUDE_SUBCOMMANDS = [...FREE_SUBCOMMANDS, "ultrareview"];

/** Flags that print something or hand a session off: their exit 0 says nothing of the quota. */
const FREE_FLAGS = "-v --version -h --help --bg --background --desktop".split(" ");
const FREE_PROMPTS = ["/usage", "/cost", "/context", "/status", "/help", "/release-notes"];
const PRINT_FLAGS = ["-p", "--print", "-cp", "-pc"];

/** Flags whose next word is their value, even if it looks like a flag or a subcommand. */
const VALUE_FLAGS = new Set((
  "--add-dir --agent --agents --allowedTools --allowed-tools --append-system-prompt " +
  "--append-system-prompt-file --autocompact --betas --debug-file --disallowedTools " +
  "--disallowed-tools --effort --environment --fallback-model --file --input-format " +
  "--json-schema --max-budget-usd --max-turns --mcp-config --model -n --name --output-format " +
  "--permission-mode --permission-prompt-tool --permission-prompts --plugin-dir --plugin-url " +
  "--session-id --setting-sources --settings --system-prompt --system-prompt-file " +
  "--system-prompt-snapshot --tools"
).split(" "));
const OPTIONAL_VALUE_FLAGS = "-r --resume -d --debug -w --worktree --from-pr --teleport".split(" ");

export interface Word {
  /** Absent for an operand. */
  flag?: string;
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
    ) words.push({ flag: arg, value: args[++i], raw: [arg, args[i]] });
    else words.push({ flag: arg, raw: [arg] });
  }
  return words;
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
}

export function readArguments(args: string[]): Invocation {
  const words = split(args);
  const valueOf = (flag: string): string | undefined =>
    words.findLast((word) => word.flag === flag)?.value;
  const print = words.some(({ flag = "" }) => PRINT_FLAGS.includes(flag));
  const [first = "", second] = words.filter(({ flag }) => !flag).map(({ value }) => value);
  const free = words.some(({ flag = "" }) => FREE_FLAGS.includes(flag)) ||
    FREE_PROMPTS.includes(first.trim()) ||
    (!print && FREE_SUBCOMMANDS.includes(first) && `${first} ${second}` !== "auto-mode critique");
  return {
    print,
    needsQuota: !free,
    structured: valueOf("--output-format")?.endsWith("json") ?? false,
    model: valueOf("--model"),
    mayChangeModel: first.trimStart().startsWith("/") ||
      words.some(({ flag = "" }) =>
        ["--agent", "-c", "--continue", "-r", "--resume"].includes(flag)
      ),
    settings: valueOf("--settings"),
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
