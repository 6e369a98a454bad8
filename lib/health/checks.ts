import type { Facts } from "./facts.ts";
import type { Check, Finding, Level } from "./finding.ts";
import { heartbeat } from "./heartbeat.ts";
import * as own from "./own_entry_checks.ts";
import * as scheduler from "./scheduler_checks.ts";
import * as setup from "./setup_checks.ts";
import * as work from "./work_checks.ts";

const CHECKS: Record<string, Check> = {
  "alerts": setup.alertChannel,
  "outbox": setup.outbox,
  "claude": setup.realClaude,
  "path": setup.path,
  "state": setup.stateFolder,
  "config": setup.config,
  "clock": setup.clock,
  "circuits": work.circuits,
  "last-success": work.lastSuccess,
  "jobs": work.jobs,
  "questions": work.questions,
  "tick": setup.tick,
  "heartbeat": heartbeat,
  "scheduler": scheduler.entries,
  "jobs-file": scheduler.jobsFiles,
  "launch-agents": scheduler.agents,
  "own-entries": own.unguarded,
  "macos": own.macos,
};

export interface Result extends Finding {
  check: string;
}

/** Runs every check. Pure. */
export function runChecks(facts: Facts): Result[] {
  return Object.entries(CHECKS)
    .flatMap(([check, run]) => run(facts).map((finding) => ({ check, ...finding })));
}

export function worstOf(results: Finding[]): Level {
  return (["RED", "WARN"] as const).find((worst) => results.some(({ level }) => level === worst)) ??
    "OK";
}
