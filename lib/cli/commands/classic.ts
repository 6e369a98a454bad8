// The classic guard's --status, --reset and --open.

import { flush } from "../../alert/outbox.ts";
import { now, requireDuration } from "../../base/clock.ts";
import { UsageError } from "../../base/errors.ts";
import { print, warn } from "../../base/output.ts";
import { redact } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import { circuitStore, statusJson } from "../../circuit/file.ts";
import { tryRecord } from "../../circuit/record.ts";
import type { CircuitEvent } from "../../circuit/state.ts";
import type { Settings } from "../../config/settings.ts";
import { findChangedTrees } from "../../run/work_trees.ts";
import { type EagerCommand, type Plan, READ_ONLY, stateScope } from "../command.ts";

const REASON_LENGTH = 200;

function change(settings: Settings, event: CircuitEvent): Plan {
  return {
    scope: stateScope(settings),
    async run() {
      const { saved } = await tryRecord(settings, [event]);
      if (event.type === "reset") await findChangedTrees(settings);
      if (saved) await flush(settings);
      else warn("Nothing was changed");
      return saved ? 0 : 1;
    },
  };
}

export const status: EagerCommand = {
  definition: { name: "--status", summary: "Print the circuit as JSON" },
  help: `Example:
  claude-quota-guard --status

Prints the circuits as one line of JSON, and writes nothing.`,
  plan: (_, settings) => ({
    scope: READ_ONLY,
    run: () => (print(JSON.stringify(statusJson(circuitStore(settings).read(), now()))), 0),
  }),
};

export const reset: EagerCommand = {
  definition: { name: "--reset", summary: "Close every circuit" },
  help: `Example:
  claude-quota-guard --reset

Closes every circuit and clears the failure count, without asking Claude.
"recover" asks first.`,
  plan: (_, settings) => change(settings, { type: "reset" }),
};

export const open: EagerCommand = {
  definition: {
    name: "--open",
    form: "--open SECONDS REASON",
    summary: "Block all guarded calls for that long",
  },
  help: `Example:
  claude-quota-guard --open 3600 maintenance

Blocks all guarded calls and jobs for that many seconds, or for a duration such
as 2h. Only --reset ends it early.`,
  plan([duration, ...words], settings) {
    const reason = redact(oneLine(words.join(" ")));
    if (!reason || reason.length > REASON_LENGTH) {
      throw new UsageError(
        `--open needs SECONDS and a REASON of up to ${REASON_LENGTH} characters, ` +
          "as in: --open 3600 maintenance",
      );
    }
    const seconds = Math.ceil(requireDuration("--open", duration));
    return change(settings, { type: "pause", seconds, reason });
  },
};
