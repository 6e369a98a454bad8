// The parser of a job's line. Importing commander or node:util would add half again to a skipped job.

import { UsageError } from "./errors.ts";
import { didYouMean } from "./text.ts";

/** An `optional` option takes a value only after `=`, and is "" without one. */
export type OptionKind = "flag" | "value" | "optional";

export interface Parsed<Name extends string> {
  /** By name, without the dashes. A flag that was given is "". */
  options: Partial<Record<Name, string>>;
  operands: string[];
  /** What follows `--`, if there is one. */
  rest?: string[];
}

export function unknownOption(flag: string, names: string[]): UsageError {
  const known = names.map((name) => `--${name}`);
  if (known.includes(flag)) return new UsageError(`${flag} takes no value: write it alone`);
  const hint = didYouMean(flag, known) || ` The options are: ${known.join(", ") || "none"}`;
  return new UsageError(`Unknown option ${flag}.${hint}`);
}

export function missingValue(flag: string): UsageError {
  return new UsageError(`${flag} needs a value: write ${flag} VALUE`);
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
    const isKnown = flag.startsWith("--") && Object.hasOwn(kinds, name);
    if (!isKnown || (kinds[name] === "flag" && attached !== undefined)) {
      throw unknownOption(flag, Object.keys(kinds));
    }
    const value = kinds[name] === "value" ? attached ?? args[++i] : attached ?? "";
    if (kinds[name] === "value" && (!value || (attached === undefined && value.startsWith("--")))) {
      throw missingValue(flag);
    }
    parsed.options[name] = value;
  }
  return parsed;
}
