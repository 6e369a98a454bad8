import { Home } from "../home.ts";
import { fillHome, LABEL, type Size } from "./large_home.ts";

export const AGES = ["new", "large"] as const;

/** The classic guard keeps no history, so its one home serves beside both of ours. */
export type Homes = Record<typeof AGES[number] | "classic", Home>;

export interface Setup {
  /** Removes the homes in the end. */
  stack: DisposableStack;
  /** Of the large home: 1 for the full size. */
  scale: number;
  webhook: string;
}

export const CALL = ["-p", "hi"];

/** A job that makes one call. */
export function jobArgs(call: string[] = CALL): string[] {
  return ["--job", LABEL, "--", "/bin/sh", "-c", '"$CLAUDE" "$@"', "job", ...call];
}

/** Homes in which Claude works and one job has run. */
export async function workingHomes(
  { stack, scale, webhook }: Setup,
): Promise<{ homes: Homes; size: Size }> {
  const homes: Homes = {
    new: stack.use(new Home("ours", webhook)),
    large: stack.use(new Home("ours", webhook)),
    classic: stack.use(new Home("classic")),
  };
  const size = await fillHome(homes.large, scale);
  for (const home of Object.values(homes)) await home.guard(jobArgs());
  return { homes, size };
}

/** Homes whose circuit has just been opened by a limit that both guards know. */
export async function stoppedHomes(setup: Setup): Promise<Homes> {
  const { homes } = await workingHomes(setup);
  for (const home of Object.values(homes)) {
    home.script(home.claude, `echo "You've hit your weekly limit"; exit 1`);
    await home.guard(CALL);
  }
  return homes;
}
