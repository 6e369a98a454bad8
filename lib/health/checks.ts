import type { Alert } from "../alert/alert.ts";
import { capitalized, keepStart } from "../base/text.ts";
import type { Check, Facts, Finding, Level } from "./facts.ts";
import { heartbeat } from "./heartbeat.ts";
import * as scheduler from "./scheduler_checks.ts";
import * as setup from "./setup_checks.ts";
import * as work from "./work_checks.ts";

const CHECKS: Record<string, Check> = {
  "alerts": setup.alertChannel,
  "outbox": setup.outbox,
  "replies": setup.replies,
  "claude": setup.realClaude,
  "path": setup.path,
  "state": setup.stateFolder,
  "config": setup.config,
  "clock": setup.clock,
  "circuits": work.circuits,
  "last-success": work.lastSuccess,
  "jobs": work.jobs,
  "overflow": work.overflow,
  "questions": work.questions,
  "tick": setup.tick,
  "heartbeat": heartbeat,
  "scheduler": scheduler.entries,
  "jobs-file": scheduler.jobsFiles,
  "launch-agents": scheduler.agents,
  "own-entries": scheduler.unguarded,
  "macos": scheduler.macos,
};

export interface CheckResult extends Finding {
  check: string;
}

/** Runs every check. Pure. */
export function runChecks(facts: Facts): CheckResult[] {
  return Object.entries(CHECKS)
    .flatMap(([check, run]) => run(facts).map((finding) => ({ check, ...finding })));
}

export function worstOf(results: Finding[]): Level {
  return (["RED", "WARN"] as const).find((worst) => results.some(({ level }) => level === worst)) ??
    "OK";
}

const PROBLEMS_SHOWN = 8;

/** One alert for any number of problems, the worst first. */
export function healthAlert(problems: CheckResult[], { reminder = false } = {}): Alert {
  const sorted = problems.toSorted((a, b) => a.level.localeCompare(b.level));
  const [first] = sorted;
  const more = sorted.length > 1 ? ` (and ${sorted.length - 1} more)` : "";
  const plain = first.message.startsWith("job ")
    ? first.message.slice("job ".length)
    : capitalized(first.message);
  const unshown = sorted.length - PROBLEMS_SHOWN;
  return {
    headline: `${reminder ? "Still: " : ""}${keepStart(plain, 120)}${more}`,
    needsYou: worstOf(sorted) === "RED",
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
