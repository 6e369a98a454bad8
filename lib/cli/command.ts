import { UsageError } from "../base/errors.ts";
import { statOf } from "../base/files.ts";
import type { OptionKind } from "../base/options.ts";
import { print } from "../base/output.ts";
import type { Scope } from "../config/executable.ts";
import { scratchPath } from "../config/paths.ts";
import type { Settings } from "../config/settings.ts";
import { reading } from "../db/database.ts";
import { OPTION_ROWS } from "../job/options.ts";
import type { Exit } from "../process/signals.ts";
import { worktreesFolder } from "../worktree/worktree.ts";

/** What a command line comes to. `main.ts` narrows the process to `scope`, and then calls `run`. */
export interface Plan {
  scope: Scope;
  run(): Exit | number | Promise<Exit | number>;
}

export const PROGRAM = "claude-quota-guard";

export interface OptionDefinition {
  /** Without the dashes. */
  name: string;
  /** A `path` is a value that is completed as one. */
  kind: OptionKind | "path";
  /** What the help shows as its value. */
  example?: string;
  /** Without it, the option is left out of the help and the completions. */
  help?: string;
  /** The values to complete. */
  choices?: readonly string[];
  /** Its heading in the help. */
  group?: string;
}

/** What a command takes. Its parser, its help and its completions are all made from this. */
export interface CommandDefinition {
  name: string;
  /** Its line in the list of commands. */
  summary: string;
  /** In commander's notation: `<LABEL>`, `[LABEL]` or `[TEXT...]`. */
  operands?: string;
  /** How the help shows it, if not as its name and operands. */
  form?: string;
  options?: readonly OptionDefinition[];
  /** The arguments that are not searched for options. With "all", the command reads `args` itself. */
  text?: "after the first operand" | "all";
}

type OptionName<D> = D extends { options: readonly { name: infer Name extends string }[] } ? Name
  : never;

export interface Input<D = Required<CommandDefinition>> {
  /** By name, without the dashes. A flag that was given is "". */
  options: Partial<Record<OptionName<D>, string>>;
  /** Every value of each option, for one that may be repeated. */
  lists: Partial<Record<OptionName<D>, string[]>>;
  operands: string[];
  /** All the words after the command's name. */
  args: string[];
}

export interface Documented {
  definition: CommandDefinition;
  /** Examples, and then what it does. The usage line and the options are added to this. */
  help: string;
}

/** The exports of a subcommand's file in `commands/`. */
export interface Command extends Documented {
  /** Changes nothing yet. Throws a UsageError for arguments that cannot be used. */
  plan(input: Input, settings: Settings): Plan | Promise<Plan>;
}

/** A command in front of the lazy boundary, which reads its own arguments. */
export interface EagerCommand extends Documented {
  plan(args: string[], settings: Settings): Plan | Promise<Plan>;
}

export const READ_ONLY: Scope = { writes: [], network: false };

export function showing(text: string): Plan {
  return { scope: READ_ONLY, run: () => (print(text), 0) };
}

/** The scope of a command that changes our state and sends alerts. */
export function stateScope(settings: Settings, moreWrites: string[] = []): Scope {
  return {
    writes: [settings.stateDir, scratchPath(), worktreesFolder(), ...moreWrites],
    network: settings.webhookUrl !== undefined,
  };
}

/** The scope of a command that only looks. SQLite may have to undo a crash, or to import. */
export function viewScope({ paths }: Settings): Scope {
  return { writes: statOf(paths.data) ? [paths.data] : [], network: false };
}

/** Runs a view, and fails it if the database could not be read: it would show too little. */
export async function fromDatabase(settings: Settings, show: Plan["run"]): Promise<Exit | number> {
  const db = reading(settings);
  const exit = db.unreadable ? 1 : await show();
  if (!db.unreadable) return exit;
  throw new UsageError(
    `The database cannot be read (${db.unreadable}). See: claude-quota-guard health`,
    1,
  );
}

const MAIN_JOB_OPTIONS = ["timeout", "budget", "worktree", "spare", "tasks", "check", "then"];

/** A job's options under their headings. A command's own go between the main ones and the rest. */
export function jobOptionGroups(own: readonly OptionDefinition[] = []): OptionDefinition[] {
  const isMain = ({ name }: OptionDefinition): boolean => MAIN_JOB_OPTIONS.includes(name);
  const rows = OPTION_ROWS.filter((row) => !own.some(({ name }) => name === row.name));
  return [
    ...rows.filter(isMain).map((row) => ({ ...row, group: "Main options:" })),
    ...own.map((row) => ({ ...row, group: "When and how it is scheduled:" })),
    ...rows.filter((row) => !isMain(row)).map((row) => ({ ...row, group: "More options:" })),
  ];
}
