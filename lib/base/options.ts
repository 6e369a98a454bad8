// The option parser. node:util has one, but importing it would add half again to a skipped job.

import { UsageError } from "./errors.ts";
import { didYouMean } from "./suggest.ts";

/** An `optional` option takes a value only after `=`, and is "" without one. */
export type OptionKind = "flag" | "value" | "optional";

export interface Parsed<Name extends string> {
  /** By name, without the dashes. A flag that was given is "". */
  options: Partial<Record<Name, string>>;
  operands: string[];
  /** What follows `--`, if there is one. */
  rest?: string[];
}

export function parseOptions<Name extends string>(
  args: string[],
  kinds: Record<Name, OptionKind>,
): Parsed<Name> {
  const parsed: Parsed<Name> = { options: {}, operands: [] };
  for (let i = 0; i < args.length; i++) {
    if (args[i] === "--") return { ...parsed, rest: args.slice(i + 1) };
    const [flag] = args[i].split("=", 1);
    const attached = flag === args[i] ? undefined : args[i].slice(flag.length + 1);
    if (!flag.startsWith("-") || flag.includes(" ")) {
      parsed.operands.push(args[i]);
      continue;
    }
    const name = flag.slice(2) as Name;
    if (!flag.startsWith("--") || !Object.hasOwn(kinds, name)) {
      const known = Object.keys(kinds).map((name) => `--${name}`);
      const hint = didYouMean(flag, known) || ` The options are: ${known.join(", ") || "none"}`;
      throw new UsageError(`Unknown option ${flag}.${hint}`);
    }
    if (kinds[name] === "flag" && attached !== undefined) {
      throw new UsageError(`${flag} takes no value: write it alone`);
    }
    const value = kinds[name] === "value" ? attached ?? args[++i] : attached ?? "";
    if (kinds[name] === "value" && (!value || (attached === undefined && value.startsWith("--")))) {
      throw new UsageError(`${flag} needs a value: write ${flag} VALUE`);
    }
    parsed.options[name] = value;
  }
  return parsed;
}

/** The operands of a command that takes from `least` to `most` of them. */
export function operandsOf(
  { operands, rest = [] }: Parsed<string>,
  { least = 0, most = least, usage }: { least?: number; most?: number; usage: string },
): string[] {
  const all = [...operands, ...rest];
  if (all.length >= least && all.length <= most) return all;
  const mistake = all.length < least ? "An argument is missing" : `Unexpected "${all[most]}"`;
  throw new UsageError(`${mistake}. Use: claude-quota-guard ${usage}`);
}
