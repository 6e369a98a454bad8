// Rules to break, one at a time, in order to see that the simulator notices.

import type { Mutation } from "./guard.ts";

export const MUTATIONS: Record<string, Mutation> = {
  "tick restarts a script that has begun": {
    file: "lib/db/run_facts.ts",
    from: "live.command.one_call && !live.task_failed",
    to: "true",
  },
  "a run vanishes untold": {
    file: "lib/run/machine.ts",
    from: 'result(ended, "vanished")',
    to: "result(ended)",
  },
  "a parked run is never restarted": {
    file: "lib/run/machine.ts",
    from: "if (!canWork) {",
    to: "if (true) {",
  },
  "a script that exits 0 is ok": {
    file: "lib/job/attempts/result.ts",
    from: "succeeded && !lastFailed",
    to: "succeeded",
  },
  "a wrap-up at a limit is a success": {
    file: "lib/claude/verdict.ts",
    from: "if (wasWrappedUp(transcript))",
    to: "if (false)",
  },
  "other input makes the same call": {
    file: "lib/call/same_call.ts",
    from: "same.input !==",
    to: "false && same.input !==",
  },
  "each call gets the whole budget": {
    file: "lib/call/reserve.ts",
    from: "partOf(run, { id, below: Deno.env.get(CALL) }, remaining)",
    to: "remaining",
  },
  "a restart gets a new budget": {
    file: "lib/job/start/new_run.ts",
    from: "restarted && spentBy(restarted)",
    to: "undefined",
  },
  "the month's payments are forgotten": {
    file: "lib/gate/paying.ts",
    from: "paymentsSince(settings, since)",
    to: "[]",
  },
  "the key is paid after the limit": {
    file: "lib/call/back_to_plan.ts",
    from: "circuits.some(({ reason }) => reason === QUOTA)",
    to: "true",
  },
  "a near reset is paid for": {
    file: "lib/gate/overflow.ts",
    from: "15 * MINUTE",
    to: "-Infinity",
  },
  "a check is not heeded": {
    file: "lib/job/attempts/steps.ts",
    from: "resultOf({ ...evidenceOf(job, ran), ending, spentBefore, isTask: false })",
    to: '{ result: "ok", transient: false }',
  },
  "last words are not heeded": {
    file: "lib/job/tasks/run_tasks.ts",
    from: 'lastWords?.say === "not-done"',
    to: "false",
  },
  "a run goes on in a changed work tree": {
    file: "lib/run/work_trees.ts",
    from: "if (changes.length > 0)",
    to: "if (false)",
  },
  "a passing lock is not waited for": {
    file: "lib/run/unsaved.ts",
    from: "PASSING_SECONDS = 30",
    to: "PASSING_SECONDS = 0",
  },
  "--spare is not heeded": {
    file: "lib/quota/spare.ts",
    from: "if (estimates.length === 0)",
    to: "if (true)",
  },
  "a limit stops every account": {
    file: "lib/gate/gate.ts",
    from: "covers(circuit, { account, model: model ?? null })",
    to: "true",
  },
  "a one-off job fires again": {
    file: "lib/job/one_off.ts",
    from: " && onlyRun(settings, job) === undefined",
    to: "",
  },
  "a bad run's answer is sent": {
    file: "lib/job/finish.ts",
    from: "if (isGood) raiseResult",
    to: "raiseResult",
  },
  "a button works again": {
    file: "lib/tick/replies.ts",
    from: "forget(settings, [offer]);",
    to: "",
  },
};
