// The allowance for wrapping up, which a server may grant at a limit instead of refusing.

import { hoursFromNow, unified } from "./answers.ts";

export const RESET = hoursFromNow(2);

/** The headers of an answer that the allowance pays for. */
export function allowance(more = {}) {
  return unified({
    status: "allowed",
    reset: RESET,
    "representative-claim": "five_hour",
    "5h-utilization": 1,
    "5h-reset": RESET,
    "grace-5h-utilization": 0.2,
    ...more,
  });
}

/** The headers of an answer after the reset. */
export const AFTER_RESET = unified({ status: "allowed", "5h-utilization": 0.1 });

/** Sets the server's flags that turn the allowance on, where claude caches them. */
export function grantAllowance(box, flags = {}) {
  const cachedGrowthBookFeatures = {
    tengu_lantern_wick_mode: "next-steps",
    tengu_lantern_spool: true,
    ...flags,
  };
  box.env.CLAUDE_CODE_GB_DISK_CACHE_WHEN_TELEMETRY_OFF = "1";
  const folder = box.env.CLAUDE_CONFIG_DIR ?? box.home;
  box.write(`${folder}/.claude.json`, JSON.stringify({ cachedGrowthBookFeatures }));
}

/** Like a model, it obeys a note to wrap up until it is told that the note no longer applies. */
export function isToldToWrapUp({ text }) {
  return text.lastIndexOf("[Usage limit reached") > text.lastIndexOf("no longer appl");
}
