import { UsageError } from "../../base/errors.ts";
import type { Plan } from "../command.ts";

export const help = "This command is not built yet.";

export function plan(): Plan {
  throw new UsageError(help);
}
