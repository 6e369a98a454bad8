import type { Alert } from "../alert/alert.ts";
import { keepStart } from "../base/text.ts";
import { type Result, worstOf } from "./checks.ts";

const PROBLEMS_SHOWN = 8;

/** One alert for any number of problems, the worst first. */
export function healthAlert(problems: Result[], { reminder = false } = {}): Alert {
  const sorted = problems.toSorted((a, b) => a.level.localeCompare(b.level));
  const [first] = sorted;
  const more = sorted.length > 1 ? ` (and ${sorted.length - 1} more)` : "";
  const unshown = sorted.length - PROBLEMS_SHOWN;
  return {
    title: `health ${worstOf(sorted)}${reminder ? ", still" : ""}: ${
      keepStart(first.message.split(": ")[0], 100)
    }${more}`,
    lines: [
      ...sorted.slice(0, PROBLEMS_SHOWN)
        .flatMap(({ level, message, fix }) => [`${level} ${message}`, `Next: ${fix}`]),
      unshown > 0 ? `For the other ${unshown}, run: claude-quota-guard health` : "",
    ],
  };
}
