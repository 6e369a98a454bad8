import { inheritedTerms } from "../call/terms.ts";
import type { Scope } from "../config/permissions.ts";
import { scratchPath } from "../config/scratch.ts";
import type { Settings } from "../config/settings.ts";
import type { Exit } from "../process/signals.ts";

/** What a command line comes to. `main.ts` narrows the process to `scope`, and then calls `run`. */
export interface Plan {
  scope: Scope;
  run(): Exit | number | Promise<Exit | number>;
}

/** Reads a command's arguments, and changes nothing yet. Throws a UsageError for bad ones. */
export type Planner = (args: string[], settings: Settings) => Plan | Promise<Plan>;

/** The exports of each file in `commands/`. */
export interface Command {
  /** It leads with an example. */
  help: string;
  plan: Planner;
}

export const READ_ONLY: Scope = { writes: [], network: false };

/** The scope of a command that changes our state and sends alerts. */
export function stateScope(settings: Settings, moreWrites: string[] = []): Scope {
  return {
    writes: [settings.stateDir, scratchPath(), ...moreWrites],
    network: settings.webhookUrl !== undefined,
  };
}

/** The ledger of the job above us. Its script may have moved our state or temporary folder since. */
export function ledgerPaths(): string[] {
  return [inheritedTerms()?.ledger ?? []].flat();
}
